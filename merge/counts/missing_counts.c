#include "merge/counts/missing_counts.h"

// A thread that races with the dump can set a counter back, so a small gap proves nothing.
enum { MARGIN = 2 };

// The most that the profile's counters can have given to a `sum_max`.
typedef struct {
    uint64_t in_all_runs, in_one_run;
} Supply;

static Supply supply_of(const CountsSurvey *surveys, uint32_t count)
{
    Supply supply = {0};
    for (const CountsSurvey *survey = surveys; survey < surveys + count; survey++) {
        const uint64_t most = count_times(survey->hottest, MAX(survey->runs, 1));
        supply.in_all_runs = count_add(supply.in_all_runs, MIN(most, survey->arcs));
        supply.in_one_run = MAX(supply.in_one_run, survey->hottest);
    }
    return supply;
}

static bool exceeds(const CountsSurvey *survey, Supply supply)
{
    const uint64_t most = MIN(supply.in_all_runs, count_times(supply.in_one_run, survey->runs));
    return survey->sum_max > count_times(most, MARGIN);
}

const CountsSurvey *missing_counts_prove(const CountsSurvey *surveys, uint32_t count)
{
    const Supply supply = supply_of(surveys, count);
    const CountsSurvey *program = NULL;
    for (const CountsSurvey *survey = surveys; survey < surveys + count; survey++)
        if (survey->has_main && exceeds(survey, supply) &&
            (!program || survey->runs > program->runs))
            program = survey;
    return program;
}

// An object that has kept its counts has at least the runs of each program that links it.
static bool is_suspect(const CountsSurvey *survey, const CountsSurvey *program, Supply supply)
{
    return survey->compiler == program->compiler && survey->counters && !survey->has_main &&
           survey->runs < program->runs && !exceeds(survey, supply);
}

bool missing_counts_locate(const CountsSurvey *surveys, uint32_t count, const CountsSurvey *program,
                           bool *lost)
{
    const Supply supply = supply_of(surveys, count);
    const CountsSurvey *first = NULL;
    for (const CountsSurvey *survey = surveys; survey < surveys + count; survey++) {
        if (!is_suspect(survey, program, supply))
            continue;
        // Objects that were overwritten together have the same summary.
        if (first && (survey->runs != first->runs || survey->sum_max != first->sum_max))
            return false;
        first = survey;
    }
    for (uint32_t i = 0; i < count; i++)
        lost[i] = is_suspect(&surveys[i], program, supply);
    return first != NULL;
}
