#include "merge/formats/llvm/index.h"

enum { MILLION = 1000000 };

// In millionths of all counts.
static const uint32_t cutoffs[SUMMARY_CUTOFFS] = {10000,  100000, 200000, 300000, 400000, 500000,
                                                  600000, 700000, 800000, 900000, 950000, 990000,
                                                  999000, 999900, 999990, 999999};

void index_summary_add(IndexSummary *summary, const FunctionCounts *function)
{
    summary->functions++;
    summary->counters += function->shape.counters;
    for (uint32_t i = 0; function->counters && i < function->shape.counters; i++) {
        const uint64_t count = function->counters[i];
        uint64_t *largest = i ? &summary->largest_other : &summary->largest_first;
        *largest = MAX(*largest, count);
        summary->total = count_add(summary->total, count);
        if (count)
            keyed_add(&summary->counts, (Keyed){~count}); // The largest sorts first.
    }
}

// Each cutoff gets the smallest of the counts that make up its share, and how many those are.
void index_summary_finish(IndexSummary *summary, uint8_t *out)
{
    const KeyedList *list = &summary->counts;
    keyed_sort(list->items, list->count);
    uint64_t words[SUMMARY_WORDS] = {
        SUMMARY_FIGURES,        SUMMARY_CUTOFFS,
        summary->functions,     summary->counters,
        summary->largest_first, MAX(summary->largest_first, summary->largest_other),
        summary->largest_other, summary->total};
    uint64_t *word = words + 2 + SUMMARY_FIGURES;
    uint64_t sum = 0;
    uint64_t count = 0;
    uint32_t taken = 0;
    for (const uint32_t *cutoff = cutoffs; cutoff < cutoffs + SUMMARY_CUTOFFS; cutoff++) {
        const uint64_t share =
            summary->total / MILLION * *cutoff + summary->total % MILLION * *cutoff / MILLION;
        while (sum < share && taken < list->count) {
            const uint32_t end = keyed_run_end(list->items, list->count, taken);
            count = ~list->items[taken].key;
            sum = count_add(sum, count_times(count, end - taken));
            taken = end;
        }
        *word++ = *cutoff;
        *word++ = count;
        *word++ = taken;
    }
    memcpy(out, words, sizeof words);
    g_clear_pointer(&summary->counts.items, g_free);
}
