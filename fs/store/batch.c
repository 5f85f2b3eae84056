#include "fs/store/batch.h"

#include "merge/formats/format.h"

#define REASON_BEFORE "before "
#define BEFORE_CAUSE ": "

#include "fs/store/store.h"

const char *const event_names[EVENT_KINDS] = {
    [EVENT_RUN] = "run",         [EVENT_REJECT] = "reject",   [EVENT_RESET] = "reset",
    [EVENT_REPLACE] = "replace", [EVENT_RESTORE] = "restore", [EVENT_SNAPSHOT] = "snapshot",
    [EVENT_IMPORT] = "import",   [EVENT_LOST] = "lost",       [EVENT_UNKNOWN] = "unknown",
};

Snapshot *snapshot_copy(const Snapshot *snapshot)
{
    Snapshot *copy = g_memdup2(snapshot, sizeof *snapshot);
    copy->name = g_strdup(snapshot->name);
    copy->reason = g_strdup(snapshot->reason);
    return copy;
}

void snapshot_free(Snapshot *snapshot)
{
    g_free(snapshot->name);
    g_free(snapshot->reason);
    g_free(snapshot);
}

void event_free(Event *event)
{
    g_free(event->command);
    g_free(event->label);
    g_free(event->detail);
    g_free(event);
}

static void reference_clear(void *data)
{
    g_bytes_unref(((Reference *)data)->blob.bytes);
}

void row_capture(Row *row, Blobs *blobs)
{
    Node *node = g_steal_pointer(&row->node);
    if (!node)
        return;
    node->awaited = NULL;
    if (node->content)
        content_seal(node->content, blobs, row->frame);
    GByteArray *record = g_byte_array_new();
    node_encode(node, record);
    row->record = g_byte_array_free_to_bytes(record);
    row->exists = true;
    row->parent = node->parent ? node->parent->id : 0;
    row->kind = node->kind;
    row->name = g_strdup(node->name);

    g_autoptr(GArray) digests = node_list_blobs(node);
    row->references = g_array_sized_new(FALSE, FALSE, sizeof(Reference), digests->len);
    g_array_set_clear_func(row->references, reference_clear);
    for (guint i = 0; i < digests->len; i++) {
        const Digest *digest = &g_array_index(digests, Digest, i);
        const Reference reference = {*digest, blobs_unsaved(blobs, digest)};
        g_array_append_val(row->references, reference);
    }
}

static void row_free(void *data)
{
    Row *row = data;
    if (row->node)
        row->node->awaited = NULL;
    g_clear_pointer(&row->references, g_array_unref);
    g_bytes_unref(row->record);
    g_free(row->name);
    g_free(row);
}

static guint event_hash(gconstpointer event)
{
    return g_int64_hash(&((const Event *)event)->key);
}

static gboolean event_equal(gconstpointer a, gconstpointer b)
{
    const Event *x = a;
    const Event *y = b;
    return x->kind == y->kind && x->key == y->key;
}

Batch *batch_new(void)
{
    Batch *batch = g_new0(Batch, 1);
    batch->rows = g_ptr_array_new_with_free_func(row_free);
    batch->facts = facts_new();
    batch->labels = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    batch->events = g_ptr_array_new_with_free_func((GDestroyNotify)event_free);
    batch->event_set = g_hash_table_new(event_hash, event_equal);
    batch->dropped = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    return batch;
}

void batch_free(Batch *batch)
{
    g_ptr_array_unref(batch->rows);
    g_hash_table_unref(batch->facts);
    g_hash_table_unref(batch->labels);
    g_hash_table_unref(batch->event_set);
    g_ptr_array_unref(batch->events);
    g_array_unref(batch->dropped);
    g_clear_pointer(&batch->snapshot, snapshot_free);
    g_bytes_unref(batch->settings);
    g_free(batch);
}

Event *batch_event(Batch *batch, EventKind kind, uint64_t key)
{
    const Event wanted = {.kind = kind, .key = key};
    Event *event = g_hash_table_lookup(batch->event_set, &wanted);
    if (!event) {
        event = g_memdup2(&wanted, sizeof wanted);
        g_ptr_array_add(batch->events, event);
        g_hash_table_add(batch->event_set, event);
    }
    return event;
}

char *snapshot_reason_before(EventKind loss)
{
    return g_strconcat(REASON_BEFORE, event_names[loss], NULL);
}

EventKind snapshot_loss_after(const Snapshot *snapshot)
{
    EventKind loss = g_str_has_prefix(snapshot->reason, REASON_BEFORE) ? EVENT_RUN : EVENT_KINDS;
    while (loss < EVENT_KINDS &&
           !g_str_equal(snapshot->reason + strlen(REASON_BEFORE), event_names[loss]))
        loss++;
    return loss;
}

char *rejection_detail(const char *path, const char *cause)
{
    return g_strdup_printf("%.4096s" BEFORE_CAUSE "%s", path, cause);
}

// A path may hold the separator too, but only the whole of it is the name of an object.
char *rejection_path(const Event *event, const char **cause)
{
    char *first = NULL;
    for (const char *end = event->detail; end && (end = strstr(end, BEFORE_CAUSE)); end++) {
        g_autofree char *path = g_strndup(event->detail, (size_t)(end - event->detail));
        const bool is_whole = name_is_object(path);
        if (first && !is_whole)
            continue;
        g_free(first);
        first = g_steal_pointer(&path);
        *cause = end + strlen(BEFORE_CAUSE);
        if (is_whole)
            break;
    }
    return first;
}
