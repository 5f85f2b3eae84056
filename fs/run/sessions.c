#include "fs/run/sessions.h"

enum { MESSAGES_MAX = 20 };

typedef struct {
    uint64_t id, parent;
    bool has_command;
    uint64_t runs, rejected;
    uint64_t profiles_read, profiles_missed; // by compilers
    GHashTable *objects, *direct, *left_out; // of paths
    uint32_t unknown_version;                // of the last file left out
    GPtrArray *messages;
    Processes *processes;
} Session;

struct Sessions {
    GPtrArray *all;
    Session *unknown; // stands for those that began under an earlier engine
};

static Session *session_new(uint64_t id, uint64_t parent)
{
    Session *session = g_new(Session, 1);
    *session = (Session){.id = id,
                         .parent = parent,
                         .has_command = true,
                         .objects = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                         .direct = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                         .left_out = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                         .messages = g_ptr_array_new_with_free_func(g_free),
                         .processes = processes_new()};
    return session;
}

static void session_free(void *data)
{
    Session *session = data;
    g_hash_table_unref(session->objects);
    g_hash_table_unref(session->direct);
    g_hash_table_unref(session->left_out);
    g_ptr_array_unref(session->messages);
    processes_free(session->processes);
    g_free(session);
}

Sessions *sessions_new(void)
{
    Sessions *sessions = g_new(Sessions, 1);
    *sessions = (Sessions){g_ptr_array_new_with_free_func(session_free), session_new(0, 0)};
    return sessions;
}

void sessions_free(Sessions *sessions)
{
    g_ptr_array_unref(sessions->all);
    session_free(sessions->unknown);
    g_free(sessions);
}

static Session *find(const Sessions *sessions, uint64_t id)
{
    FOR_EACH (Session, session, sessions->all)
        if (session->id == id)
            return session;
    return NULL;
}

void sessions_add(Sessions *sessions, uint64_t id, uint64_t parent)
{
    // Only an older session can be a parent, so there is no circle.
    g_ptr_array_add(sessions->all, session_new(id, find(sessions, parent) ? parent : 0));
}

void sessions_remove(Sessions *sessions, uint64_t id)
{
    g_ptr_array_remove(sessions->all, find(sessions, id));
    FOR_EACH (Session, session, sessions->all)
        session->parent = session->parent == id ? 0 : session->parent;
}

bool sessions_exist(const Sessions *sessions)
{
    return sessions->all->len > 0;
}

bool sessions_have_commands_besides(const Sessions *sessions, uint64_t id)
{
    FOR_EACH (const Session, session, sessions->all)
        if (session->has_command && session->id != id)
            return true;
    return false;
}

bool sessions_have_commands(const Sessions *sessions)
{
    return sessions_have_commands_besides(sessions, 0);
}

static Processes *processes_of(const Sessions *sessions, const Handover *handover)
{
    const Session *session = find(sessions, handover->record.session);
    return (session ? session : sessions->unknown)->processes;
}

Writer sessions_writer(Sessions *sessions, const Handover *dump)
{
    return processes_writer(processes_of(sessions, dump), dump);
}

void sessions_note(Sessions *sessions, const Handover *handover, bool is_hidden)
{
    const bool starts_run = processes_note(processes_of(sessions, handover), handover, is_hidden);
    for (Session *at = find(sessions, handover->record.session); at && starts_run;
         at = find(sessions, at->parent))
        at->runs++;
}

GArray *sessions_live_processes(const Sessions *sessions)
{
    GArray *live = g_array_new(FALSE, FALSE, sizeof(LiveProcess));
    FOR_EACH (const Session, session, sessions->all)
        processes_list_live(session->processes, live);
    processes_list_live(sessions->unknown->processes, live);
    live_processes_locate(live);
    return live;
}

static void add_path(GHashTable *paths, const char *path)
{
    if (path && !g_hash_table_contains(paths, path))
        g_hash_table_add(paths, g_strdup(path));
}

static void count(Session *session, const Writer *writer, const char *path)
{
    session->runs += writer->starts_run;
    session->rejected += !path;
    add_path(session->objects, path);
    add_path(session->direct, writer->session ? NULL : path);
}

void sessions_count(Sessions *sessions, const Writer *writer, const char *path)
{
    if (!writer->session) {
        FOR_EACH (Session, session, sessions->all)
            count(session, writer, path);
        return;
    }
    for (Session *at = find(sessions, writer->session); at; at = find(sessions, at->parent))
        count(at, writer, path);
}

void sessions_count_use(Sessions *sessions, uint64_t session, bool found)
{
    for (Session *at = find(sessions, session); at; at = find(sessions, at->parent))
        ++*(found ? &at->profiles_read : &at->profiles_missed);
}

bool sessions_note_left_out(Sessions *sessions, const char *path, uint32_t version)
{
    FOR_EACH (Session, session, sessions->all) {
        add_path(session->left_out, path);
        session->unknown_version = version;
    }
    return sessions_have_commands(sessions);
}

void sessions_tell(Sessions *sessions, const GPtrArray *messages)
{
    FOR_EACH (Session, session, sessions->all)
        FOR_EACH (const char, message, messages)
            if (session->messages->len < MESSAGES_MAX &&
                !g_ptr_array_find_with_equal_func(session->messages, message, g_str_equal, NULL))
                g_ptr_array_add(session->messages, g_strdup(message));
}

static uint64_t count_without_notes(Engine *engine, const Session *session)
{
    uint64_t without_notes = 0;
    FOR_EACH_VALUE (const char, path, session->objects) {
        const Node *node = tree_find(engine_tree(engine), path);
        without_notes += node && node->object && view_lacks_notes(engine_state(engine)->live, node);
    }
    return without_notes;
}

void sessions_end_command(Sessions *sessions, Engine *engine, CommandEnd end, json_t *result)
{
    Session *session = find(sessions, end.session);
    if (!session)
        return;
    session->has_command = false;
    processes_note_death(session->processes, end.pid, end.signal);
    processes_report(session->processes, engine, end.left_orphans, result);
    json_t *messages = json_array();
    FOR_EACH (const char, message, session->messages)
        json_array_append_new(messages, json_text(message));
    json_object_set_new(result, "left_out", json_count(g_hash_table_size(session->left_out)));
    json_object_set_new(result, "profiles_read", json_count(session->profiles_read));
    json_object_set_new(result, "profiles_missed", json_count(session->profiles_missed));
    json_object_set_new(result, "unknown_version", json_count(session->unknown_version));
    json_object_update_new(
        result, json_pack("{so so so so so so}", "runs", json_count(session->runs), "objects",
                          json_count(g_hash_table_size(session->objects)), "rejected",
                          json_count(session->rejected), "without_notes",
                          json_count(engine ? count_without_notes(engine, session) : 0), "direct",
                          json_count(g_hash_table_size(session->direct)), "messages", messages));
}
