#include "tools/affected/mapped_code.h"

#include "merge/coverage/source_text.h"

typedef struct {
    uint32_t first, last; // 0 if there is no such function
} Extent;

static Extent extent_of(const CoveredFile *file, uint32_t function)
{
    return (Extent){file->points[function].line, file->functions[function].last_line};
}

static Extent find_definition(const CoveredFile *file, const Definition *definition)
{
    const uint32_t last = definition_statements(definition).end->line;
    for (uint32_t f = 0; f < file->first[POINT_FUNCTION + 1]; f++) {
        const Extent extent = extent_of(file, f);
        if (extent.first >= definition->head->line && extent.first <= definition->body->line &&
            extent.last == last)
            return extent;
    }
    return (Extent){0};
}

static bool lines_match(const char *pattern, GBytes *bytes, PatchLines lines)
{
    g_autoptr(SourceText) text = source_text_new(g_bytes_ref(bytes));
    const size_t start = source_text_offset(text, lines.first, 1);
    const size_t end = source_text_offset(text, lines.first + lines.count, 1);
    g_autofree char *own =
        end > start ? g_strndup((const char *)span_of_bytes(bytes).data + start, end - start)
                    : g_strdup("");
    return g_regex_match_simple(pattern, own, G_REGEX_RAW, 0);
}

// The outermost function of Rust whose statements hold the edit. The compiler runs a `const fn`
// itself, and an item in a function can act outside it, so those have none.
static Extent find_around_edit(const CoveredFile *file, const Revision *revision,
                               const PatchEdit *edit)
{
    static const char items[] = "\\b(fn|impl|const|static|mod|use|macro_rules)\\b|#!?\\[|/\\*|\\*/";
    const PatchLines own = revision->is_built ? edit->added : edit->removed;
    const PatchLines other = revision->is_built ? edit->removed : edit->added;
    if (lines_match(items, revision->compiled, own) || lines_match(items, revision->other, other))
        return (Extent){0};
    for (uint32_t f = 0; f < file->first[POINT_FUNCTION + 1]; f++) {
        const Extent extent = extent_of(file, f);
        if (extent.first < own.first && own.first + own.count <= extent.last)
            return lines_match("^(?![^{]*\\bconst\\b)[^{]*[{]", revision->compiled,
                               (PatchLines){extent.first, own.first - extent.first})
                       ? extent
                       : (Extent){0};
    }
    return (Extent){0};
}

static void mark_runs(const CoveredFile *file, Extent extent, bool *ran)
{
    for (const LabelRun *run = file->runs; run < file->runs + file->run_count; run++)
        for (Hits hits = hits_of(run); !ran[run->label] && hits_next(&hits);)
            ran[run->label] = file->points[hits.point].line >= extent.first &&
                              file->points[hits.point].line <= extent.last;
}

void mapped_code_find_labels(const CoveredFile *file, PatchedFile *patched, Revision *revision,
                             bool *ran)
{
    for (guint i = 0; i < revision->changed->len; i++) {
        const Extent extent =
            revision->kind != NOT_C
                ? find_definition(file,
                                  &g_array_index(revision->changed, ChangedDefinition, i).compiled)
            : revision->is_mapped_rust
                ? find_around_edit(file, revision,
                                   &g_array_index(patched->file->edits, PatchEdit, i))
                : (Extent){0};
        if (!extent.first)
            continue;
        revision->confirmed[i] = true;
        reach_widen(&patched->reach, REACH_FUNCTION, extent.first, "its statements change");
        if (file->run_count)
            mark_runs(file, extent, ran);
    }
}
