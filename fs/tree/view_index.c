#include "fs/tree/view_index.h"

enum { HEADER_SIZE_MAX = 256 };

bool node_may_be_indexed(const Node *node)
{
    if (!node->object)
        return node->content && node->parent && name_is_of_modules(node->name);
    const GPtrArray *builds = node->object->builds;
    return builds->len && layout_is_module(((const Build *)builds->pdata[0])->layout);
}

static bool starts_mergeable(const Content *content, Blobs *blobs)
{
    uint8_t start[HEADER_SIZE_MAX];
    const size_t size = MIN(content_size(content), sizeof start);
    if (size == 0 || content_read(content, blobs, 0, size, start) < 0)
        return false;
    g_auto(Counts) scratch = {0};
    const ParseError error = modules_each((Span){start, size}, &scratch, &(ModuleVisitor){0});
    return !error.kind || (error.kind == PARSE_CUT_SHORT && size == sizeof start);
}

static bool is_source(const View *view, Blobs *blobs, const Node *node, LabelId label)
{
    if (!node_may_be_indexed(node) || node->damaged)
        return false;
    if (node->content)
        return label == NO_LABEL && starts_mergeable(node->content, blobs);
    const Choice choice = view_choose_unbalanced(view, node, label);
    return choice_has_counts(&choice) && layout_is_module(choice.build->layout);
}

// Without `sources`, it stops at the first, and returns true.
static bool find_sources(const View *view, Blobs *blobs, const Node *directory, LabelId label,
                         GPtrArray *sources)
{
    FOR_EACH_VALUE (Node, child, directory->children) {
        const bool found = child->children ? find_sources(view, blobs, child, label, sources)
                                           : is_source(view, blobs, child, label);
        if (found && !sources)
            return true;
        if (found)
            g_ptr_array_add(sources, child);
    }
    return false;
}

GPtrArray *view_index_sources(const View *view, Blobs *blobs, const Node *directory, LabelId label)
{
    GPtrArray *sources = g_ptr_array_new();
    find_sources(view, blobs, directory, label, sources);
    return sources;
}

bool view_has_index(const View *view, Blobs *blobs, const Node *directory, LabelId label)
{
    return directory->children && (label != NO_LABEL || !node_child(directory, INDEX_NAME)) &&
           find_sources(view, blobs, directory, label, NULL);
}

typedef struct {
    GPtrArray *modules;
    int64_t time;
} FileModules;

static void keep_module(const Counts *counts, void *context)
{
    const FileModules *file = context;
    Module *module = module_new(&counts->layout, counts->stamp, file->time);
    module_add_counts(module, counts, file->time);
    g_ptr_array_add(file->modules, module);
}

static void read_modules(const Node *file, Blobs *blobs, GPtrArray *modules)
{
    g_autoptr(GBytes) bytes = NULL;
    g_auto(Counts) scratch = {0};
    if (content_read_all(file->content, blobs, IMAGE_SIZE_MAX, &bytes) == 0)
        modules_each(
            span_of_bytes(bytes), &scratch,
            &(ModuleVisitor){.take = keep_module, .context = &(FileModules){modules, file->mtime}});
}

static bool is_replaced(const Object *object)
{
    FOR_EACH (const Build, build, object->builds)
        if (!build->successor)
            return false;
    return true;
}

GBytes *view_render_index(View *view, Blobs *blobs, const GPtrArray *sources, LabelId label)
{
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(IndexPart));
    g_autoptr(GArray) held = g_array_new(FALSE, FALSE, sizeof(Merged));
    g_array_set_clear_func(held, (GDestroyNotify)merged_clear);
    g_autoptr(GPtrArray) of_files = g_ptr_array_new_with_free_func(module_free);
    FOR_EACH (const Node, node, sources) {
        if (node->content) {
            read_modules(node, blobs, of_files);
            continue;
        }
        const Choice choice = view_choose(view, node, label);
        const Merged merged = choice_merge(&choice);
        g_array_append_val(held, merged);
        g_array_append_vals(
            parts, &(IndexPart){merged.tally, choice.build->last_dump, is_replaced(node->object)},
            1);
    }
    FOR_EACH (const Module, module, of_files)
        g_array_append_vals(parts, &(IndexPart){module->tally, module->time}, 1);
    return parts->len ? modules_write_index((IndexPart *)parts->data, parts->len) : NULL;
}

GBytes *view_render_index_of(View *view, Blobs *blobs, const Node *directory, LabelId label)
{
    g_autoptr(GPtrArray) sources = view_index_sources(view, blobs, directory, label);
    return view_render_index(view, blobs, sources, label);
}
