// What `gcdafs run` itself asks of the collector.
#include "fs/run/collector_private.h"

#include "fs/base/log.h"
#include "fs/control/control.h"
#include "fs/engine/edit.h"
#include "fs/engine/notes/notes_scan.h"
#include "fs/engine/rerun.h"
#include "fs/mirror/mirror.h"
#include "fs/run/stand_ins.h"

// The `run` that started a host may have been killed since.
#define FIRST_SESSION_PATIENCE (10 * NS_PER_SECOND)

typedef struct {
    Collector *collector;
    uint64_t session;
} Lease;

static uint64_t id_at(const json_t *request, const char *key)
{
    const char *text = json_text_at(request, key);
    return text ? g_ascii_strtoull(text, NULL, 16) : 0;
}

void collector_await_end(Collector *collector)
{
    const struct timespec limit = timespec_of(now() + FIRST_SESSION_PATIENCE);
    pthread_mutex_lock(&collector->end_lock);
    while (!collector->is_ending) {
        if (collector->has_had_session)
            pthread_cond_wait(&collector->end_changed, &collector->end_lock);
        else if (pthread_cond_timedwait(&collector->end_changed, &collector->end_lock, &limit))
            collector->is_ending |= !collector->has_had_session;
    }
    pthread_mutex_unlock(&collector->end_lock);
}

static bool count_beginning(Collector *collector)
{
    pthread_mutex_lock(&collector->end_lock);
    const bool admitted = !collector->is_ending;
    collector->session_count += admitted;
    collector->has_had_session = true;
    pthread_mutex_unlock(&collector->end_lock);
    return admitted;
}

// Returns whether the host now ends.
static bool count_end(Collector *collector)
{
    pthread_mutex_lock(&collector->end_lock);
    const bool ends = --collector->session_count == 0 && !collector->mounted;
    collector->is_ending = ends;
    pthread_cond_broadcast(&collector->end_changed);
    pthread_mutex_unlock(&collector->end_lock);
    return ends;
}

// No session begins between these two, or its own stand-ins would be removed. The second waits.
static StandInSweep *begin_sweep(Collector *collector)
{
    collector->removing_stand_ins++;
    return stand_ins_begin_removing(collector->engine);
}

static void finish_sweep(Collector *collector, StandInSweep *sweep)
{
    stand_ins_finish_removing(collector->engine, sweep);
    collector->removing_stand_ins--;
    engine_wake_waiters(collector->engine);
}

static bool end_session(void *context, bool stopping)
{
    g_autofree Lease *lease = context;
    Collector *collector = lease->collector;
    Engine *engine = collector_hold(collector);
    collector_enter(collector);
    if (engine)
        collector_drain_fully(collector);
    // The mount of a `run` that is still going is ending: that `run` comes for the rest.
    if (!stopping)
        sessions_remove(collector->sessions, lease->session);
    if (engine && !stopping)
        rerun_end(engine, lease->session);
    if (engine && !sessions_have_commands(collector->sessions))
        finish_sweep(collector, begin_sweep(collector));
    collector->awaits_session = false;
    collector_leave(collector);
    collector_release(collector);
    return count_end(collector); // so that the last `run` can wait for the host's end
}

static int reset_below(Engine *engine, const Writer *writer, const char *directory)
{
    Node *top = tree_find(engine_tree(engine), directory);
    g_autoptr(GPtrArray) nodes = top ? tree_walk(top) : g_ptr_array_new();
    TRY(engine_reserve(engine, 0));
    FOR_EACH (Node, node, nodes) {
        if (node->object) {
            edit_drop_counts(engine, writer, node, EVENT_RESET, 0);
            edit_remove_if_empty(engine, node);
        }
    }
    return 0;
}

int collector_begin_session(Collector *collector, const Request *request)
{
    Engine *engine = request->engine;
    const Lease lease = {collector, id_at(request->arguments, "session")};
    if (!collector || !control_is_serving() || !count_beginning(collector))
        return fail(EAGAIN, "the engine of %s is ending", engine_home(engine)->path);
    while (collector->removing_stand_ins)
        engine_await(engine);
    sessions_add(collector->sessions, lease.session, id_at(request->arguments, "parent"));
    control_at_hangup(end_session, g_memdup2(&lease, sizeof lease));
    if (!collector->spool || collector->stuck)
        TRY(collector_open_spool(collector));
    json_object_set_new(request->result, "mounted", json_boolean(collector->mounted));
    json_object_set_new(request->result, "spool", json_exact(collector->spool->name));
    TRY(rerun_begin(engine, lease.session, id_at(request->arguments, "parent"),
                    json_flag_at(request->arguments, "replace")));
    json_object_set_new(request->result, "replaces", json_true());
    g_autofree char *below = json_exact_at(request->arguments, "below");
    if (!json_flag_at(request->arguments, "fresh"))
        return 0;
    return below ? reset_below(engine, request->writer, below)
                 : edit_reset_all(engine, request->writer, NULL, &(uint64_t){0});
}

static CommandEnd end_in(const json_t *request)
{
    return (CommandEnd){id_at(request, "session"), (pid_t)json_count_at(request, "command"),
                        (int)json_count_at(request, "signal"), json_flag_at(request, "orphans")};
}

int collector_end_command(Collector *collector, Mirror *mirror, const Request *request)
{
    Engine *engine = request->engine;
    const bool mounted = collector && collector->mounted;
    const int drained = collector ? collector_drain_fully(collector) : 0;
    if (drained < 0)
        say("cannot take in all the dumps: %s; the next command that has room does",
            strerror(-drained));
    const CommandEnd end = end_in(request->arguments);
    StandInSweep *sweep =
        collector && !sessions_have_commands_besides(collector->sessions, end.session)
            ? begin_sweep(collector)
            : NULL;
    if (mounted && notes_scan_is_due(engine)) // The next edit may come at once.
        notes_scan(engine);
    const int written = mounted ? 0 : mirror_sync(mirror, MIRROR_COUNTS);
    json_object_set_new(request->result, "mounted", json_boolean(mounted));
    if (collector) {
        collector_follow_directory(collector);
        sessions_end_command(collector->sessions, engine, end, request->result);
    }
    if (!collector)
        stand_ins_remove_all(engine);
    else if (sweep || !sessions_have_commands(collector->sessions))
        finish_sweep(collector, sweep ? sweep : begin_sweep(collector));
    TRY(drained < 0 ? drained : written);
    // A host that ends saves in any case. For one that stays, one checkpoint serves for these
    // counts and for the next write-out.
    const bool host_stays =
        collector && !mounted && (sessions_have_commands(collector->sessions) || end.left_orphans);
    return host_stays ? mirror_begin_writing(mirror) : 0;
}

json_t *collector_answer_without_store(Collector *collector, const json_t *request)
{
    json_t *result = json_object();
    const bool is_end = g_strcmp0(json_text_at(request, "verb"), "run-end") == 0;
    collector_enter(collector);
    if (is_end)
        sessions_end_command(collector->sessions, NULL, end_in(request), result);
    const bool failed = !is_end || collector->has_given_up;
    collector_leave(collector);
    return json_pack("{si s[] so}", "error", failed ? ENOENT : 0, "messages", "result", result);
}
