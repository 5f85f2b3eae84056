#include "fs/engine/module_watch.h"

#include "fs/base/binary_file.h"
#include "fs/base/loaded_files.h"
#include "fs/engine/engine_private.h"
#include "fs/tree/view_index.h"
#include "merge/coverage/module_code.h"

#include <inttypes.h>

// A binary as it was last seen.
typedef struct {
    char *path;
    User reader;
    uint64_t signature; // 0 if it is gone
    int64_t linked;
    Code *code;      // NULL if it has no mapping that can be read
    uint64_t fitted; // the checksum and stamp of a module that it is known to dump, or 0
    uint64_t seen;   // the number of the last look at a writer that had it
} Watched;

struct ModuleWatch {
    GHashTable *by_path;
    GHashTable *writers; // see writer_key
    uint64_t looks;
    bool knows_builds; // whether `by_path` has what the tree had at the start
};

static Watched *watched_new(const char *path, User reader)
{
    return g_memdup2(&(Watched){g_strdup(path), reader}, sizeof(Watched));
}

static void watched_free(void *data)
{
    Watched *watched = data;
    if (!watched)
        return;
    code_unref(watched->code);
    g_free(watched->path);
    g_free(watched);
}

ModuleWatch *module_watch_new(void)
{
    const ModuleWatch watch = {g_hash_table_new_full(g_str_hash, g_str_equal, NULL, watched_free),
                               g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return g_memdup2(&watch, sizeof watch);
}

void module_watch_free(ModuleWatch *watch)
{
    g_hash_table_unref(watch->writers);
    g_hash_table_unref(watch->by_path);
    g_free(watch);
}

static Watched *find(const Engine *engine, const char *path)
{
    return path ? g_hash_table_lookup(engine->module_watch->by_path, path) : NULL;
}

static GPtrArray *list_modules(const Engine *engine)
{
    GPtrArray *nodes = g_ptr_array_new();
    FOR_EACH_VALUE (Node, node, engine_tree(engine)->nodes)
        if (node->object && node_may_be_indexed(node))
            g_ptr_array_add(nodes, node);
    return nodes;
}

// The builds know what was last seen of their binaries, so a new engine need not read those again.
static void learn_from_builds(Engine *engine)
{
    g_autoptr(GPtrArray) nodes = list_modules(engine);
    FOR_EACH (const Node, node, nodes) {
        FOR_EACH (const Build, build, node->object->builds) {
            if (!build->binary || find(engine, build->binary))
                continue;
            Watched *watched = watched_new(build->binary, (User){node->uid, node->gid});
            watched->signature = build->binary_state.signature;
            watched->linked = build->binary_state.linked;
            watched->code = code_ref(build_current_code(build));
            g_hash_table_replace(engine->module_watch->by_path, watched->path, watched);
        }
    }
    engine->module_watch->knows_builds = true;
}

static void set_binary(Engine *engine, const Node *node, guint index, const Watched *watched)
{
    const Build *build = node->object->builds->pdata[index];
    if (build->binary_state.signature == watched->signature &&
        !g_strcmp0(build->binary, watched->path))
        return;
    g_autoptr(GByteArray) code = g_byte_array_new();
    if (!build->code || build_current_code(build)->id != watched->code->id)
        code_encode(watched->code, code);
    if (engine_reserve(engine, code->len) == 0)
        engine_apply(engine, (Change){.op = OP_BINARY,
                                      .node = node->id,
                                      .build = index,
                                      .name = watched->path,
                                      .signature = watched->signature,
                                      .linked = (uint64_t)watched->linked,
                                      .extra = span_of(code)});
}

// A binary that is gone, or is being written, leaves its builds as they are.
static void update_builds(Engine *engine)
{
    g_autoptr(GPtrArray) nodes = list_modules(engine);
    FOR_EACH (const Node, node, nodes) {
        for (guint i = 0; i < node->object->builds->len; i++) {
            const Watched *watched =
                find(engine, ((Build *)node->object->builds->pdata[i])->binary);
            if (watched && watched->code)
                set_binary(engine, node, i, watched);
        }
    }
}

typedef struct {
    const Home *home;
    const Watched *binary;
} SourceReader;

static FoundSource find_source(const char *path, void *context)
{
    const SourceReader *reader = context;
    struct stat status;
    auto_fd fd = outside_open(reader->home, reader->binary->reader, path, &status, NULL);
    GBytes *text = NULL;
    return fd >= 0 && read_all(fd, IMAGE_SIZE_MAX, &text) == 0
               ? (FoundSource){text, time_of(status.st_mtim) > reader->binary->linked}
               : (FoundSource){0};
}

static void note_status(Watched *watched, const struct stat *status)
{
    watched->signature = file_signature(status);
    watched->linked = time_of(status->st_mtim);
}

static void study(const Home *home, Watched *watched)
{
    struct stat status;
    auto_fd fd = outside_open(home, watched->reader, watched->path, &status, NULL);
    if (fd < 0)
        return;
    note_status(watched, &status);
    g_auto(BinaryFile) file = {0};
    binary_file_read(&file, fd, watched->path);
    g_autoptr(Mapping) mapping = NULL;
    if (binary_file_has_mapping(&file) && !mapping_parse(file.sections, &mapping).kind)
        watched->code =
            module_code_describe(mapping, file.elf, find_source, &(SourceReader){home, watched});
}

// Call it after stepping out, with new Watched, which it takes. It steps in. Returns when the
// newest was linked.
static int64_t look_at_all(Engine *engine, GPtrArray *looks, uint64_t seen)
{
    int64_t newest = 1;
    FOR_EACH (Watched, look, looks) {
        struct stat status;
        if (outside_examine(engine->home, look->reader, look->path, &status) == 0)
            note_status(look, &status);
        newest = MAX(newest, look->linked);
    }
    engine_step_in(engine);
    bool has_news = false;
    for (guint i = 0; i < looks->len; i++) {
        Watched *look = looks->pdata[i];
        Watched *known = find(engine, look->path);
        look->seen = seen || !known ? seen : known->seen;
        if (known && look->signature && known->signature == look->signature) {
            known->linked = look->linked;
            known->seen = look->seen;
            continue;
        }
        engine_step_out(engine);
        study(engine->home, look);
        engine_step_in(engine);
        has_news |= look->code != NULL;
        g_hash_table_replace(engine->module_watch->by_path, look->path,
                             g_steal_pointer(&looks->pdata[i]));
    }
    if (has_news)
        update_builds(engine);
    return newest;
}

static char *writer_key(const Writer *writer)
{
    return g_strdup_printf("%" PRId64 " %s", writer->linked,
                           writer->program ? writer->program : "");
}

static bool is_library(const char *path)
{
    return strstr(last_component(path), ".so");
}

int64_t module_watch_look(Engine *engine, const Writer *writer)
{
    ModuleWatch *watch = engine->module_watch;
    if (!watch->knows_builds)
        learn_from_builds(engine);
    // Of a process that has ended, nothing else tells what it loaded by dlopen. A library that
    // had no code at the last look may have been linked again since.
    g_autoptr(GPtrArray) libraries = g_ptr_array_new_with_free_func(g_free);
    FOR_EACH_VALUE (const Watched, known, watch->by_path)
        if (writer->session && is_library(known->path))
            g_ptr_array_add(libraries, g_strdup(known->path));
    const uint64_t number = ++watch->looks;
    engine_step_out_briefly(engine);
    g_autoptr(GPtrArray) paths = loaded_files_list(engine->home, writer, libraries);
    g_autoptr(GPtrArray) looks = g_ptr_array_new_with_free_func(watched_free);
    FOR_EACH (const char, path, paths)
        g_ptr_array_add(looks, watched_new(path, (User){writer->uid, writer->gid}));
    return look_at_all(engine, looks, number);
}

void module_watch_look_once(Engine *engine, const Writer *writer)
{
    module_watch_look(engine, writer);
    g_hash_table_add(engine->module_watch->writers, writer_key(writer));
}

bool module_watch_has_looked(const Engine *engine, const Writer *writer, const Layout *layout)
{
    if (!layout_is_module(layout) || layout_is_for_pgo(layout))
        return true;
    g_autofree char *key = writer_key(writer);
    return g_hash_table_contains(engine->module_watch->writers, key);
}

// The binary that dumps this layout, or NULL. Several may, so the writer's own come first.
static const Watched *binary_of(const Engine *engine, const Writer *writer, const Layout *layout,
                                uint32_t stamp)
{
    if (layout_is_for_pgo(layout) || module_came_from_index(layout))
        return NULL;
    const uint64_t module = key_of_pair(layout->checksum, stamp);
    Watched *best = find(engine, writer->program);
    if (best && best->fitted == module)
        return best;
    const Watched *own = best;
    uint64_t names = 0;
    best = NULL;
    FOR_EACH_VALUE (Watched, known, engine->module_watch->by_path) {
        if (!known->code)
            continue;
        if (!known->fitted) {
            names = names ? names : module_names_hash(layout);
            if (known->code->names_hash == names && module_code_fits(known->code, layout))
                known->fitted = module;
        }
        if (known->fitted == module &&
            (!best || known == own || (best != own && known->seen > best->seen)))
            best = known;
    }
    return best;
}

// The build that ran last of those from before a rebuild, or of the others. Past the last if there
// is none.
static guint latest_build(const Object *object, const Counts *counts, bool is_replaced)
{
    const GPtrArray *builds = object->builds;
    guint latest = builds->len;
    for (guint i = 0; i < builds->len; i++) {
        const Build *build = builds->pdata[i];
        if ((build->successor != NULL) == is_replaced &&
            layout_matches(build->layout, &counts->layout) &&
            (latest == builds->len ||
             build->last_dump > ((Build *)builds->pdata[latest])->last_dump))
            latest = i;
    }
    return latest;
}

guint module_watch_find_build(Engine *engine, const Writer *writer, const Object *object,
                              const Counts *counts)
{
    const GPtrArray *builds = object->builds;
    const Watched *watched = binary_of(engine, writer, &counts->layout, counts->stamp);
    const guint replaced = latest_build(object, counts, true);
    if (!watched) {
        const guint current = latest_build(object, counts, false);
        return current < builds->len ? current : replaced;
    }
    if (writer->linked && writer->linked < watched->linked && replaced < builds->len)
        return replaced;
    guint index = 0;
    for (; index < builds->len; index++) {
        const Build *build = builds->pdata[index];
        if (build->code && build->code->whole == watched->code->whole &&
            layout_matches(build->layout, &counts->layout))
            break;
    }
    return index;
}

void module_watch_bind(Engine *engine, const Writer *writer, const Node *node, guint index)
{
    const Build *build = node->object->builds->pdata[index];
    const Watched *watched = binary_of(engine, writer, build->layout, build->stamp);
    if (!watched || (build->code && build->code->whole != watched->code->whole))
        return;
    engine->scan_due |= !build->code;
    set_binary(engine, node, index, watched);
}

static gboolean has_no_code(void *path G_GNUC_UNUSED, void *value, void *context G_GNUC_UNUSED)
{
    const Watched *watched = value;
    return !watched->code;
}

void module_watch_refresh(Engine *engine)
{
    // A binary that the last look found gone or half written comes back from its builds.
    g_hash_table_foreach_remove(engine->module_watch->by_path, has_no_code, NULL);
    learn_from_builds(engine);
    g_autoptr(GPtrArray) looks = g_ptr_array_new_with_free_func(watched_free);
    FOR_EACH_VALUE (const Watched, known, engine->module_watch->by_path)
        g_ptr_array_add(looks, watched_new(known->path, known->reader));
    g_hash_table_remove_all(engine->module_watch->writers);
    if (looks->len == 0)
        return;
    engine_step_out_briefly(engine);
    look_at_all(engine, looks, 0);
    update_builds(engine);
}
