// The engine goes on while the store is read. Whatever uses a label at the end either did so at
// the start, in memory or in the store, or has marked it since.
#include "fs/engine/label_sweep.h"

#include "fs/engine/dropped.h"
#include "fs/engine/engine_private.h"

enum { FEW_LABELS = 64 };

bool label_sweep_is_due(const Engine *engine)
{
    const State *state = &engine->state;
    const uint64_t kept = state_fact_number(state, FACT_LABELS_KEPT);
    const uint64_t worthwhile = MIN(kept + kept / 4 + FEW_LABELS, LABELS_MAX - LABELS_MAX / 4);
    return !state->labels_swept && labels_taken(state->labels) >= worthwhile;
}

// The set of those that nothing in memory uses.
static GHashTable *list_unused(State *state)
{
    GHashTable *unused = g_hash_table_new(NULL, NULL);
    g_autofree bool *used = view_labels_in_use(state->live);
    for (LabelId id = DEFAULT_LABEL + 1; id < labels_count(state->labels); id++) {
        if (used[id] || !labels_serial(state->labels, id) ||
            labels_mark(state->labels, id) == LABEL_AWAITED)
            continue;
        labels_set_mark(state->labels, id, LABEL_UNSEEN);
        g_hash_table_add(unused, GUINT_TO_POINTER(id));
    }
    if (g_hash_table_size(unused))
        dropped_strike_labels(state, unused);
    return unused;
}

static int strike_stored(const Home *home, GHashTable *unused)
{
    g_autoptr(Store) store = NULL;
    TRY(store_open(home, STORE_READ, &store));
    return store_strike_used_labels(store, unused);
}

static void free_unseen(Engine *engine, GHashTable *unused)
{
    const Labels *labels = engine->state.labels;
    g_autoptr(GByteArray) numbers = g_byte_array_new();
    for (LabelId id = DEFAULT_LABEL + 1; id < labels_count(labels); id++)
        if (g_hash_table_contains(unused, GUINT_TO_POINTER(id)) &&
            labels_mark(labels, id) == LABEL_UNSEEN)
            wire_put(numbers, id);
    if (engine_reserve(engine, numbers->len) < 0)
        return;
    if (numbers->len)
        engine_apply(engine, (Change){.op = OP_FREE_LABELS, .data = span_of(numbers)});
    engine_set_fact_number(engine, FACT_LABELS_KEPT, labels_taken(labels));
}

void label_sweep(Engine *engine)
{
    State *state = &engine->state;
    // The store must have every snapshot, and none that is about to go.
    if (state->sweeping_labels || state->label_holders || !g_queue_is_empty(&state->batches) ||
        state->next->dropped->len || labels_taken(state->labels) == 1)
        return;
    state->labels_swept = state->sweeping_labels = true;
    g_autoptr(GHashTable) unused = list_unused(state);
    int status = 0;
    if (g_hash_table_size(unused)) {
        engine_step_out(engine);
        status = strike_stored(engine->home, unused);
        engine_step_in(engine);
    }
    state->sweeping_labels = false;
    if (state->label_holders)
        state->labels_swept = false;
    else if (status == 0)
        free_unseen(engine, unused);
}
