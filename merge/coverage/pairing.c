#include "merge/coverage/pairing.h"

#include "merge/base/names.h"
#include "merge/formats/modules.h"

typedef struct {
    uint32_t counts[2];
    uint32_t *partners[2];
    const void **keys[2]; // An item whose key is NULL takes no part.
    uint32_t pairs;
} Pairing;

static Pairing pairing_start(uint32_t first, uint32_t second)
{
    Pairing pairing = {{first, second}};
    for (int side = 0; side < 2; side++) {
        pairing.keys[side] = g_new0(const void *, pairing.counts[side] + 1);
        pairing.partners[side] = g_new(uint32_t, pairing.counts[side] + 1);
        for (uint32_t i = 0; i <= pairing.counts[side]; i++)
            pairing.partners[side][i] = UNPAIRED;
    }
    return pairing;
}

static uint32_t *pairing_finish(Pairing *pairing)
{
    g_free(pairing->keys[0]);
    g_free(pairing->keys[1]);
    g_free(pairing->partners[0]);
    return pairing->partners[1];
}

static bool is_finished(const Pairing *pairing)
{
    return pairing->pairs == MIN(pairing->counts[0], pairing->counts[1]);
}

// Pairs those still single whose key occurs once on each side.
static void pair_by_keys(Pairing *pairing, GHashFunc hash, GEqualFunc equal)
{
    typedef struct {
        uint32_t count[2], index[2];
    } Match;
    g_autofree Match *matches = g_new0(Match, pairing->counts[0] + 1);
    g_autoptr(GHashTable) by_key = g_hash_table_new(hash, equal);
    for (int side = 0; side < 2; side++) {
        for (uint32_t i = 0; i < pairing->counts[side]; i++) {
            const void *key = pairing->keys[side][i];
            if (!key || pairing->partners[side][i] != UNPAIRED)
                continue;
            Match *match = g_hash_table_lookup(by_key, key);
            if (!match && side == 0) {
                match = &matches[i];
                g_hash_table_insert(by_key, (void *)key, match);
            }
            if (match) {
                match->count[side]++;
                match->index[side] = i;
            }
        }
    }
    for (const Match *match = matches; match < matches + pairing->counts[0]; match++) {
        if (match->count[0] == 1 && match->count[1] == 1) {
            pairing->partners[0][match->index[0]] = match->index[1];
            pairing->partners[1][match->index[1]] = match->index[0];
            pairing->pairs++;
        }
    }
}

// Drops the first component of the keys that have the most. False if all are down to one.
static bool shorten_keys(Pairing *pairing, uint32_t *const slashes[2])
{
    uint32_t most = 0;
    for (int side = 0; side < 2; side++)
        for (uint32_t i = 0; i < pairing->counts[side]; i++)
            most = MAX(most, slashes[side][i]);
    for (int side = 0; most && side < 2; side++) {
        for (uint32_t i = 0; i < pairing->counts[side]; i++) {
            if (slashes[side][i] == most) {
                pairing->keys[side][i] = strchr(pairing->keys[side][i], '/') + 1;
                slashes[side][i]--;
            }
        }
    }
    return most > 0;
}

static void pair_by_origin(Pairing *pairing)
{
    g_autoptr(GPtrArray) origins = g_ptr_array_new_with_free_func(g_free);
    uint32_t *slashes[2];
    for (int side = 0; side < 2; side++) {
        slashes[side] = g_new0(uint32_t, pairing->counts[side]);
        g_ptr_array_add(origins, slashes[side]);
        for (uint32_t i = 0; i < pairing->counts[side]; i++) {
            char *origin = name_origin(pairing->keys[side][i]);
            g_ptr_array_add(origins, origin);
            pairing->keys[side][i] = origin;
            for (const char *at = origin; *at; at++)
                slashes[side][i] += *at == '/';
        }
    }
    pair_by_keys(pairing, g_str_hash, g_str_equal);
    const bool moved = pairing->pairs == 0;
    while (moved && !is_finished(pairing) && shorten_keys(pairing, slashes))
        pair_by_keys(pairing, g_str_hash, g_str_equal);
}

uint32_t *pair_paths(const GPtrArray *first, const GPtrArray *second)
{
    Pairing pairing = pairing_start(first->len, second->len);
    for (int side = 0; side < 2; side++)
        for (uint32_t i = 0; i < pairing.counts[side]; i++)
            pairing.keys[side][i] = (side ? second : first)->pdata[i];
    pair_by_keys(&pairing, g_str_hash, g_str_equal);
    if (!is_finished(&pairing))
        pair_by_origin(&pairing);
    return pairing_finish(&pairing);
}

// Where functions are numbered in order, only the line checksum says which one is meant.
static uint64_t identity_of(const Layout *layout, const Function *function)
{
    return layout->dialect->keys_are_positions ? function->line_checksum : function->key;
}

static void pair_by_identity(Pairing *pairing, const Layout *const layouts[2])
{
    g_autofree uint64_t *identities = g_new(uint64_t, pairing->counts[0] + pairing->counts[1] + 1);
    uint64_t *identity = identities;
    for (int side = 0; side < 2; side++) {
        for (uint32_t i = 0; i < pairing->counts[side]; i++, identity++) {
            const Function *function = &layouts[side]->functions[i];
            *identity = identity_of(layouts[side], function);
            pairing->keys[side][i] = function->placeholder ? NULL : identity;
        }
    }
    pair_by_keys(pairing, g_int64_hash, g_int64_equal);
}

uint32_t *pair_functions(const FunctionNames *first, const FunctionNames *second)
{
    Pairing pairing = pairing_start(first->layout->function_count, second->layout->function_count);
    for (int side = 0; side < 2; side++)
        for (uint32_t i = 0; i < pairing.counts[side]; i++)
            pairing.keys[side][i] = (side ? second : first)->symbols[i];
    pair_by_keys(&pairing, g_str_hash, g_str_equal);
    if (first->missing || second->missing)
        pair_by_identity(&pairing, (const Layout *const[]){first->layout, second->layout});
    return pairing_finish(&pairing);
}

bool functions_agree(const Layout *a, const Function *x, const Layout *b, const Function *y)
{
    // A kind has a record, maybe empty, if any function of the object uses it. One that is missing
    // says nothing: `carry` leaves value counters out.
    for (uint32_t r = 0; r < x->record_count; r++) {
        const Record record = a->records[x->first_record + r];
        const uint32_t other = layout_find_record(b, function_records(y), record.kind);
        if (other == NO_RECORD ? record.kind == KIND_ARCS : b->records[other].size != record.size)
            return false;
    }
    return a->dialect->counts_other_arcs == b->dialect->counts_other_arcs &&
           x->cfg_checksum == y->cfg_checksum &&
           (!layout_is_module(a) || module_function_hash(x) == module_function_hash(y)) &&
           x->record_count && y->record_count;
}
