// Each version and each blob is read once, however many snapshots share it.
#include "fs/store/verify.h"

#include "fs/base/log.h"
#include "fs/store/journal.h"
#include "fs/store/progress.h"
#include "fs/store/store_private.h"
#include "merge/counts/packing.h"

#include <inttypes.h>

typedef struct Version Version;
struct Version {
    NodeId id, parent;
    uint64_t born, died;
    bool is_directory;
    const char *name;
    const char *flaw;     // or NULL
    const Version *other; // the next in the list of those with this id
};

typedef struct {
    Store *store;
    Verdict *verdict;
    uint32_t label_count;
    GStringChunk *texts;
    GPtrArray *versions;
    GHashTable *by_id;
    GHashTable *blobs; // Digest -> whether it is whole
} Check;

static void damage_free(void *data)
{
    Damage *damage = data;
    g_free(damage->path);
    g_ptr_array_unref(damage->views);
    g_free(damage->cause);
    g_free(damage);
}

G_GNUC_PRINTF(3, 4)
static Damage *add_damage(const Check *check, DamageKind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    Damage *damage = g_new(Damage, 1);
    *damage = (Damage){kind, NULL, g_ptr_array_new_with_free_func(g_free),
                       g_strdup_vprintf(format, arguments)};
    va_end(arguments);
    g_ptr_array_add(check->verdict->damage, damage);
    return damage;
}

// Makes a finding of the database's pending error. Returns false if there was one.
static bool was_readable(const Check *check)
{
    Sql *sql = &check->store->sql;
    if (sql->error)
        add_damage(check, DAMAGE_DATABASE, "the database cannot be read: %s", sql->message);
    return sql_take_error(sql, NULL) == 0;
}

static bool blob_is_whole(Check *check, const Digest *digest)
{
    void *whole = NULL;
    if (g_hash_table_lookup_extended(check->blobs, digest, NULL, &whole))
        return whole;
    g_autoptr(GBytes) bytes = store_find_blob(check->store, digest);
    sql_take_error(&check->store->sql, NULL); // The files that need the blob are named instead.
    whole = GINT_TO_POINTER(bytes && digest_is_of(digest, span_of_bytes(bytes)));
    g_hash_table_insert(check->blobs, g_memdup2(digest, sizeof *digest), whole);
    check->verdict->blobs++;
    return whole;
}

static const char *flaw_in_blobs(Check *check, const Node *node, uint64_t version)
{
    g_autoptr(GArray) digests = node_list_blobs(node);
    for (guint i = 0; i < digests->len; i++) {
        const Digest *digest = &g_array_index(digests, Digest, i);
        if (!blob_is_whole(check, digest))
            return node->object ? "its notes are damaged or missing"
                                : "part of its content is damaged or missing";
        if (!sql_run(&check->store->sql, "SELECT 1 FROM reference WHERE version = ? AND digest = ?",
                     "is", version, (Span){digest->bytes, sizeof *digest}))
            return "its reference to a blob is missing";
    }
    return NULL;
}

static bool tallies_fit(const Object *object)
{
    FOR_EACH (const Build, build, object->builds) {
        g_autoptr(Tally) sum = tally_new(build->layout);
        FOR_EACH (const StoredTally, stored, build->tallies)
            if (!tally_add_packed(sum, (Span){stored->packed, stored->size}, 1))
                return false;
    }
    return true;
}

static const char *flaw_in(Check *check, const NodeRow *row)
{
    g_autoptr(GBytes) record = store_read_record(check->store, row);
    if (!record || row->kind >= NODE_KINDS)
        return "its record is damaged or missing";
    Node *node = node_new(row->id, (NodeKind)row->kind, row->name);
    node_decode(node, span_of_bytes(record), check->label_count);
    const char *flaw = flaw_in_blobs(check, node, row->version);
    if (node->damaged || (node->object && !tallies_fit(node->object)))
        flaw = "its record is damaged or missing";
    node_free(node);
    return flaw;
}

static bool check_versions(Check *check)
{
    g_auto(Query) query =
        sql_query(&check->store->sql, "SELECT " NODE_ROW_COLUMNS ", born, died FROM node", "");
    while (query_next(&query)) {
        const NodeRow row = node_row_of(&query);
        Version *version = g_new(Version, 1);
        *version = (Version){.id = row.id,
                             .parent = row.parent,
                             .born = query_number(&query, NODE_ROW_WIDTH),
                             .died = query_number(&query, NODE_ROW_WIDTH + 1),
                             .is_directory = row.kind == NODE_DIRECTORY,
                             .name = g_string_chunk_insert_const(check->texts, row.name),
                             .flaw = flaw_in(check, &row),
                             .other = g_hash_table_lookup(check->by_id, &row.id)};
        g_ptr_array_add(check->versions, version);
        g_hash_table_insert(check->by_id, &version->id, version);
        check->verdict->records++;
    }
    return was_readable(check);
}

static bool is_in(const Version *version, uint64_t generation)
{
    return version->born <= generation && generation < version->died;
}

static const Version *find(const Check *check, NodeId id, uint64_t generation)
{
    const Version *version = g_hash_table_lookup(check->by_id, &id);
    while (version && !is_in(version, generation))
        version = version->other;
    return version;
}

static char *path_of(const Check *check, const Version *version, uint64_t generation)
{
    GString *path = g_string_new(version->id == ROOT_ID ? "." : version->name);
    // The bound ends a cycle.
    while (version && version->parent > ROOT_ID && path->len < PATH_MAX) {
        version = find(check, version->parent, generation);
        g_string_prepend(g_string_prepend_c(path, '/'), version ? version->name : "?");
    }
    return g_string_free(path, FALSE);
}

static const char *flaw_in_place(const Check *check, const Version *version, uint64_t generation)
{
    if (find(check, version->id, generation) != version)
        return "it has two records";
    if (version->parent <= ROOT_ID)
        return NULL;
    const Version *parent = find(check, version->parent, generation);
    return parent && parent->is_directory ? NULL : "its directory is missing";
}

static void check_view(Check *check, GHashTable *reported, uint64_t generation, const char *name)
{
    g_autoptr(Settings) settings = NULL;
    if (store_load_settings(check->store, generation, &settings) < 0)
        g_ptr_array_add(add_damage(check, DAMAGE_SETTINGS, "the settings are damaged")->views,
                        g_strdup(name));
    FOR_EACH (Version, version, check->versions) {
        if (!is_in(version, generation))
            continue;
        const char *flaw =
            version->flaw ? version->flaw : flaw_in_place(check, version, generation);
        if (!flaw)
            continue;
        Damage *damage = g_hash_table_lookup(reported, version);
        if (!damage) {
            damage = add_damage(check, DAMAGE_FILE, "%s", flaw);
            damage->path = path_of(check, version, generation);
            g_hash_table_insert(reported, version, damage);
        }
        g_ptr_array_add(damage->views, g_strdup(name));
    }
}

static void check_views(Check *check)
{
    g_autoptr(Labels) labels = labels_new();
    g_autoptr(GPtrArray) snapshots = NULL;
    if (store_load_labels(check->store, labels) < 0) {
        add_damage(check, DAMAGE_LABELS, "the labels are damaged");
        return;
    }
    check->label_count = labels_count(labels);
    if (store_load_snapshots(check->store, &snapshots) < 0) {
        add_damage(check, DAMAGE_SNAPSHOT_LIST, "the list of snapshots is damaged");
        return;
    }
    check->verdict->snapshots = snapshots->len;
    if (!check_versions(check))
        return;
    g_autoptr(GHashTable) reported = g_hash_table_new(NULL, NULL);
    check_view(check, reported, LIVE_GENERATION, "");
    FOR_EACH (const Snapshot, snapshot, snapshots)
        check_view(check, reported, snapshot->generation, snapshot->name);
}

static void check_database(const Check *check)
{
    g_auto(Query) query = sql_query(&check->store->sql, "PRAGMA integrity_check(10)", "");
    while (query_next(&query))
        if (g_strcmp0(query_text(&query, 0), "ok") != 0)
            add_damage(check, DAMAGE_DATABASE, "the database is damaged: %s",
                       query_text(&query, 0));
    const uint64_t lost =
        sql_run(&check->store->sql,
                "SELECT count(*) FROM record WHERE version NOT IN (SELECT version FROM node)", "");
    if (lost)
        add_damage(check, DAMAGE_DATABASE, "%" PRIu64 " record%s lost the entry that named them",
                   lost, plural(lost));
    was_readable(check);
}

static void check_journal(const Check *check)
{
    const Home *home = check->store->home;
    g_autoptr(GHashTable) facts = facts_new();
    StoreProgress progress;
    if (store_load_facts(check->store, facts) < 0 || progress_load(&progress, facts) < 0) {
        add_damage(check, DAMAGE_DATABASE, "the record of the last checkpoint is damaged");
        return;
    }
    if (home->lock < 0) // A running engine has it all in memory, and is changing the files.
        return;
    uint64_t lost = 0;
    const int status =
        journal_inspect(home->store, progress.frame, &check->verdict->journal_entries, &lost);
    if (status < 0)
        add_damage(check, DAMAGE_JOURNAL, "the journal cannot be read: %s", strerror(-status));
    if (lost)
        add_damage(check, DAMAGE_JOURNAL, JOURNAL_LOST_FRAME, lost);
}

int verify_store(Home *home, Verdict *verdict)
{
    *verdict = (Verdict){.damage = g_ptr_array_new_with_free_func(damage_free)};
    home_keep_at_rest(home);
    g_autoptr(Store) store = NULL;
    TRY(store_open(home, STORE_INSPECT, &store));
    TRY(store_hold(store));
    g_autoptr(GStringChunk) texts = g_string_chunk_new(MIB);
    g_autoptr(GPtrArray) versions = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GHashTable) blobs = g_hash_table_new_full(digest_hash, digest_equal, g_free, NULL);
    Check check = {store, verdict, 0, texts, versions, by_id, blobs};
    check_views(&check);
    check_database(&check);
    check_journal(&check);
    return 0;
}

void verdict_clear(Verdict *verdict)
{
    g_clear_pointer(&verdict->damage, g_ptr_array_unref);
}
