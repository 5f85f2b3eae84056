#include "fs/engine/snapshots.h"

#include "fs/base/log.h"
#include "fs/engine/engine_private.h"
#include "fs/engine/notes/notes_move.h"
#include "fs/engine/notes/notes_scan.h"
#include "fs/engine/saver.h"

#include <limits.h>
#include <time.h>

// `lcov -z` and `rm -r` remove files one by one. Closer together than this, they are one reset.
#define ONE_DESTRUCTION (2 * NS_PER_SECOND)

static char *name_by_time(const State *state, const char *prefix)
{
    const time_t seconds = now() / NS_PER_SECOND;
    struct tm local;
    char stamp[sizeof "20310517-093012"] = "";
    if (localtime_r(&seconds, &local))
        strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", &local);
    g_autofree char *plain = g_strconcat(prefix, stamp, NULL);
    uint64_t taken = 0;
    FOR_EACH (const Snapshot, snapshot, state->snapshots) {
        const char *name = snapshot->name;
        if (g_str_has_prefix(name, plain))
            taken = MAX(taken, name[strlen(plain)] == '.'
                                   ? g_ascii_strtoull(name + strlen(plain) + 1, NULL, 10)
                                   : 1);
    }
    return taken ? g_strdup_printf("%s.%" G_GUINT64_FORMAT, plain, taken + 1)
                 : g_steal_pointer(&plain);
}

static int cut(Engine *engine, const Writer *writer, const char *name, const char *reason,
               uint64_t flags)
{
    TRY(engine_try(engine, (Change){.op = OP_SNAPSHOT,
                                    .flags = flags,
                                    .name = name,
                                    .detail = reason,
                                    .pid = (uint64_t)writer->pid,
                                    .command = writer->command}));
    return engine_flush(engine);
}

static int check_name(const Engine *engine, const char *name, bool may_exist)
{
    if (!node_name_is_valid(name) || *name == '.' || strlen(name) > NAME_MAX)
        return fail(EINVAL,
                    "'%s' cannot name a snapshot: a name has 1 to %d bytes, no slash, and no "
                    "dot at the start",
                    name, NAME_MAX);
    if (g_str_equal(name, LATEST_NAME))
        return fail(EEXIST,
                    "'" LATEST_NAME "' always stands for the newest snapshot; choose another name");
    if (!may_exist && state_snapshot_named(&engine->state, name))
        return fail(EEXIST,
                    "there is a snapshot '%s' already; 'gcdafs snapshot --force' replaces it",
                    name);
    return 0;
}

static int take(Engine *engine, const Writer *writer, const char *name, bool replaces, char **taken)
{
    notes_scan(engine);
    g_autofree char *chosen = name ? g_strdup(name) : name_by_time(&engine->state, "");
    TRY(check_name(engine, chosen, replaces));
    TRY(engine_reserve(engine, 0));
    // Both changes are one frame, so after a crash the name has the old counts or the new.
    const Snapshot *replaced = state_snapshot_named(&engine->state, chosen);
    if (replaces && replaced)
        TRY(snapshot_delete(engine, replaced));
    TRY(cut(engine, writer, chosen, "requested", 0));
    TRY(engine_save(engine));
    *taken = g_steal_pointer(&chosen);
    return 0;
}

int snapshot_take(Engine *engine, const Writer *writer, const char *name, char **taken)
{
    return take(engine, writer, name, false, taken);
}

int snapshot_replace(Engine *engine, const Writer *writer, const char *name, char **taken)
{
    return take(engine, writer, name, true, taken);
}

void snapshot_automatic(Engine *engine, const char *reason)
{
    if (state_is_held(&engine->state, engine->state.progress.last_change))
        return;
    g_autofree char *name = name_by_time(&engine->state, "auto-");
    cut(engine, &engine->self, name, reason, AUTOMATIC);
}

void snapshot_before_destroying(Engine *engine, const Node *node, EventKind cause)
{
    const State *state = &engine->state;
    const bool continues = node && now() - engine->last_destruction < ONE_DESTRUCTION &&
                           state_is_held(state, node->changed);
    engine->last_destruction = node ? now() : 0;
    if (continues)
        return;
    g_autofree char *reason = snapshot_reason_before(cause);
    snapshot_automatic(engine, reason);
    const Snapshot *newest = state_newest_snapshot(state);
    engine_set_fact_number(engine, FACT_UNDO, newest ? newest->generation : 0);
}

const Snapshot *snapshot_find(const GPtrArray *snapshots, const char *name)
{
    const bool latest = g_str_equal(name, LATEST_NAME);
    for (guint i = snapshots->len; i-- > 0;) {
        const Snapshot *snapshot = snapshots->pdata[i];
        if (latest ? !snapshot->automatic : g_str_equal(snapshot->name, name))
            return snapshot;
    }
    return NULL;
}

const Snapshot *snapshot_require(const GPtrArray *snapshots, const char *name, const Home *home)
{
    const Snapshot *snapshot = snapshot_find(snapshots, name);
    if (!snapshot)
        say("there is no snapshot '%s'; 'gcdafs snapshots %s' lists them", name,
            shell_word(home->path).text);
    return snapshot;
}

int snapshot_delete(Engine *engine, const Snapshot *snapshot)
{
    // No room is reserved, since this is how users make room.
    return engine_try(engine, (Change){.op = OP_DROP_SNAPSHOT, .generation = snapshot->generation});
}

static const Snapshot *restore_target(const Engine *engine, const char *name)
{
    const State *state = &engine->state;
    if (name)
        return snapshot_require(state->snapshots, name, engine->home);
    const uint64_t generation = state_fact_number(state, FACT_UNDO);
    const Snapshot *snapshot = state_snapshot_at(state, generation);
    if (!snapshot)
        say("nothing to undo: %s", generation ? "the snapshot from before has been deleted"
                                              : "there was no reset, replacement or restore");
    return snapshot;
}

int snapshot_restore(Engine *engine, const Writer *writer, const char *name, char **restored)
{
    const Snapshot *target = restore_target(engine, name);
    if (!target)
        return -ENOENT;
    const uint64_t generation = target->generation;
    g_autofree char *target_name = g_strdup(target->name);
    TRY(saver_wait(engine->saver, generation));
    if (!state_snapshot_at(&engine->state, generation))
        return fail(ENOENT, "the snapshot '%s' was deleted meanwhile", target_name);

    TRY(engine_reserve(engine, 0));
    snapshot_before_destroying(engine, NULL, EVENT_RESTORE);
    TRY(engine_try(engine, (Change){.op = OP_RESTORE, .generation = generation}));
    engine_log(engine, EVENT_RESTORE, writer, target_name, 0);
    notes_follow_restore(engine, generation);
    TRY(engine_save(engine));
    *restored = g_steal_pointer(&target_name);
    return 0;
}
