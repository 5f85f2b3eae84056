#include "fs/store/store_private.h"

#include "fs/base/log.h"
#include "fs/base/memory.h"
#include "merge/base/names.h"

// A node in memory takes about this much, and a few times the size of its record.
enum { NODE_COST = 1024, RECORD_GROWTH = 4 };

GHashTable *facts_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
}

int store_load_labels(Store *store, Labels *labels)
{
    g_auto(Query) query = sql_query(
        &store->sql,
        "SELECT id, iif(typeof(name) = 'blob', NULL, ifnull(name, '')) FROM label ORDER BY id", "");
    while (query_next(&query))
        if (query_number(&query, 0) != labels_count(labels) ||
            !labels_append(labels, query_text(&query, 1)))
            return fail(EIO, "the labels in the store of %s are damaged", store->home->path);
    return store_result(store, "read");
}

int store_load_facts(Store *store, GHashTable *facts)
{
    g_auto(Query) query = sql_query(&store->sql, "SELECT key, value FROM fact", "");
    while (query_next(&query)) {
        const Span value = query_span(&query, 1);
        if (query_text(&query, 0))
            g_hash_table_insert(facts, g_strdup(query_text(&query, 0)),
                                g_bytes_new(value.data, value.size));
    }
    return store_result(store, "read");
}

int store_load_snapshots(Store *store, GPtrArray **snapshots)
{
    g_autoptr(GPtrArray) loaded = g_ptr_array_new_with_free_func((GDestroyNotify)snapshot_free);
    g_auto(Query) query =
        sql_query(&store->sql,
                  "SELECT generation, ifnull(name, generation), ifnull(reason, ''),"
                  " time, automatic, added FROM snapshot ORDER BY generation",
                  "");
    while (query_next(&query))
        g_ptr_array_add(loaded, snapshot_copy(&(Snapshot){
                                    .generation = query_number(&query, 0),
                                    .name = (char *)query_text(&query, 1),
                                    .reason = (char *)query_text(&query, 2),
                                    .time = (int64_t)query_number(&query, 3),
                                    .automatic = query_number(&query, 4),
                                    .added = query_number(&query, 5),
                                }));
    TRY(store_result(store, "read"));
    *snapshots = g_steal_pointer(&loaded);
    return 0;
}

int store_load_events(Store *store, GPtrArray **events)
{
    g_autoptr(GPtrArray) loaded = g_ptr_array_new_with_free_func((GDestroyNotify)event_free);
    g_auto(Query) query = sql_query(&store->sql,
                                    "SELECT kind, key, time, pid, command, label, detail, objects,"
                                    " rejected FROM event ORDER BY id",
                                    "");
    while (query_next(&query)) {
        if (query_number(&query, 0) >= EVENT_KINDS)
            continue;
        Event *event = g_new(Event, 1);
        *event = (Event){
            .kind = (EventKind)query_number(&query, 0),
            .key = query_number(&query, 1),
            .time = (int64_t)query_number(&query, 2),
            .pid = (pid_t)query_number(&query, 3),
            .command = g_strdup(query_text(&query, 4)),
            .label = g_strdup(query_text(&query, 5)),
            .detail = g_strdup(query_text(&query, 6)),
            .objects = query_number(&query, 7),
            .rejected = query_number(&query, 8),
        };
        g_ptr_array_add(loaded, event);
    }
    TRY(store_result(store, "read"));
    *events = g_steal_pointer(&loaded);
    return 0;
}

// NULL if it is damaged. The checksum is optional, and without a right one the digest decides.
static GBytes *unpack_blob(const Digest *digest, Span data, uint64_t size)
{
    const Span stream = {data.data, data.size - MIN(data.size, sizeof(uint32_t))};
    if (stream.size && blob_checksum(digest, stream) == load_u32(data.data + stream.size))
        return decompress(stream, size);
    g_autoptr(GBytes) plain = decompress(data, size);
    return plain && digest_is_of(digest, span_of_bytes(plain)) ? g_steal_pointer(&plain) : NULL;
}

GBytes *store_find_blob(Store *store, const Digest *digest)
{
    g_auto(Query) query = sql_query(&store->sql, "SELECT size, data FROM blob WHERE digest = ?",
                                    "s", (Span){digest->bytes, sizeof *digest});
    return query_next(&query) ? unpack_blob(digest, query_span(&query, 1), query_number(&query, 0))
                              : NULL;
}

int store_read_blob(Store *store, const Digest *digest, GBytes **bytes)
{
    g_autoptr(GBytes) plain = store_find_blob(store, digest);
    TRY(store_result(store, "read"));
    if (!plain)
        return fail(EIO, "blob %.16s in the store of %s is damaged or missing",
                    digest_hex(digest).text, store->home->path);
    *bytes = g_steal_pointer(&plain);
    return 0;
}

NodeRow node_row_of(const Query *query)
{
    const char *name = query_text(query, 4);
    return (NodeRow){query_number(query, 0), query_number(query, 1), query_number(query, 2),
                     query_number(query, 3), name ? name : ""};
}

static GBytes *try_record(Store *store, const NodeRow *row)
{
    g_auto(Query) query =
        sql_query(&store->sql, "SELECT size, checksum, data FROM record WHERE version = ?", "i",
                  row->version);
    if (query_next(&query)) {
        const uint64_t size = query_number(&query, 0);
        if (record_checksum(row, size, query_span(&query, 2)) != query_number(&query, 1))
            return NULL;
        // A lack of memory must not pass for damage, which the next checkpoint would make last.
        if (memory_for_reading(NODE_COST + RECORD_GROWTH * size) == 0)
            return decompress(query_span(&query, 2), size);
        sql_fail(&store->sql, -ENOMEM);
    }
    // A corrupt page costs the records on it, not the whole tree. Other errors may pass.
    if (sqlite3_errcode(store->sql.db) == SQLITE_CORRUPT)
        sql_take_error(&store->sql, NULL);
    return NULL;
}

GBytes *store_read_record(Store *store, const NodeRow *row)
{
    // SQLite reports a read that gave EIO as corruption too, and that may not happen twice.
    GBytes *record = try_record(store, row);
    return record || store->sql.error ? record : try_record(store, row);
}

// False if the record is damaged.
static bool strike_labels_of(Store *store, const NodeRow *row, GHashTable *labels)
{
    g_autoptr(GBytes) record = store_read_record(store, row);
    if (!record)
        return false;
    Node *node = node_new(row->id, NODE_OBJECT, row->name);
    node_decode(node, span_of_bytes(record), LABELS_MAX);
    FOR_EACH (const Build, build, node->object->builds)
        FOR_EACH (const StoredTally, stored, build->tallies)
            g_hash_table_remove(labels, GUINT_TO_POINTER(stored->key.label));
    node_free(node);
    return true;
}

int store_strike_used_labels(Store *store, GHashTable *labels)
{
    g_auto(Query) query = sql_query(
        &store->sql, "SELECT " NODE_ROW_COLUMNS " FROM node WHERE kind = ? ORDER BY version DESC",
        "i", (uint64_t)NODE_OBJECT);
    while (g_hash_table_size(labels) && query_next(&query)) {
        const NodeRow row = node_row_of(&query);
        // A record that cannot be read now might be read later, and have any label.
        if (!strike_labels_of(store, &row, labels))
            g_hash_table_remove_all(labels);
    }
    return store_result(store, "read");
}

typedef struct {
    Node *node;
    NodeId parent;
} Placement;

static Node *make_node(Tree *tree, NodeId id, uint64_t kind, const char *name)
{
    if (id == ROOT_ID)
        return tree->root;
    if (kind >= NODE_KINDS || !node_name_is_valid(name) || tree_node(tree, id) ||
        (kind == NODE_OBJECT && !name_is_object(name)))
        return NULL;
    Node *node = node_new(id, (NodeKind)kind, name);
    tree_add(tree, node);
    return node;
}

static void place_nodes(const Store *store, Tree *tree, const GArray *placements)
{
    for (guint i = 0; i < placements->len; i++) {
        const Placement *placement = &g_array_index(placements, Placement, i);
        Node *node = placement->node;
        Node *parent = tree_node(tree, placement->parent);
        if (node != tree->root && parent && parent->children && !node_child(parent, node->name) &&
            !node_is_within(parent, node))
            tree_attach(node, parent);
    }
    FOR_EACH_VALUE (const Node, node, tree->nodes) {
        g_autofree char *path = node->damaged ? node_path(node) : NULL;
        if (path)
            say("%s is damaged in the store of %s", path, store->home->path);
    }
}

static int load_tree(Store *store, uint64_t generation, uint32_t label_count, Tree *tree)
{
    g_autoptr(GArray) placements = g_array_new(FALSE, FALSE, sizeof(Placement));
    g_auto(Query) query = sql_query(
        &store->sql, "SELECT " NODE_ROW_COLUMNS " FROM node WHERE died > ?1 AND born <= ?1", "i",
        generation);
    while (query_next(&query)) {
        const NodeRow row = node_row_of(&query);
        const Placement placement = {make_node(tree, row.id, row.kind, row.name), row.parent};
        if (!placement.node) {
            say("an entry in the store of %s is damaged", store->home->path);
            continue;
        }
        g_autoptr(GBytes) record = store_read_record(store, &row);
        node_decode(placement.node, record ? span_of_bytes(record) : (Span){0}, label_count);
        g_array_append_val(placements, placement);
    }
    TRY(store_result(store, "read"));
    place_nodes(store, tree, placements);
    return 0;
}

static Query query_settings(Store *store, uint64_t generation)
{
    return generation == LIVE_GENERATION
               ? sql_query(&store->sql, "SELECT (SELECT value FROM fact WHERE key = ?)", "t",
                           FACT_SETTINGS)
               : sql_query(&store->sql, "SELECT settings FROM snapshot WHERE generation = ?", "i",
                           generation);
}

static int read_settings(Store *store, Query *query, Settings **settings)
{
    const bool found = query_next(query);
    TRY(store_result(store, "read"));
    if (!found)
        return fail(ENOENT, "the snapshot is no longer in the store of %s", store->home->path);
    *settings = settings_decode(query_span(query, 0));
    return *settings ? 0
                     : fail(EIO, "the settings in the store of %s are damaged", store->home->path);
}

int store_load_settings(Store *store, uint64_t generation, Settings **settings)
{
    g_auto(Query) query = query_settings(store, generation);
    return read_settings(store, &query, settings);
}

int store_load_view(Store *store, uint64_t generation, const Labels *labels, uint32_t label_count,
                    View **view)
{
    // While this query is open, the tree is read from the same checkpoint.
    g_auto(Query) query = query_settings(store, generation);
    g_autoptr(Settings) settings = NULL;
    TRY(read_settings(store, &query, &settings));
    g_autoptr(Tree) tree = tree_new();
    TRY(load_tree(store, generation, label_count, tree));
    *view = view_new(g_steal_pointer(&tree), g_steal_pointer(&settings), labels);
    return 0;
}
