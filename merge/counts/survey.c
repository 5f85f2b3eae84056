#include "merge/counts/survey.h"

#include "merge/counts/value_list.h"

static void survey_counters(CountsSurvey *survey, ArcCounters arcs)
{
    uint64_t reached = 0;
    uint64_t hottest = survey->hottest;
    for (uint32_t i = 0; i < arcs.count; i++) {
        const uint64_t counter = load_counter(arcs.counters + i * sizeof counter);
        reached += counter != 0;
        hottest = MAX(hottest, counter);
    }
    survey->counters_reached += reached;
    survey->hottest = hottest;
}

CountsSurvey survey_counts(const Counts *counts)
{
    const Layout *layout = &counts->layout;
    CountsSurvey survey = {layout->dialect,
                           layout->version,
                           (uint64_t)(layout->dialect->id + 1) << 32 | layout->version,
                           counts->runs,
                           counts->sum_max,
                           counts->arcs};
    const uint64_t key_of_main = layout->dialect->key_of_main;
    survey.for_pgo = layout_is_for_pgo(layout);
    for (uint32_t f = 0; f < layout->function_count; f++) {
        const ArcCounters arcs = counts_arcs(counts, &layout->functions[f]);
        survey.has_main |= key_of_main && layout->functions[f].key == key_of_main;
        survey.functions++;
        survey.functions_reached += arcs.counters != NULL;
        survey.counters += arcs.count;
        if (arcs.counters)
            survey_counters(&survey, arcs);
    }
    for (uint32_t r = 0; r < layout->record_count; r++)
        if (counts->payloads[r] && kinds[layout->records[r].kind].rule == RULE_VALUES)
            survey.lossy_sites += value_lists_count_lossy(
                layout->dialect->lists, counts->payloads[r], layout->records[r].size);
    return survey;
}
