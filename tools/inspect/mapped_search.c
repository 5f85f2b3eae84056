#include "tools/inspect/mapped_search.h"

#include "merge/coverage/lines.h"

MappedMatch *mapped_match_find(const CoveredFile *file, const SymbolPattern *pattern, uint32_t line,
                               uint32_t last_line)
{
    const PointRange lines = {covered_file_on_line(file, POINT_LINE, line).first,
                              covered_file_on_line(file, POINT_LINE, last_line).end};
    const uint32_t count = file->first[POINT_FUNCTION + 1];
    g_autofree bool *functions = g_new(bool, count + 1);
    bool has_function = false;
    for (uint32_t f = 0; f < count; f++) {
        const CoveredFunction *function = &file->functions[f];
        functions[f] = pattern ? symbol_matches(pattern, function->symbol, "")
                               : line == ANY_LINE || (file->points[f].line <= last_line &&
                                                      line <= function->last_line);
        has_function |= functions[f];
    }
    if (pattern ? !has_function : line != ANY_LINE && lines.first == lines.end)
        return NULL;
    const MappedMatch match = {file, line != ANY_LINE ? lines : (PointRange){0, 0},
                               g_steal_pointer(&functions), !pattern && line == ANY_LINE};
    return g_memdup2(&match, sizeof match);
}

void mapped_match_free(MappedMatch *match)
{
    g_free(match->functions);
    g_free(match);
}

MappedCount mapped_match_count(const MappedMatch *match, const LabelRun *run)
{
    const bool by_line = match->lines.first < match->lines.end;
    MappedCount sum = {.ran = match->is_whole_file};
    for (Hits hits = hits_of(run); hits_next(&hits);) {
        const bool is_call =
            hits.point < match->file->first[POINT_FUNCTION + 1] && match->functions[hits.point];
        sum.functions += is_call;
        if (by_line ? match->lines.first <= hits.point && hits.point < match->lines.end : is_call) {
            sum.count = count_add(sum.count, hits.count);
            sum.ran = true;
        }
    }
    return sum;
}
