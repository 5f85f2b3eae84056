#include "fs/run/stand_ins.h"

#include "fs/base/log.h"
#include "fs/base/outside.h"
#include "fs/mirror/mirror.h"
#include "merge/base/names.h"

#include <inttypes.h>

#define FACT_STAND_IN "stand-in/"

typedef struct {
    const char *place; // NULL if there is no such stand-in
    uint64_t content;  // the fingerprint of what it was filled with last
    uint32_t directories;
} StandIn;

// The result lasts until the next change of it.
static StandIn get(const Engine *engine, const char *outside)
{
    g_autofree char *key = g_strconcat(FACT_STAND_IN, outside, NULL);
    Wire in = wire_open(state_fact(engine_state(engine), key));
    StandIn stand_in = {wire_get_text(&in)};
    stand_in.content = wire_get(&in);
    stand_in.directories = wire_get_u32(&in);
    return stand_in;
}

static void set(Engine *engine, const char *outside, StandIn stand_in)
{
    g_autofree char *key = g_strconcat(FACT_STAND_IN, outside, NULL);
    g_autoptr(GByteArray) value = g_byte_array_new();
    if (stand_in.place) {
        wire_put_text(value, stand_in.place);
        wire_put(value, stand_in.content);
        wire_put(value, stand_in.directories);
    }
    engine_set_fact(engine, key, span_of(value));
}

void stand_ins_add(Engine *engine, const char *outside, const char *place, uint32_t directories)
{
    const uint32_t before = get(engine, outside).directories;
    set(engine, outside, (StandIn){place, 0, MAX(directories, before)});
}

// Returns it locked, -ESTALE if it holds what someone else wrote, or another error. Call it without
// the engine's lock.
static int open_own(const Engine *engine, const char *outside, StandIn stand_in)
{
    struct stat status;
    g_autofree char *resolved = NULL;
    auto_fd found = outside_open(engine_home(engine),
                                 (User){engine_self(engine)->uid, engine_self(engine)->gid},
                                 outside, &status, &resolved);
    TRY(found);
    if (!g_str_equal(resolved, outside))
        return -ELOOP;
    g_autofree char *again = g_strdup_printf("/proc/self/fd/%d", found);
    auto_fd fd = open(again, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    TRY(mirror_lock(fd, F_WRLCK));
    g_autoptr(GBytes) bytes = NULL;
    TRY(read_all(fd, IMAGE_SIZE_MAX, &bytes));
    const Span content = span_of_bytes(bytes);
    if (format_check_version(content).kind) // `run` names those with the others of their kind
        return -EEXIST;
    return content.size && fingerprint_of(content) != stand_in.content ? -ESTALE : steal_fd(&fd);
}

void stand_ins_fill(Engine *engine, const char *outside)
{
    StandIn stand_in = get(engine, outside);
    if (!stand_in.place)
        return;
    engine_step_out_briefly(engine);
    auto_fd fd = open_own(engine, outside, stand_in);
    engine_step_in(engine);
    stand_in = get(engine, outside);
    if (!stand_in.place)
        return;
    const Node *node = fd >= 0 ? tree_find(engine_tree(engine), stand_in.place) : NULL;
    g_autoptr(GBytes) bytes = node && node->object ? mirror_render_for_reader(engine, node) : NULL;
    const Span image = bytes ? span_of_bytes(bytes) : (Span){NULL, 0};
    const uint64_t content = bytes ? fingerprint_of(image) : 0;
    if (fd < 0 || content == stand_in.content)
        return;
    stand_in.content = content;
    set(engine, outside, stand_in);
    engine_step_out_briefly(engine);
    const int status = write_all(fd, image, 0);
    if (ftruncate(fd, status < 0 ? 0 : (off_t)image.size) < 0 || status < 0)
        say("cannot write %s: %s", outside, strerror(status < 0 ? -status : errno));
    close_fd(&fd);
    engine_step_in(engine);
}

static GPtrArray *list_all(const Engine *engine)
{
    return state_fact_names(engine_state(engine), FACT_STAND_IN);
}

void stand_ins_fill_below(Engine *engine, const char *directory)
{
    g_autoptr(GPtrArray) all = list_all(engine);
    FOR_EACH (const char, outside, all)
        if (path_below(outside, directory))
            stand_ins_fill(engine, outside);
}

static void remove_entry(const Engine *engine, const char *path, int flags)
{
    auto_fd root = open("/", O_PATH | O_CLOEXEC);
    auto_fd parent =
        path_below(path, engine_home(engine)->path) ? -1 : open_parent(root, path + 1, false);
    unlinkat(parent, last_component(path), flags);
}

static void list_directories(GPtrArray *directories, const char *outside, uint32_t count)
{
    g_autofree char *path = g_strdup(outside);
    for (char *slash; count-- > 0 && (slash = strrchr(path, '/')) != path;) {
        *slash = '\0';
        g_ptr_array_add(directories, g_strdup(path));
    }
}

void stand_ins_remove_all(Engine *engine)
{
    g_autoptr(GPtrArray) all = list_all(engine);
    g_autoptr(GPtrArray) directories = g_ptr_array_new_with_free_func(g_free);
    const char *example = NULL;
    uint64_t taken_over = 0;
    FOR_EACH (const char, outside, all) {
        const StandIn stand_in = get(engine, outside);
        engine_step_out_briefly(engine);
        int fd = open_own(engine, outside, stand_in);
        if (fd >= 0)
            remove_entry(engine, outside, 0);
        if (fd == -ESTALE && taken_over++ == 0)
            example = outside;
        close_fd(&fd);
        engine_step_in(engine);
        list_directories(directories, outside, stand_in.directories);
        set(engine, outside, (StandIn){0});
    }
    g_ptr_array_sort(directories, by_text);
    engine_step_out_briefly(engine);
    for (guint i = directories->len; i-- > 0;)
        remove_entry(engine, directories->pdata[i], AT_REMOVEDIR);
    engine_step_in(engine);
    if (taken_over)
        say("%" PRIu64 " .gcda file%s outside %s, such as %s, got counts without the library; "
            "those stay there, and are not collected",
            taken_over, plural(taken_over), engine_home(engine)->path, example);
}
