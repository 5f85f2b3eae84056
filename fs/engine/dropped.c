// Each path that was reset has a fact, which holds a number and then its DroppedTally entries. The
// number is how many imports and exports there had been when the object was last emptied. Until the
// next one, no other store can hold what the object gains, so a reset need not remember that.
#include "fs/engine/dropped.h"

#include "merge/model/shard.h"

#define FACT_EXCHANGES "exchanges"
#define FACT_DROPPED "dropped/"
#define FACT_DROPPED_LABEL "dropped-label/" // then its name: origins and sequences by turns

void dropped_count_exchange(State *state)
{
    g_autoptr(GByteArray) count = g_byte_array_new();
    wire_put(count, state_fact_number(state, FACT_EXCHANGES) + 1);
    state_set_fact(state, FACT_EXCHANGES, span_of(count));
}

bool dropped_has_exchanged(const State *state)
{
    return state_fact_number(state, FACT_EXCHANGES) > 0;
}

static int by_key(const void *a, const void *b)
{
    return tally_key_compare(((const DroppedTally *)a)->key, ((const DroppedTally *)b)->key);
}

GArray *dropped_at(const State *state, const char *path)
{
    g_autofree char *fact = g_strconcat(FACT_DROPPED, path, NULL);
    GArray *dropped = g_array_new(FALSE, FALSE, sizeof(DroppedTally));
    Wire in = wire_open(state_fact(state, fact));
    for (wire_get(&in); wire_left(&in) > 0;) {
        DroppedTally stored = {.key.label = wire_get_u32(&in)};
        stored.key.origin = wire_get(&in);
        stored.sequence = wire_get(&in);
        g_array_append_val(dropped, stored);
    }
    return dropped;
}

void dropped_strike_labels(const State *state, GHashTable *labels)
{
    GHashTableIter facts;
    g_hash_table_iter_init(&facts, state->facts);
    for (void *key; g_hash_table_iter_next(&facts, &key, NULL);) {
        if (!g_str_has_prefix(key, FACT_DROPPED))
            continue;
        g_autoptr(GArray) dropped = dropped_at(state, (const char *)key + strlen(FACT_DROPPED));
        for (guint i = 0; i < dropped->len; i++)
            g_hash_table_remove(
                labels, GUINT_TO_POINTER(g_array_index(dropped, DroppedTally, i).key.label));
    }
}

bool dropped_includes(const GArray *dropped, const StoredTally *stored)
{
    const DroppedTally wanted = {.key = {stored->key.origin, stored->key.label}};
    const DroppedTally *found =
        dropped->len ? bsearch(&wanted, dropped->data, dropped->len, sizeof wanted, by_key) : NULL;
    return found && stored->sequence <= found->sequence;
}

// Keeps the highest sequence of each key.
static void encode(GArray *dropped, GByteArray *out)
{
    g_array_sort(dropped, by_key);
    for (guint i = 0; i < dropped->len; i++) {
        DroppedTally *stored = &g_array_index(dropped, DroppedTally, i);
        if (i + 1 < dropped->len && by_key(stored, stored + 1) == 0) {
            stored[1].sequence = MAX(stored[1].sequence, stored->sequence);
            continue;
        }
        wire_put(out, stored->key.label);
        wire_put(out, stored->key.origin);
        wire_put(out, stored->sequence);
    }
}

void dropped_remember(State *state, const Node *node, TallyFilter *is_dropped, const void *context)
{
    const uint64_t exchanges = state_fact_number(state, FACT_EXCHANGES);
    g_autofree char *path = node_path(node);
    g_autofree char *fact = g_strconcat(FACT_DROPPED, path, NULL);
    if (state_fact_number(state, fact) == exchanges)
        return;
    g_autoptr(GArray) dropped = dropped_at(state, path);
    bool emptied = true;
    FOR_EACH (const Build, build, node->object->builds) {
        FOR_EACH (const StoredTally, stored, build->tallies) {
            const DroppedTally lost = {{stored->key.origin, stored->key.label},
                                       build_sequence(build, stored->key)};
            if (is_dropped(build, stored, context))
                g_array_append_val(dropped, lost);
            else
                emptied = false;
        }
    }
    g_autoptr(GByteArray) value = g_byte_array_new();
    wire_put(value, emptied ? exchanges : 0);
    encode(dropped, value);
    state_set_fact(state, fact, span_of(value));
}

static uint64_t dropped_sequence(Span record, Origin origin)
{
    uint64_t highest = 0;
    for (Wire in = wire_open(record); wire_left(&in) > 0;) {
        const bool is_meant = wire_get(&in) == origin;
        const uint64_t sequence = wire_get(&in);
        highest = is_meant ? MAX(highest, sequence) : highest;
    }
    return highest;
}

void dropped_remember_label(State *state, const char *label, Origin origin, uint64_t sequence)
{
    if (!dropped_has_exchanged(state))
        return;
    g_autofree char *fact = g_strconcat(FACT_DROPPED_LABEL, label, NULL);
    const Span record = state_fact(state, fact);
    if (sequence <= dropped_sequence(record, origin))
        return;
    g_autoptr(GByteArray) longer = g_byte_array_new();
    wire_put(longer, origin);
    wire_put(longer, sequence);
    g_byte_array_append(longer, record.data, (guint)record.size);
    state_set_fact(state, fact, span_of(longer));
}

bool dropped_with_label(const State *state, const StoredTally *stored)
{
    g_autofree char *fact =
        g_strconcat(FACT_DROPPED_LABEL, labels_name(state->labels, stored->key.label), NULL);
    const uint64_t sequence = dropped_sequence(state_fact(state, fact), stored->key.origin);
    return sequence && stored->sequence <= sequence;
}
