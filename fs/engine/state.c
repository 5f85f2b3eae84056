#include "fs/engine/state.h"

#include "fs/base/log.h"

static void save_progress(State *state)
{
    g_autoptr(GByteArray) out = g_byte_array_new();
    progress_encode(&state->progress, out);
    state_set_fact(state, FACT_PROGRESS, span_of(out));
}

static int read_blob(void *store, const Digest *digest, GBytes **bytes)
{
    return store_read_blob(store, digest, bytes);
}

int state_load(State *state, const Home *home)
{
    *state = (State){
        .labels = labels_new(),
        .facts = facts_new(),
        .next = batch_new(),
        .dirty = g_array_new(FALSE, FALSE, sizeof(NodeId)),
        .marking_objects = g_array_new(FALSE, FALSE, sizeof(NodeId)),
    };
    TRY(store_open(home, STORE_READ, &state->store));
    state->blobs = blobs_new(read_blob, state->store);
    TRY(store_load_labels(state->store, state->labels));
    TRY(store_load_facts(state->store, state->facts));
    TRY(progress_load(&state->progress, state->facts));
    state->last_wide_change = state->progress.last_change;
    TRY(store_load_snapshots(state->store, &state->snapshots));
    return store_load_view(state->store, LIVE_GENERATION, state->labels,
                           labels_count(state->labels), &state->live);
}

void state_clear(State *state)
{
    g_queue_clear_full(&state->batches, (GDestroyNotify)batch_free);
    g_clear_pointer(&state->next, batch_free);
    g_clear_pointer(&state->dirty, g_array_unref);
    g_clear_pointer(&state->marking_objects, g_array_unref);
    g_clear_pointer(&state->live, view_free);
    g_clear_pointer(&state->snapshots, g_ptr_array_unref);
    g_clear_pointer(&state->facts, g_hash_table_unref);
    g_clear_pointer(&state->labels, labels_free);
    g_clear_pointer(&state->blobs, blobs_free);
    g_clear_pointer(&state->store, store_close);
}

void state_touch_quietly(State *state, Node *node)
{
    if (node->awaited)
        row_capture(node->awaited, state->blobs);
    if (!node->dirty)
        g_array_append_val(state->dirty, node->id);
    node->dirty = true;
}

void state_touch(State *state, Node *node)
{
    state_touch_quietly(state, node);
    node->touched = node->changed = state->progress.last_change = state->progress.frame;
    view_changed(state->live);
    view_node_changed(state->live, node);
}

bool state_shows_same_since(const State *state, const Node *node, uint64_t frame)
{
    if (state->progress.last_change <= frame)
        return true;
    // Stale labels, the balance and wraps come from other objects.
    return node->touched <= frame && state->last_wide_change <= frame &&
           !object_was_recompiled(node->object) && !view_ties_objects(state->live);
}

Batch *state_cut(State *state)
{
    save_progress(state);
    Batch *batch = state->next;
    batch->frame = state->progress.frame;
    batch->label_count = labels_count(state->labels);

    g_array_sort(state->dirty, node_id_compare);
    for (guint i = 0; i < state->dirty->len; i++) {
        const NodeId id = g_array_index(state->dirty, NodeId, i);
        if (i > 0 && id == g_array_index(state->dirty, NodeId, i - 1))
            continue; // a restore brought it back
        Row *row = g_new(Row, 1);
        *row = (Row){.id = id, .node = tree_node(state->live->tree, id), .frame = batch->frame};
        if (row->node) {
            row->node->dirty = false;
            row->node->awaited = row;
        }
        g_ptr_array_add(batch->rows, row);
    }
    g_array_set_size(state->dirty, 0);
    g_queue_push_tail(&state->batches, batch);
    state->next = batch_new();
    return batch;
}

void state_set_fact(State *state, const char *key, Span value)
{
    // Two copies, as the saver frees its own without the lock.
    g_hash_table_insert(state->next->facts, g_strdup(key), g_bytes_new(value.data, value.size));
    if (value.size)
        g_hash_table_insert(state->facts, g_strdup(key), g_bytes_new(value.data, value.size));
    else
        g_hash_table_remove(state->facts, key);
}

Span state_fact(const State *state, const char *key)
{
    GBytes *value = g_hash_table_lookup(state->facts, key);
    return value ? span_of_bytes(value) : (Span){NULL, 0};
}

uint64_t state_fact_number(const State *state, const char *key)
{
    Wire in = wire_open(state_fact(state, key));
    return wire_get(&in);
}

Op state_import_op(const State *state)
{
    return state_fact(state, FACT_LABELS_KEPT).size ? OP_IMPORT_AFTER_SWEEP : OP_IMPORT;
}

GPtrArray *state_fact_names(const State *state, const char *prefix)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    GHashTableIter facts;
    g_hash_table_iter_init(&facts, state->facts);
    for (void *key; g_hash_table_iter_next(&facts, &key, NULL);)
        if (g_str_has_prefix(key, prefix))
            g_ptr_array_add(names, g_strdup((const char *)key + strlen(prefix)));
    g_ptr_array_sort(names, by_text);
    return names;
}

bool state_has_written(const State *state, const char *path)
{
    g_autofree char *key = g_strconcat(FACT_WRITTEN, path, NULL);
    return state_fact(state, key).size != 0;
}

const Snapshot *state_snapshot_named(const State *state, const char *name)
{
    FOR_EACH (const Snapshot, snapshot, state->snapshots)
        if (g_str_equal(snapshot->name, name))
            return snapshot;
    return NULL;
}

const Snapshot *state_snapshot_at(const State *state, uint64_t generation)
{
    for (guint low = 0, high = state->snapshots->len; low < high;) {
        const guint middle = (low + high) / 2;
        const Snapshot *snapshot = state->snapshots->pdata[middle];
        if (snapshot->generation == generation)
            return snapshot;
        if (snapshot->generation < generation)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

const Snapshot *state_newest_snapshot(const State *state)
{
    return state->snapshots->len ? state->snapshots->pdata[state->snapshots->len - 1] : NULL;
}

bool state_is_held(const State *state, uint64_t frame)
{
    const Snapshot *newest = state_newest_snapshot(state);
    return frame <= (newest ? newest->generation : 0);
}
