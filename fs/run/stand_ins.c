#include "fs/run/stand_ins.h"

#include "fs/base/log.h"
#include "fs/base/outside.h"
#include "fs/mirror/mirror.h"
#include "merge/base/names.h"

#include <inttypes.h>
#include <pthread.h>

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

// The directory of the stand-in that was opened last. Start from NO_PARENT.
typedef struct {
    char *path;
    int fd;
} Parent;

#define NO_PARENT ((Parent){NULL, -1})

static void parent_clear(Parent *parent)
{
    g_free(parent->path);
    close_fd(&parent->fd);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Parent, parent_clear)

static int move_above(Parent *parent, const Engine *engine, const char *outside)
{
    g_autofree char *path = g_path_get_dirname(outside);
    if (g_strcmp0(path, parent->path) == 0)
        return 0;
    g_autofree char *resolved = NULL;
    auto_fd fd = outside_open_directory(engine_home(engine),
                                        (User){engine_self(engine)->uid, engine_self(engine)->gid},
                                        path, &resolved);
    TRY(fd);
    if (!g_str_equal(resolved, path))
        return -ELOOP;
    parent_clear(parent);
    *parent = (Parent){g_steal_pointer(&path), steal_fd(&fd)};
    return 0;
}

// Returns it locked, -ESTALE if it holds something other than `content`, or another error. Call it
// without the engine's lock.
static int open_own(const Engine *engine, Parent *parent, const char *outside, uint64_t content)
{
    TRY(move_above(parent, engine, outside));
    auto_fd fd = openat(parent->fd, last_component(outside),
                        O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    TRY(mirror_lock(fd, F_WRLCK));
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return -EINVAL;
    if (status.st_size == 0)
        return steal_fd(&fd);
    g_autoptr(GBytes) bytes = NULL;
    TRY(read_all(fd, IMAGE_SIZE_MAX, &bytes));
    const Span found = span_of_bytes(bytes);
    if (format_check_version(found).kind) // `run` names those with the others of their kind
        return -EEXIST;
    return fingerprint_of(found) != content ? -ESTALE : steal_fd(&fd);
}

void stand_ins_fill(Engine *engine, const char *outside)
{
    StandIn stand_in = get(engine, outside);
    if (!stand_in.place)
        return;
    engine_step_out_briefly(engine);
    g_auto(Parent) parent = NO_PARENT;
    auto_fd fd = open_own(engine, &parent, outside, stand_in.content);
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

static void remove_directory(const Engine *engine, const char *path)
{
    auto_fd root = open("/", O_PATH | O_CLOEXEC);
    auto_fd parent =
        path_below(path, engine_home(engine)->path) ? -1 : open_parent(root, path + 1, false);
    unlinkat(parent, last_component(path), AT_REMOVEDIR);
}

static void list_directories(GPtrArray *directories, const char *outside, uint32_t count)
{
    g_autofree char *path = g_strdup(outside);
    for (char *slash; count-- > 0 && (slash = strrchr(path, '/')) != path;) {
        *slash = '\0';
        g_ptr_array_add(directories, g_strdup(path));
    }
}

typedef struct {
    const char *outside;
    uint64_t content;
    int status; // of its removal
} Removal;

struct StandInSweep {
    const Engine *engine;
    GPtrArray *paths;
    Removal *removals; // one for each path
    pthread_t thread;
    bool has_thread;
};

// Call it without the engine's lock.
static int remove_file(const Engine *engine, Parent *parent, const Removal *removal)
{
    auto_fd fd = open_own(engine, parent, removal->outside, removal->content);
    if (fd >= 0 && !path_below(removal->outside, engine_home(engine)->path))
        unlinkat(parent->fd, last_component(removal->outside), 0);
    return MIN(fd, 0);
}

static void *remove_files(void *context)
{
    const StandInSweep *sweep = context;
    g_auto(Parent) parent = NO_PARENT;
    for (guint i = 0; i < sweep->paths->len; i++)
        sweep->removals[i].status = remove_file(sweep->engine, &parent, &sweep->removals[i]);
    return NULL;
}

StandInSweep *stand_ins_begin_removing(Engine *engine)
{
    StandInSweep *sweep = g_new(StandInSweep, 1);
    *sweep = (StandInSweep){engine, list_all(engine)};
    sweep->removals = g_new(Removal, sweep->paths->len);
    for (guint i = 0; i < sweep->paths->len; i++) {
        const char *outside = sweep->paths->pdata[i];
        sweep->removals[i] = (Removal){outside, get(engine, outside).content};
    }
    sweep->has_thread =
        sweep->paths->len && pthread_create(&sweep->thread, NULL, remove_files, sweep) == 0;
    return sweep;
}

// A process that outlives its command may have had the file filled meanwhile. Waits.
static void retry_if_filled(Engine *engine, Removal *removal)
{
    while (removal->status == -ESTALE &&
           removal->content != get(engine, removal->outside).content) {
        removal->content = get(engine, removal->outside).content;
        g_auto(Parent) parent = NO_PARENT;
        engine_step_out_briefly(engine);
        removal->status = remove_file(engine, &parent, removal);
        engine_step_in(engine);
    }
}

void stand_ins_finish_removing(Engine *engine, StandInSweep *sweep)
{
    engine_step_out_briefly(engine);
    if (sweep->has_thread)
        pthread_join(sweep->thread, NULL);
    else
        remove_files(sweep);
    engine_step_in(engine);

    g_autoptr(GPtrArray) directories = g_ptr_array_new_with_free_func(g_free);
    const char *example = NULL;
    uint64_t taken_over = 0;
    for (guint i = 0; i < sweep->paths->len; i++) {
        Removal *removal = &sweep->removals[i];
        retry_if_filled(engine, removal);
        if (removal->status == -ESTALE && taken_over++ == 0)
            example = removal->outside;
        list_directories(directories, removal->outside, get(engine, removal->outside).directories);
        set(engine, removal->outside, (StandIn){0});
    }
    g_ptr_array_sort(directories, by_text);
    engine_step_out_briefly(engine);
    for (guint i = directories->len; i-- > 0;)
        remove_directory(engine, directories->pdata[i]);
    engine_step_in(engine);
    if (taken_over)
        say("%" PRIu64 " .gcda file%s outside %s, such as %s, got counts without the library; "
            "those stay there, and are not collected",
            taken_over, plural(taken_over), engine_home(engine)->path, example);
    g_ptr_array_unref(sweep->paths);
    g_free(sweep->removals);
    g_free(sweep);
}

void stand_ins_remove_all(Engine *engine)
{
    stand_ins_finish_removing(engine, stand_ins_begin_removing(engine));
}
