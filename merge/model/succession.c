#include "merge/model/succession.h"

struct Succession {
    uint64_t to;       // Code.id
    bool same_sources; // Both are part of the question that this answers.
    ChangeKind change;
    uint32_t *indexes; // for each function of the build's layout, as code_follow_functions gives
    GArray *spoiled;   // made when first needed
};

void succession_free(Succession *succession)
{
    g_free(succession->indexes);
    g_clear_pointer(&succession->spoiled, g_array_unref);
    g_free(succession);
}

// Value profiles depend on addresses and on functions' keys, which is the business of `carry`.
static ChangeKind kind_of_change(const Build *build, Compilation to, bool same_sources)
{
    const Code *from = build->code;
    if (!from || !to.code || from->version != to.code->version || layout_is_for_pgo(build->layout))
        return CHANGE_UNKNOWN;
    if (!codes_are_comparable(from, to.code))
        return same_sources && !code_clues_differ(from, to.code) ? CHANGE_FUNCTIONS
                                                                 : CHANGE_UNKNOWN;
    return code_data_changed(from, to.code) ? CHANGE_DATA : CHANGE_FUNCTIONS;
}

static uint32_t *follow_layout(const Build *build, const Code *to, bool same_sources)
{
    const Code *from = build->code;
    g_autofree uint32_t *followed = code_follow_functions(from, to, same_sources);
    g_autoptr(GHashTable) by_key = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (uint32_t i = 0; i < from->function_count; i++)
        g_hash_table_insert(by_key, &from->functions[i].key, &followed[i]);
    uint32_t *indexes = g_new(uint32_t, build->layout->function_count);
    for (uint32_t i = 0; i < build->layout->function_count; i++) {
        const Function *function = &build->layout->functions[i];
        const uint32_t *index = g_hash_table_lookup(by_key, &function->key);
        indexes[i] = index && !function->placeholder ? *index : FUNCTION_CHANGED;
    }
    return indexes;
}

static Succession *succession_of(const Build *build, Compilation to)
{
    const uint64_t id = to.code ? to.code->id : 0;
    const bool same_sources = sources_are_same(&build->notes, to.notes);
    Succession **known = (Succession **)&build->succession;
    if (*known && (*known)->to == id && (*known)->same_sources == same_sources)
        return *known;
    g_clear_pointer(known, succession_free);
    Succession made = {id, same_sources, kind_of_change(build, to, same_sources)};
    if (made.change == CHANGE_FUNCTIONS)
        made.indexes = follow_layout(build, to.code, same_sources);
    return *known = g_memdup2(&made, sizeof made);
}

bool succession_is_possible(const Build *build, Compilation to)
{
    return succession_of(build, to)->change == CHANGE_FUNCTIONS;
}

static bool ran_changed(const Succession *succession, const Tally *tally, GArray *keys)
{
    bool any = false;
    for (uint32_t f = 0; f < tally->layout->function_count && (keys || !any); f++) {
        if (succession->indexes[f] != FUNCTION_CHANGED || tally_function_arcs(tally, f) == 0)
            continue;
        any = true;
        if (keys)
            g_array_append_val(keys, tally->layout->functions[f].key);
    }
    return any;
}

static bool has_changed_function(const Succession *succession, const Layout *layout)
{
    for (uint32_t f = 0; f < layout->function_count; f++)
        if (succession->indexes[f] == FUNCTION_CHANGED && !layout->functions[f].placeholder)
            return true;
    return false;
}

static bool is_spoiled(const Succession *succession, const Build *build, const StoredTally *stored)
{
    if (succession->change != CHANGE_FUNCTIONS)
        return true;
    g_autoptr(Tally) tally = tally_new(build->layout);
    build_add_tally_to(build, stored, tally, 1);
    return ran_changed(succession, tally, NULL);
}

const GArray *succession_spoiled_labels(const Build *build, Compilation to)
{
    Succession *succession = succession_of(build, to);
    if (succession->spoiled)
        return succession->spoiled;
    GArray *spoiled = succession->spoiled = g_array_new(FALSE, FALSE, sizeof(LabelId));
    if (succession->change == CHANGE_FUNCTIONS && !has_changed_function(succession, build->layout))
        return spoiled;
    FOR_EACH (const StoredTally, stored, build->tallies) {
        const bool is_listed =
            spoiled->len && g_array_index(spoiled, LabelId, spoiled->len - 1) == stored->key.label;
        if (!is_listed && is_spoiled(succession, build, stored))
            g_array_append_val(spoiled, stored->key.label);
    }
    return spoiled;
}

static int by_label(gconstpointer a, gconstpointer b)
{
    return COMPARE(*(const LabelId *)a, *(const LabelId *)b);
}

bool succession_spoils(const Build *build, Compilation to, LabelId label)
{
    return g_array_binary_search((GArray *)succession_spoiled_labels(build, to), &label, by_label,
                                 NULL);
}

ChangeKind succession_explain(const Build *build, Compilation to, LabelId label, GArray *keys)
{
    const Succession *succession = succession_of(build, to);
    if (succession->change != CHANGE_FUNCTIONS || !keys)
        return succession->change;
    g_autoptr(Tally) tally = tally_new(build->layout);
    for (uint32_t i = build_seek(build, (TallyKey){.label = label}); i < build->tallies->len; i++) {
        const StoredTally *stored = build->tallies->pdata[i];
        if (stored->key.label != label)
            break;
        build_add_tally_to(build, stored, tally, 1);
    }
    ran_changed(succession, tally, keys);
    return CHANGE_FUNCTIONS;
}

static void carry_records(const Tally *counts, RecordRange from, Tally *sum, RecordRange to)
{
    for (uint32_t r = from.first; r < from.first + from.count; r++) {
        const Record record = counts->layout->records[r];
        const uint32_t place = layout_find_record(sum->layout, to, (Kind)record.kind);
        if (counts->blocks[r].counters && place != NO_RECORD &&
            sum->layout->records[place].size == record.size)
            tally_add_block(sum, place, counts->blocks[r], 1);
    }
}

void succession_carry(const Build *build, Compilation to, const Tally *counts, Tally *sum)
{
    const Succession *succession = succession_of(build, to);
    g_autoptr(GHashTable) by_key = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (uint32_t f = 0; f < sum->layout->function_count; f++)
        if (!sum->layout->functions[f].placeholder)
            g_hash_table_add(by_key, &sum->layout->functions[f]); // Its key comes first.
    totals_add(&sum->totals, counts->totals, 1);
    carry_records(counts, layout_own_records(counts->layout), sum, layout_own_records(sum->layout));
    for (uint32_t f = 0; f < build->layout->function_count; f++) {
        const uint32_t index = succession->indexes[f];
        const Function *target = index == FUNCTION_CHANGED
                                     ? NULL
                                     : g_hash_table_lookup(by_key, &to.code->functions[index].key);
        if (target)
            carry_records(counts, function_records(&build->layout->functions[f]), sum,
                          function_records(target));
    }
}

Layout *succession_expected_layout(const Build *build, Compilation to)
{
    const Succession *succession = succession_of(build, to);
    const Layout *old = build->layout;
    g_autofree const Function **earlier = g_new0(const Function *, to.code->function_count);
    for (uint32_t f = 0; f < old->function_count; f++)
        if (succession->indexes[f] != FUNCTION_CHANGED)
            earlier[succession->indexes[f]] = &old->functions[f];

    Layout *layout = layout_copy(old);
    layout->functions = g_renew(Function, layout->functions, to.code->function_count);
    layout->records = g_renew(Record, layout->records, old->record_count + to.code->function_count);
    layout->function_count = 0;
    layout->record_count = old->own_record_count;
    for (uint32_t f = 0; f < to.code->function_count; f++) {
        const CodeFunction *function = &to.code->functions[f];
        if (!function->counters)
            continue;
        const uint16_t records = earlier[f] ? earlier[f]->record_count : 1;
        layout->functions[layout->function_count++] =
            (Function){function->key, function->line_checksum, function->cfg_checksum,
                       layout->record_count, records};
        for (uint32_t r = 0; r < records; r++)
            layout->records[layout->record_count++] =
                earlier[f] ? old->records[earlier[f]->first_record + r]
                           : (Record){KIND_ARCS, function->counters};
    }
    layout->checksum = layout->dialect->format->notes->layout_checksum(layout);
    return layout;
}
