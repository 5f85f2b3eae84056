#include "merge/counts/compare.h"

#include "merge/counts/value_list.h"

const char *difference_name(unsigned bit)
{
    static const char *const others[] = {"runs", "sum_max", "build"};
    return bit < KIND_COUNT ? kinds[bit].name : others[bit - KIND_COUNT];
}

static bool same_lists(ListShape shape_a, const uint8_t *a, ListShape shape_b, const uint8_t *b,
                       uint32_t sites)
{
    bool same = true;
    for (; same && sites > 0; sites--) {
        ValueList x = {0};
        ValueList y = {0};
        a = value_list_read(&x, shape_a, a);
        b = value_list_read(&y, shape_b, b);
        same = x.total == y.total && x.lossy == y.lossy && x.length == y.length &&
               (x.length == 0 || memcmp(x.pairs, y.pairs, x.length * sizeof(ValueCount)) == 0);
        value_list_clear(&x);
        value_list_clear(&y);
    }
    return same;
}

// A parser may give a payload for counters that are all zero.
static bool is_zero(const Counts *counts, uint32_t index)
{
    const uint8_t *payload = index == NO_RECORD ? NULL : counts->payloads[index];
    if (!payload)
        return true;
    const uint8_t *end =
        payload + sizeof(uint64_t) * payload_length(&counts->layout, counts->layout.records[index],
                                                    payload, COUNTERS_MAX);
    return payload_skip_zeros(payload, end) == end;
}

static bool same_record(const Counts *a, RecordRange x, const Counts *b, RecordRange y, Kind kind)
{
    const uint32_t in_a = layout_find_record(&a->layout, x, kind);
    const uint32_t in_b = layout_find_record(&b->layout, y, kind);
    const uint8_t *payload_a = in_a == NO_RECORD ? NULL : a->payloads[in_a];
    const uint8_t *payload_b = in_b == NO_RECORD ? NULL : b->payloads[in_b];
    if (!payload_a || !payload_b)
        return is_zero(a, in_a) && is_zero(b, in_b);
    const uint32_t size = a->layout.records[in_a].size;
    if (kinds[kind].rule != RULE_VALUES)
        return memcmp(payload_a, payload_b, size * sizeof(uint64_t)) == 0;
    return same_lists(a->layout.dialect->lists, payload_a, b->layout.dialect->lists, payload_b,
                      size);
}

static Differences kinds_counted(const Counts *counts, RecordRange range)
{
    Differences counted = 0;
    for (uint32_t r = range.first; r < range.first + range.count; r++)
        if (counts->payloads[r])
            counted |= 1U << counts->layout.records[r].kind;
    return counted;
}

Differences compare_records(const Counts *a, RecordRange x, const Counts *b, RecordRange y)
{
    Differences differences = kinds_counted(a, x) | kinds_counted(b, y);
    differences &= ~(1U << KIND_SUMMARY);
    for (Kind kind = 0; differences >> kind; kind++)
        if (differences >> kind & 1 && same_record(a, x, b, y, kind))
            differences &= ~(1U << kind);
    return differences;
}

bool counts_are_identical(const Counts *a, const Counts *b)
{
    const Layout *layout = &a->layout;
    if (a->arcs != b->arcs || a->runs != b->runs || a->sum_max != b->sum_max ||
        a->stamp != b->stamp || !layout_matches(layout, &b->layout) ||
        !layout_is_same(layout, &b->layout))
        return false;
    for (uint32_t r = 0; r < layout->record_count; r++) {
        const uint8_t *x = a->payloads[r];
        const uint8_t *y = b->payloads[r];
        if (!x && !y)
            continue;
        const uint64_t length = payload_length(layout, layout->records[r], x, COUNTERS_MAX);
        if (!x || !y || length != payload_length(layout, layout->records[r], y, COUNTERS_MAX) ||
            memcmp(x, y, length * sizeof(uint64_t)) != 0)
            return false;
    }
    return true;
}

double arcs_overlap(ArcCounters a, uint64_t total_a, ArcCounters b, uint64_t total_b)
{
    if (!a.counters || !b.counters)
        return 0;
    const double unit_a = share_of(1, total_a);
    const double unit_b = share_of(1, total_b);
    double overlap = 0;
    for (uint32_t i = 0; i < a.count; i++) {
        const double share_a = (double)(int64_t)payload_counter(a.counters, i) * unit_a;
        const double share_b = (double)(int64_t)payload_counter(b.counters, i) * unit_b;
        overlap += MIN(share_a, share_b);
    }
    return overlap;
}
