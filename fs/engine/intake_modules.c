#include "fs/engine/intake_modules.h"

#include "fs/base/log.h"
#include "fs/base/process.h"
#include "fs/engine/engine_private.h"
#include "fs/engine/intake.h"
#include "fs/tree/view_index.h"
#include "merge/model/growth.h"

// Then the name of a module's object: the paths of its programs.
#define FACT_PROGRAMS "programs/"

enum { PROGRAMS_KEPT = 64 };

typedef struct {
    Engine *engine;
    const Writer *writer;
    char *directory; // empty, or with its slash
    int status;
} ModuleFile;

static void module_file_clear(ModuleFile *file)
{
    g_free(file->directory);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ModuleFile, module_file_clear)

static ModuleFile module_file(Engine *engine, const Writer *writer, const char *path)
{
    return (ModuleFile){engine, writer, g_strndup(path, (size_t)(last_component(path) - path))};
}

// Whether this is the first time that the engine hears of it.
static bool is_news(Engine *engine, const char *matter)
{
    if (!engine->told_of_modules)
        engine->told_of_modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return g_hash_table_add(engine->told_of_modules, g_strdup(matter));
}

static void tell(const ModuleFile *file, const char *detail)
{
    engine_log(file->engine, EVENT_UNKNOWN, file->writer, detail, 0);
    say("%s", detail);
}

GPtrArray *module_programs(GHashTable *facts, const char *name)
{
    g_autofree char *key = g_strconcat(FACT_PROGRAMS, last_component(name), NULL);
    GBytes *fact = g_hash_table_lookup(facts, key);
    GPtrArray *programs = g_ptr_array_new_with_free_func(g_free);
    for (Wire in = wire_open(fact ? span_of_bytes(fact) : (Span){NULL, 0}); wire_left(&in) > 0;) {
        const char *program = wire_get_text(&in);
        if (program)
            g_ptr_array_add(programs, g_strdup(program));
    }
    return programs;
}

static void remember_program(const ModuleFile *file, const char *name)
{
    const Writer *writer = file->writer;
    g_autofree char *program = writer->program ? g_strdup(writer->program)
                               : writer->pid && writer->pid != file->engine->self.pid
                                   ? process_link(writer->pid, "exe")
                                   : NULL;
    g_autoptr(GPtrArray) programs = module_programs(file->engine->state.facts, name);
    if (!program || g_ptr_array_find_with_equal_func(programs, program, g_str_equal, NULL))
        return;
    g_autoptr(GByteArray) value = g_byte_array_new();
    for (guint i = programs->len < PROGRAMS_KEPT ? 0 : 1; i < programs->len; i++)
        wire_put_text(value, programs->pdata[i]);
    wire_put_text(value, program);
    g_autofree char *key = g_strconcat(FACT_PROGRAMS, name, NULL);
    engine_set_fact(file->engine, key, span_of(value));
}

static Node *directory_of(const ModuleFile *file)
{
    g_autofree char *path = g_strndup(file->directory, MAX(strlen(file->directory), 1) - 1);
    Node *node = tree_find(engine_tree(file->engine), path);
    return node && node->children ? node : NULL;
}

// A view that was copied in has brought its indexes as ordinary files, which would never change.
// One that says anything else is the user's own.
static void uncover_indexes(const ModuleFile *file)
{
    Engine *engine = file->engine;
    State *state = &engine->state;
    for (const Node *at = directory_of(file); at; at = at->parent) {
        const Node *cover = node_child(at, INDEX_NAME);
        g_autofree char *path = cover && cover->content ? node_path(cover) : NULL;
        g_autofree char *matter =
            path ? g_strdup_printf("%s %" G_GUINT64_FORMAT, path, cover->changed) : NULL;
        if (!matter || !is_news(engine, matter))
            continue;
        g_autoptr(GBytes) own = view_render_index_of(state->live, state->blobs, at, NO_LABEL);
        g_autoptr(GBytes) held = NULL;
        if (own && content_read_all(cover->content, state->blobs, IMAGE_SIZE_MAX, &held) == 0 &&
            g_bytes_equal(own, held)) {
            engine_apply(engine, (Change){.op = OP_REMOVE, .node = cover->id});
            continue;
        }
        g_autofree char *detail = g_strdup_printf(
            "%s is not gcdafs's own file, so new runs are not in it; remove it to see them", path);
        tell(file, detail);
    }
}

static char *path_of(const ModuleFile *file, const Counts *counts)
{
    return g_strconcat(file->directory, module_name(&counts->layout, counts->stamp).text, NULL);
}

static bool is_known(const Counts *counts, void *context)
{
    const ModuleFile *file = context;
    g_autofree char *path = path_of(file, counts);
    const Node *node = tree_find(engine_tree(file->engine), path);
    return node && node_has_builds(node);
}

static void tell_of_other_kinds(const ModuleFile *file, const Layout *layout)
{
    const Node *directory = directory_of(file);
    if (!directory)
        return;
    FOR_EACH_VALUE (const Node, node, directory->children) {
        const Build *build =
            node->object && node_may_be_indexed(node) ? node->object->builds->pdata[0] : NULL;
        if (!build || modules_are_of_one_kind(build->layout, layout))
            continue;
        g_autofree char *detail =
            g_strconcat(file->directory,
                        INDEX_NAME " holds only the kind of instrumentation that ran last; "
                                   "give each kind a directory, or reset",
                        NULL);
        if (is_news(file->engine, detail))
            tell(file, detail);
        return;
    }
}

static bool knows_binary(const Node *node)
{
    FOR_EACH (const Build, build, node->object->builds)
        if (build->binary)
            return true;
    return false;
}

static void take(const Counts *counts, void *context)
{
    ModuleFile *file = context;
    if (file->status < 0)
        return;
    g_autofree char *path = path_of(file, counts);
    uncover_indexes(file);
    if (!is_known(counts, file))
        tell_of_other_kinds(file, &counts->layout);
    file->status = intake_counts(file->engine, file->writer, path, counts);
    if (file->status == 0 && !knows_binary(tree_find(engine_tree(file->engine), path)))
        remember_program(file, last_component(path));
}

int intake_try_modules(Engine *engine, const Writer *writer, const char *path, Span file,
                       bool is_continuous, ParseError *error)
{
    *error = NO_PARSE_ERROR;
    TRY(engine_reserve(engine, file.size));
    g_auto(ModuleFile) taken = module_file(engine, writer, path);
    *error = modules_each(file, &engine->parsed_module,
                          &(ModuleVisitor){is_known, take, &taken, is_continuous});
    return taken.status;
}

int intake_refuse_modules(Engine *engine, const Writer *writer, const char *path, Span file,
                          ParseError error)
{
    g_autofree char *cause = parse_error_describe(error);
    if (error.kind != PARSE_UNMERGEABLE)
        return intake_reject(engine, writer, path, file, cause);
    g_autofree char *detail = g_strdup_printf(
        "%s is %s; such files stay as they are, and their counts are left out", path, cause);
    if (engine->source.note_left_out)
        engine->source.note_left_out(engine->source.context, path, 0);
    if (is_news(engine, cause) && engine_reserve(engine, 0) == 0)
        tell(&(ModuleFile){engine, writer}, detail);
    return INTAKE_UNMERGEABLE;
}

int intake_modules(Engine *engine, const Writer *writer, const char *path, Span file,
                   bool is_continuous)
{
    ParseError error;
    TRY(intake_try_modules(engine, writer, path, file, is_continuous, &error));
    return error.kind ? intake_refuse_modules(engine, writer, path, file, error) : 0;
}

static ParseError parse_only_module(Counts *counts, Span file)
{
    return file.size ? modules_each(file, counts, &(ModuleVisitor){.is_continuous = true})
                     : (ParseError){PARSE_CUT_SHORT};
}

int intake_module_growth(Engine *engine, const Writer *writer, const char *path, Span earlier,
                         Span file)
{
    TRY(engine_reserve(engine, file.size));
    g_auto(Counts) before = {0};
    g_auto(Counts) counts = {0};
    const ParseError error = parse_only_module(&counts, file);
    if (error.kind)
        return intake_refuse_modules(engine, writer, path, file, error);
    g_autoptr(GBytes) growth =
        parse_only_module(&before, earlier).kind ? NULL : growth_between(&before, &counts);
    if (!growth || parse_only_module(&counts, span_of_bytes(growth)).kind)
        return intake_reject(engine, writer, path, file,
                             "it was written over while it was open, and counts went down");
    g_auto(ModuleFile) taken = module_file(engine, writer, path);
    counts.runs = !is_known(&counts, &taken); // The run was counted, unless there was a reset.
    take(&counts, &taken);
    return taken.status;
}
