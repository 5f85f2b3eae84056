#include "merge/counts/compare.h"

#include "merge/counts/value_list.h"
#include "merge/coverage/pairing.h"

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

static bool same_record(const Dump *a, const Function *x, const Dump *b, const Function *y,
                        Kind kind)
{
    const uint32_t in_a = function_record(&a->layout, x, kind);
    const uint32_t in_b = function_record(&b->layout, y, kind);
    const uint8_t *payload_a = in_a == UNPAIRED ? NULL : a->payloads[in_a];
    const uint8_t *payload_b = in_b == UNPAIRED ? NULL : b->payloads[in_b];
    if (!payload_a || !payload_b)
        return payload_a == payload_b;
    const uint32_t size = a->layout.records[in_a].size;
    if (kinds[kind].rule != RULE_VALUES)
        return memcmp(payload_a, payload_b, size * sizeof(uint64_t)) == 0;
    return same_lists(dialects[a->layout.dialect].lists, payload_a,
                      dialects[b->layout.dialect].lists, payload_b, size);
}

static Differences kinds_counted(const Dump *dump, const Function *function)
{
    Differences counted = 0;
    for (uint32_t r = function->first_record; r < function->first_record + function->record_count;
         r++)
        if (dump->payloads[r])
            counted |= 1U << dump->layout.records[r].kind;
    return counted;
}

Differences compare_functions(const Dump *a, const Function *x, const Dump *b, const Function *y)
{
    Differences differences = kinds_counted(a, x) | kinds_counted(b, y);
    for (Kind kind = 0; differences >> kind; kind++)
        if (differences >> kind & 1 && same_record(a, x, b, y, kind))
            differences &= ~(1U << kind);
    return differences;
}

double arcs_overlap(DumpArcs a, uint64_t total_a, DumpArcs b, uint64_t total_b)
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
