#include "fs/run/sessions.h"

#include "fs/base/log.h"
#include "fs/mirror/mirror.h"
#include "fs/run/spool.h"

// A `run` that is killed never ends its session.
enum { SESSIONS_MAX = 1024, MESSAGES_MAX = 20 };

typedef struct {
    uint64_t id, parent;
    uint64_t runs, rejected, direct;
    GHashTable *objects; // of NodeId
    GPtrArray *messages;
} Session;

static void session_free(void *data)
{
    Session *session = data;
    g_hash_table_unref(session->objects);
    g_ptr_array_unref(session->messages);
    g_free(session);
}

GQueue *sessions_new(void)
{
    return g_queue_new();
}

void sessions_free(GQueue *sessions)
{
    g_queue_free_full(sessions, session_free);
}

static void count(Session *session, const Writer *writer, const Node *node)
{
    session->runs += writer->starts_run;
    session->rejected += !node;
    session->direct += node && !writer->session;
    if (node && !g_hash_table_contains(session->objects, &node->id))
        g_hash_table_add(session->objects, g_memdup2(&node->id, sizeof node->id));
}

void sessions_count(Engine *engine, const Writer *writer, const Node *node)
{
    // The newest comes first, so a nested session comes before the one around it.
    uint64_t wanted = writer->session;
    for (const GList *link = engine->sessions->head; link; link = link->next) {
        Session *session = link->data;
        if (writer->session && session->id != wanted)
            continue;
        count(session, writer, node);
        wanted = session->parent;
    }
}

static uint64_t id_at(const json_t *request, const char *key)
{
    const char *text = json_text_at(request, key);
    return text ? g_ascii_strtoull(text, NULL, 16) : 0;
}

static bool is_mounted(const Engine *engine)
{
    return engine->spool && spool_is_mounted(engine->spool);
}

static int write_out(Engine *engine)
{
    if (is_mounted(engine))
        return 0;
    const int status = mirror_sync(engine, MIRROR_COUNTS);
    if (engine->spool)
        spool_written_out(engine->spool);
    return status;
}

int answer_run_begin(Engine *engine, const Writer *writer, const json_t *request, json_t *result)
{
    (void)writer;
    if (!engine->spool)
        return fail(EAGAIN, "the engine of %s is ending; try again", engine->home->path);
    Session *session = g_new(Session, 1);
    *session =
        (Session){.id = id_at(request, "session"),
                  .parent = id_at(request, "parent"),
                  .objects = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
                  .messages = g_ptr_array_new_with_free_func(g_free)};
    g_queue_push_head(engine->sessions, session);
    if (engine->sessions->length > SESSIONS_MAX)
        session_free(g_queue_pop_tail(engine->sessions));
    json_object_set_new(result, "mounted", json_boolean(is_mounted(engine)));
    return 0;
}

static void describe(Engine *engine, const Session *session, json_t *result)
{
    uint64_t without_notes = 0;
    FOR_EACH_VALUE (const NodeId, id, session->objects) {
        const Node *node = tree_node(engine_tree(engine), *id);
        without_notes += node && node->object && view_lacks_notes(engine->state.live, node);
    }
    json_object_set_new(result, "runs", json_count(session->runs));
    json_object_set_new(result, "objects", json_count(g_hash_table_size(session->objects)));
    json_object_set_new(result, "rejected", json_count(session->rejected));
    json_object_set_new(result, "without_notes", json_count(without_notes));
    json_object_set_new(result, "direct", json_count(session->direct));
    FOR_EACH (const char, message, session->messages)
        say("%s", message);
}

int answer_run_end(Engine *engine, const Writer *writer, const json_t *request, json_t *result)
{
    (void)writer;
    if (engine->spool)
        spool_drain_fully(engine->spool);
    const int status = write_out(engine);
    json_object_set_new(result, "mounted", json_boolean(is_mounted(engine)));
    for (GList *link = engine->sessions->head; link; link = link->next) {
        if (((const Session *)link->data)->id == id_at(request, "session")) {
            describe(engine, link->data, result);
            session_free(link->data);
            g_queue_delete_link(engine->sessions, link);
            break;
        }
    }
    return status;
}

// A directory's own `changed` moves when it is made or gets an entry, not with every dump below it.
static bool listing_is_behind(Engine *engine, const char *path)
{
    const Node *directory =
        *path ? tree_find(engine_tree(engine), path) : engine_tree(engine)->root;
    if (directory && directory->children)
        FOR_EACH_VALUE (const Node, child, directory->children)
            if (child->changed > mirror_written_at(engine))
                return true;
    return false;
}

int answer_catch_up(Engine *engine, const Writer *writer, const json_t *request, json_t *result)
{
    (void)writer, (void)result;
    g_autofree char *listing = json_exact_at(request, "listing");
    if (listing && !listing_is_behind(engine, listing))
        return 0;
    g_autoptr(GPtrArray) said = g_ptr_array_new_with_free_func(g_free);
    GPtrArray *outer = log_capture(said);
    write_out(engine);
    log_capture(outer);
    for (const GList *link = engine->sessions->head; link; link = link->next) {
        GPtrArray *messages = ((Session *)link->data)->messages;
        for (guint i = 0; i < said->len && messages->len < MESSAGES_MAX; i++)
            g_ptr_array_add(messages, g_strdup(said->pdata[i]));
    }
    return 0;
}

int answer_drain(Engine *engine, const Writer *writer, const json_t *request, json_t *result)
{
    (void)engine, (void)writer, (void)request, (void)result;
    return 0;
}
