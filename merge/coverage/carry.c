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

static bool has_partner(const Carry *carry, uint32_t function)
{
    return carry->old && carry->partners[function] != UNPAIRED;
}

// Appends the first `count` records of a function to a layout that has room for them.
static Function append_records(Layout *layout, const Layout *from, Function function,
                               uint16_t count)
{
    memcpy(layout->records + layout->record_count, from->records + function.first_record,
           count * sizeof(Record));
    function.first_record = layout->record_count;
    function.record_count = count;
    layout->record_count += count;
    return function;
}

// For a function that has the same records in both.
static void copy_function(Tally *to, const Function *target, const Tally *from,
                          const Function *source, uint64_t factor)
{
    for (uint32_t r = 0; r < target->record_count; r++)
        tally_add_block(to, target->first_record + r, from->blocks[source->first_record + r],
                        factor);
}

static Layout *carried_layout(const Carry *carry)
{
    const Layout *new = &carry->new->layout;
    Layout *layout = layout_copy(new);
    layout->record_count = new->own_record_count;
    for (uint32_t f = 0; f < new->function_count; f++) {
        const Function *to = &new->functions[f];
        if (has_partner(carry, f)) {
            const Function *from = &carry->old->layout.functions[carry->partners[f]];
            layout->functions[f] = append_records(
                layout, new, *to, values_carry(carry, from, to) ? to->record_count : 1);
        } else if (carry->filled[f]) {
            layout->functions[f] = append_records(layout, new, *to, to->record_count);
        } else {
            layout->functions[f] =
                (Function){.first_record = layout->record_count, .placeholder = true};
        }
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

static void fill_functions(const Carry *carry, Tally *carried)
{
    const Layout *new = &carry->new->layout;
    if (!memchr(carry->filled, true, new->function_count))
        return;
    g_autoptr(Tally) own = tally_new(new);
    tally_add_counts(own, carry->new);
    for (uint32_t f = 0; f < new->function_count; f++)
        if (carry->filled[f])
            copy_function(carried, &carried->layout->functions[f], own, &new->functions[f],
                          carry->factor);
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
            if (has_partner(carry, f))
                carry_function(carry, counts, carried, f);
    }
    fill_functions(carry, carried);
    return format_write(carried, carry->new->stamp);
}

Module *carry_from_module(const Counts *counts, const bool *taken, uint64_t factor)
{
    const Layout *whole = &counts->layout;
    if (!memchr(taken, true, whole->function_count))
        return NULL;
    g_autoptr(Layout) layout = layout_copy(whole);
    layout->function_count = 0;
    layout->record_count = whole->own_record_count;
    for (uint32_t f = 0; f < whole->function_count; f++)
        if (taken[f])
            layout->functions[layout->function_count++] = append_records(
                layout, whole, whole->functions[f], whole->functions[f].record_count);

    Module *part = module_new(layout, counts->stamp, 0);
    g_autoptr(Tally) all = tally_new(whole);
    tally_add_counts(all, counts);
    const Function *next = layout->functions;
    for (uint32_t f = 0; f < whole->function_count; f++)
        if (taken[f])
            copy_function(part->tally, next++, all, &whole->functions[f], factor);
    return part;
}
