#include "merge/model/growth.h"

#include "merge/formats/format.h"

static bool deduct(uint64_t *count, uint64_t part)
{
    if (part > *count)
        return false;
    *count -= part;
    return true;
}

// A runtime whose list is full drops rare values and lowers the counts of others. So only a list
// that still has room can show that it did not grow out of another.
static bool deduct_list(ValueList *list, const ValueList *part, ListShape shape)
{
    ValueList rest = {.total = list->total - MIN(list->total, part->total), .lossy = list->lossy};
    uint32_t contained = 0;
    for (uint32_t i = 0; i < list->length; i++) {
        ValueCount pair = list->pairs[i];
        for (uint32_t j = 0; j < part->length; j++) {
            if (part->pairs[j].value != pair.value)
                continue;
            contained += part->pairs[j].count <= pair.count;
            pair.count -= MIN(pair.count, part->pairs[j].count);
        }
        value_list_add(&rest, pair.value, pair.count);
    }
    const bool has_room = shape == LIST_COUNTED && list->length < SITE_PAIRS_MAX && !list->lossy;
    value_list_clear(list);
    *list = rest;
    return !has_room || contained == part->length;
}

// Counters that are not sums stay: merging them a second time changes nothing.
static bool deduct_record(Tally *tally, uint32_t index, Block part)
{
    const Record record = tally->layout->records[index];
    const MergeRule rule = kinds[record.kind].rule;
    const Block block = tally_block(tally, index);
    if (rule == RULE_OF_DIALECT) {
        tally_set_summary(tally, index,
                          tally->layout->dialect->summary->subtract(block.counters, part.counters));
        return true;
    }
    for (uint32_t i = 0; i < record.size; i++) {
        if (rule == RULE_VALUES
                ? !deduct_list(&block.lists[i], &part.lists[i], tally->layout->dialect->lists)
            : rule == RULE_ADD ? !deduct(&block.counters[i], part.counters[i])
                               : rule == RULE_OR && (part.counters[i] & ~block.counters[i]))
            return false;
    }
    return true;
}

// From GCC 12 on, a runtime adds to the file of an earlier compilation and gives it its own stamp.
bool growth_starts_anew(const Counts *earlier, const Counts *later)
{
    return (earlier->stamp != later->stamp && !later->layout.dialect->adds_across_stamps) ||
           !layout_matches(&earlier->layout, &later->layout);
}

GBytes *growth_between(const Counts *earlier, const Counts *later)
{
    if (growth_starts_anew(earlier, later))
        return NULL;
    g_autoptr(Layout) fuller = layout_completed(&later->layout, &earlier->layout);
    g_autoptr(Tally) part = tally_new(fuller ? fuller : &later->layout);
    g_autoptr(Tally) rest = tally_new(part->layout);
    tally_add_counts(part, earlier);
    tally_add_counts(rest, later);
    if (later->sum_max < earlier->sum_max && later->runs > earlier->runs &&
        earlier->sum_max > INT32_MAX) // a runtime lets it wrap
        rest->totals.sum_max += UINT64_C(1) << 32;
    bool grew = deduct(&rest->totals.runs, part->totals.runs) &&
                deduct(&rest->totals.sum_max, part->totals.sum_max);
    for (uint32_t i = 0; grew && i < rest->layout->record_count; i++)
        grew = !part->blocks[i].counters || deduct_record(rest, i, part->blocks[i]);
    return grew ? format_write(rest, later->stamp) : NULL;
}

GBytes *growth_over_other_build(const Counts *earlier, const Counts *later)
{
    const Layout *old = &earlier->layout;
    const Layout *new = &later->layout;
    if (!new->dialect->adds_by_position)
        return g_bytes_new(later->image.data, later->image.size);
    if (old->dialect != new->dialect || old->function_count != new->function_count ||
        old->record_count != new->record_count ||
        (old->record_count &&
         memcmp(old->records, new->records, old->record_count * sizeof(Record)) != 0))
        return NULL;
    Counts as_added = *earlier;
    as_added.layout = *new;
    as_added.stamp = later->stamp;
    return growth_between(&as_added, later);
}
