#include "merge/counts/survey.h"

#include "merge/counts/value_list.h"

// GCC derives the ident of a public function from its name alone.
#define IDENT_OF_MAIN 108032747U

static void survey_counters(Survey *survey, DumpArcs arcs)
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

Survey survey_dump(const Dump *dump)
{
    const Layout *layout = &dump->layout;
    Survey survey = {layout->dialect, layout->version, dump->runs, dump->sum_max, dump->arcs};
    survey.for_pgo = layout_is_for_pgo(layout);
    for (uint32_t f = 0; f < layout->function_count; f++) {
        const DumpArcs arcs = dump_arcs(dump, &layout->functions[f]);
        survey.has_main |= layout->functions[f].ident == IDENT_OF_MAIN;
        survey.functions++;
        survey.functions_reached += arcs.counters != NULL;
        survey.counters += arcs.count;
        if (arcs.counters)
            survey_counters(&survey, arcs);
    }
    for (uint32_t r = 0; r < layout->record_count; r++)
        if (dump->payloads[r] && kinds[layout->records[r].kind].rule == RULE_VALUES)
            survey.lossy_sites += value_lists_count_lossy(
                dialects[layout->dialect].lists, dump->payloads[r], layout->records[r].size);
    return survey;
}
