#include "merge/coverage/carry.h"

#include "merge/coverage/pairing.h"
#include "merge/formats/format.h"

// All of a function's value counters carry or none: the compiler reads a missing kind as zeros if
// it finds any other.
static bool values_carry(const Carry *carry, const Function *from, const Function *to)
{
    const Layout *old = &carry->old->layout;
    const Layout *new = &carry->new->layout;
    const bool same_lists = old->dialect->lists == new->dialect->lists;
    for (uint32_t r = 0; carry->keys && r < to->record_count; r++) {
        const Record record = new->records[to->first_record + r];
        if (record.size &&
            (layout_find_record(old, function_records(from), record.kind) == NO_RECORD ||
             (kinds[record.kind].rule == RULE_VALUES && !same_lists)))
            return false;
    }
    return carry->keys != NULL;
}

static Layout *carried_layout(const Carry *carry)
{
    const Layout *new = &carry->new->layout;
    Layout *layout = layout_copy(new);
    layout->record_count = new->own_record_count;
    for (uint32_t f = 0; f < new->function_count; f++) {
        const Function *to = &new->functions[f];
        Function *function = &layout->functions[f];
        if (!carry->old || carry->partners[f] == UNPAIRED) {
            *function = (Function){.first_record = layout->record_count, .placeholder = true};
            continue;
        }
        if (!values_carry(carry, &carry->old->layout.functions[carry->partners[f]], to))
            function->record_count = 1;
        function->first_record = layout->record_count;
        for (uint32_t r = 0; r < function->record_count; r++)
            layout->records[layout->record_count++] = new->records[to->first_record + r];
    }
    return layout;
}

static void rename_targets(ValueList *list, GHashTable *keys)
{
    ValueList renamed = {.total = list->total, .lossy = list->lossy};
    for (uint32_t i = 0; i < list->length; i++) {
        const void *key = g_hash_table_lookup(keys, GSIZE_TO_POINTER(list->pairs[i].value));
        value_list_add(&renamed, key ? GPOINTER_TO_SIZE(key) : list->pairs[i].value,
                       list->pairs[i].count);
    }
    value_list_clear(list);
    *list = renamed;
}

static void carry_function(const Carry *carry, const Tally *counts, Tally *carried, uint32_t index)
{
    const Function *function = &carried->layout->functions[index];
    for (uint32_t r = function->first_record; r < function->first_record + function->record_count;
         r++) {
        const Record record = carried->layout->records[r];
        const uint32_t from = layout_find_record(
            counts->layout, function_records(&counts->layout->functions[carry->partners[index]]),
            record.kind);
        if (from == NO_RECORD || !counts->blocks[from].counters)
            continue;
        tally_add_block(carried, r, counts->blocks[from], 1);
        for (uint32_t site = 0; record.kind == KIND_INDIRECT_CALL && site < record.size; site++)
            rename_targets(&carried->blocks[r].lists[site], carry->keys);
    }
}

static void carry_summary(const Tally *counts, Tally *carried)
{
    const Layout *old = counts->layout;
    const Layout *new = carried->layout;
    const uint32_t from = layout_find_record(old, layout_own_records(old), KIND_SUMMARY);
    const uint32_t to = layout_find_record(new, layout_own_records(new), KIND_SUMMARY);
    if (from != NO_RECORD && to != NO_RECORD && old->dialect->summary == new->dialect->summary)
        tally_add_block(carried, to, counts->blocks[from], 1);
}

GBytes *carry_write(const Carry *carry)
{
    g_autoptr(Layout) layout = carried_layout(carry);
    g_autoptr(Tally) carried = tally_new(layout);
    carried->totals = (Totals){.runs = carry->runs, .sum_max = carry->sum_max};
    if (carry->old) {
        g_autoptr(Tally) counts = tally_new(&carry->old->layout);
        tally_add_counts(counts, carry->old);
        carry_summary(counts, carried);
        for (uint32_t f = 0; f < layout->function_count; f++)
            carry_function(carry, counts, carried, f);
    }
    return format_write(carried, carry->new->stamp);
}
