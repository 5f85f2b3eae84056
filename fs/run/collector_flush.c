// Taking the counts of processes that are still running.
#include "fs/run/collector_private.h"

#include "fs/base/log.h"
#include "fs/run/takers.h"

void collector_prepare_kill(Collector *collector, const LibraryRequest *request)
{
    GArray *processes = sessions_live_processes(collector->sessions);
    for (guint i = processes->len; i-- > 0;)
        if (!live_process_is_target(&g_array_index(processes, LiveProcess, i), request->sender,
                                    request->target))
            g_array_remove_index_fast(processes, i);
    takers_start_for_kill(collector->spool, request->ticket, processes);
}

static const char *const causes[TAKER_RESULTS] = {
    [TAKER_FAILED] = "could not hand them over",
    [TAKER_FORBIDDEN] = "cannot be traced: it is under a debugger, or it has changed its user and "
                        "the engine lacks CAP_SYS_PTRACE",
    [TAKER_BUSY] = "has a thread that makes no system call, so its counts would not be exact; "
                   "unfinished=all takes them anyway",
    [TAKER_NOT_READABLE] = "has counters that only its own runtime can reach, as with clang's "
                           "--coverage and GCC before 9, where it can call gcdafs_flush or "
                           "__gcov_dump itself, or in a profile that is left to that runtime",
};

int collector_flush(Collector *collector, const Request *request)
{
    Engine *engine = request->engine;
    g_autofree char *label = json_exact_at(request->arguments, "label");
    if (!collector || !collector->spool)
        return fail(ESRCH, "no 'gcdafs run' is going on in %s, so there is nothing to flush",
                    engine_home(engine)->path);
    if (label && strlen(label) > LABEL_SIZE_MAX)
        return fail(EINVAL, "the label is past the limit of %u bytes", LABEL_SIZE_MAX);
    TRY(collector_drain_fully(collector));
    g_autoptr(GArray) processes = sessions_live_processes(collector->sessions);
    const TakerMode mode = collector_last_ending(collector) == ENDING_INTERRUPTED
                               ? TAKER_FLUSH_EVEN_IF_BUSY
                               : TAKER_FLUSH;
    engine_step_out(engine);
    if (processes->len)
        takers_run(mode, label, processes);
    engine_step_in(engine);

    uint64_t flushed = 0;
    json_t *missed = json_array();
    for (guint i = 0; i < processes->len; i++) {
        const LiveProcess *process = &g_array_index(processes, LiveProcess, i);
        flushed += process->result == TAKER_TAKEN;
        if (causes[process->result])
            json_array_append_new(missed, json_pack("{si so ss}", "pid", process->here.pid,
                                                    "command", json_text(process->command), "cause",
                                                    causes[process->result]));
    }
    json_object_set_new(request->result, "flushed", json_count(flushed));
    json_object_set_new(request->result, "missed", missed);
    return collector_drain_fully(collector);
}
