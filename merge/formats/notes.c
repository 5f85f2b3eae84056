#include "merge/formats/notes.h"

static ParseError parse_any(Notes *notes, Span file)
{
    if (file.size > IMAGE_SIZE_MAX)
        return (ParseError){PARSE_TOO_LARGE, 0, 0};
    if (file.size < FORMAT_MAGIC_SIZE)
        return (ParseError){PARSE_CUT_SHORT, 0, file.size};
    const Format *format;
    for (size_t i = 0; (format = format_at(i)); i++)
        if (format->notes && format->notes->recognise(file))
            return format->notes->parse(notes, file);
    return (ParseError){PARSE_BAD_MAGIC, load_u32(file.data), 0};
}

ParseError notes_parse(Notes *notes, Span file)
{
    *notes = (Notes){.functions = g_array_new(FALSE, FALSE, sizeof(NotesFunction)),
                     .sources = g_ptr_array_new(),
                     .source_numbers = g_hash_table_new(g_str_hash, g_str_equal),
                     .by_key = g_hash_table_new(g_int64_hash, g_int64_equal)};
    const ParseError error = parse_any(notes, file);
    for (guint i = 0; i < notes->functions->len; i++) {
        NotesFunction *function = &g_array_index(notes->functions, NotesFunction, i);
        g_hash_table_insert(notes->by_key, &function->key, function);
    }
    return error;
}

void notes_clear(Notes *notes)
{
    g_clear_pointer(&notes->by_key, g_hash_table_unref);
    g_clear_pointer(&notes->source_numbers, g_hash_table_unref);
    g_clear_pointer(&notes->functions, g_array_unref);
    g_clear_pointer(&notes->sources, g_ptr_array_unref);
}

const NotesFunction *notes_find(const Notes *notes, const Function *function)
{
    const NotesFunction *found = g_hash_table_lookup(notes->by_key, &function->key);
    const bool same = found && found->line_checksum == function->line_checksum &&
                      found->cfg_checksum == function->cfg_checksum;
    return same && !function->placeholder ? found : NULL;
}

bool notes_describe(const Notes *notes, const Layout *layout)
{
    for (uint32_t i = 0; i < layout->function_count; i++)
        if (!layout->functions[i].placeholder && !notes_find(notes, &layout->functions[i]))
            return false;
    return notes->version == layout->version;
}

bool notes_prove_whole(const Notes *notes, const Counts *counts)
{
    return notes->stamp == counts->stamp && notes_describe(notes, &counts->layout) &&
           notes->functions->len == counts->layout.function_count;
}

bool notes_read_graph(const Notes *notes, const NotesFunction *function, Graph *graph)
{
    graph->arc_count = graph->block_count = graph->counter_count = 0;
    return notes->dialect->format->notes->read_graph(notes, function, graph);
}

void notes_read_lines(const Notes *notes, const NotesFunction *function, BlockLines *lines)
{
    lines->line_count = lines->decision_count = 0;
    notes->dialect->format->notes->read_lines(notes, function, lines);
}

void block_lines_clear(BlockLines *lines)
{
    g_free(lines->decisions);
    g_free(lines->lines);
    *lines = (BlockLines){0};
}

void notes_each_line(const Notes *notes, const NotesFunction *function, const char *source,
                     LineVisitor *visit, void *context)
{
    const uint32_t wanted = notes_source_index(notes, source);
    g_auto(BlockLines) lines = {0};
    notes_read_lines(notes, function, &lines);
    for (uint32_t i = 0; i < lines.line_count; i++) {
        const BlockLine *at = &lines.lines[i];
        if (at->source == wanted && at->touches)
            visit(at->block, BLOCK_TOUCHES_LINE, at->line, context);
        if (at->source == wanted && at->owns)
            visit(at->block, BLOCK_OWNS_LINE, at->line, context);
    }
}
