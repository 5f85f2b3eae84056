#include "fs/mount/callers.h"

#include "fs/base/log.h"
#include "fs/engine/module_watch.h"
#include "fs/engine/rerun.h"
#include "fs/mount/mount_private.h"
#include "fs/run/spool_format.h"

enum { PROCESSES_MAX = 384 };

GHashTable *callers_new(void)
{
    return g_hash_table_new_full(g_int_hash, g_int_equal, NULL, (GDestroyNotify)process_unref);
}

// Reading a process's environment or maps can wait for a page fault in a mapped file of this mount,
// which needs a request of its own. That cannot happen while no file is open that could be mapped,
// and none can be opened while the lock is held.
static bool looking_may_block(const Mount *mount)
{
    return mount->restarted || handles_any_mappable(mount->handles);
}

// A program that cannot load the library still has the library's variable.
static uint64_t session_of(pid_t pid)
{
    g_autofree char *value = NULL;
    environment_read(pid, SPOOL_VARIABLE "=", &value);
    const char *colon = value ? strchr(value, ':') : NULL;
    return colon ? g_ascii_strtoull(colon + 1, NULL, 16) : 0;
}

Process *caller_process(Mount *mount, const Caller *caller)
{
    Process *found = g_hash_table_lookup(mount->callers, &caller->pid);
    g_autoptr(Process) known =
        found && found->writer.uid == caller->uid ? process_ref(found) : NULL;
    if (known && process_is_current(known))
        return g_steal_pointer(&known);

    const bool may_block = looking_may_block(mount);
    const bool needs_session = rerun_is_going(mount->engine);
    if (may_block)
        engine_step_out(mount->engine);
    Process *process = process_look(caller->pid, caller->uid, caller->gid, known);
    process->writer.started_in = needs_session ? session_of(caller->pid) : 0;
    if (may_block)
        engine_step_in(mount->engine);
    if (process->needs_closer_look) {
        engine_step_out(mount->engine);
        process_look_closer(process);
        engine_step_in(mount->engine);
    }

    if (g_hash_table_size(mount->callers) >= PROCESSES_MAX)
        g_hash_table_remove_all(mount->callers);
    g_hash_table_replace(mount->callers, &process->writer.pid, process_ref(process));
    return process;
}

void caller_find_linked(Mount *mount, Process *process)
{
    const Writer writer = process->writer;
    engine_step_out_briefly(mount->engine);
    const int64_t linked = process_linked(engine_home(mount->engine), &writer);
    engine_step_in(mount->engine);
    process->writer.linked = linked;
}

void caller_find_binaries(Mount *mount, Process *process)
{
    if (!process->writer.program)
        process->writer.program = process_link(process->writer.pid, "exe");
    const Writer writer = process->writer;
    process->writer.linked = module_watch_look(mount->engine, &writer);
}

void caller_note_unknown_label(Mount *mount, Process *process)
{
    mount->unknown_labels++;
    if (process->logged.unknown_label || engine_reserve(mount->engine, 0) < 0)
        return;
    process->logged.unknown_label = true;
    Writer writer = process->writer;
    writer.label = "(unknown)";
    engine_log(mount->engine, EVENT_RUN, &writer, NULL, 0);
    say("the label of %s (pid %d, user %u) is unknown, so it counts as 'default': %s",
        writer.command ? writer.command : "?", writer.pid, writer.uid,
        process->environment == ENVIRONMENT_OVERWRITTEN
            ? "it has overwritten its environment, and no whole copy was found"
            : "the daemon may not read its environment");
}
