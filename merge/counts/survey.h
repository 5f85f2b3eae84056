// The counts of one object, summed up in a few figures.
#pragma once

#include "merge/counts/counts.h"

typedef struct {
    const Dialect *dialect;
    uint32_t version;
    uint64_t compiler; // It tells apart dialects and versions, and is 0 where there are no counts.
    uint64_t runs, sum_max, arcs;
    uint64_t hottest; // the largest arc counter
    uint64_t functions, functions_reached;
    uint64_t counters, counters_reached; // of arcs
    uint64_t lossy_sites;                // value lists that are marked as having lost values
    bool has_main;                       // It is false where only the notes name functions.
    bool for_pgo;
} CountsSurvey;

CountsSurvey survey_counts(const Counts *counts);

static inline bool survey_is_all_zero(const CountsSurvey *survey)
{
    return survey->counters && !survey->arcs;
}
