#include "fs/run/processes.h"

#include "fs/engine/intake.h"

#include <signal.h>

enum { UNWATCHED_MAX = 10000 };

typedef struct {
    uint64_t run; // first, as it is the key
    uint64_t session;
    pid_t pid;
    bool started, ended, dumped_itself;
    ProcessEnd end;
    bool has_counts, has_dumped;        // A flush is no dump.
    bool was_captured, has_left_counts; // as it ended
    Ending hidden;                      // that of counts which views do not show, or 0
    uint32_t opened, closed, dumps, announced;
    uint64_t address;
    uint32_t namespace;
    char *texts[TEXT_COUNT];
} Life;

struct Processes {
    GHashTable *lives;
    GHashTable *signals; // by process id
    json_t *unwatched;
};

static void life_free(void *data)
{
    Life *life = data;
    for (int text = 0; text < TEXT_COUNT; text++)
        g_free(life->texts[text]);
    g_free(life);
}

Processes *processes_new(void)
{
    Processes *processes = g_new(Processes, 1);
    *processes = (Processes){g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, life_free),
                             g_hash_table_new(NULL, NULL), json_object()};
    return processes;
}

void processes_free(Processes *processes)
{
    g_hash_table_unref(processes->lives);
    g_hash_table_unref(processes->signals);
    json_decref(processes->unwatched);
    g_free(processes);
}

static Life *life_of(Processes *processes, const Handover *handover)
{
    static const RecordText lasting[] = {TEXT_LABEL, TEXT_COMMAND, TEXT_PROGRAM, TEXT_DIRECTORY};
    Life *life = g_hash_table_lookup(processes->lives, &handover->record.run);
    if (!life) {
        life = g_new(Life, 1);
        *life = (Life){handover->record.run, handover->record.session, (pid_t)handover->record.pid};
        g_hash_table_add(processes->lives, life);
    }
    const bool is_flush =
        record_has_counts(&handover->record) && (handover->record.number & RECORD_IS_FLUSH);
    for (size_t i = is_flush; i < G_N_ELEMENTS(lasting); i++) // The label of a flush does not last.
        if (!life->texts[lasting[i]] && handover->texts[lasting[i]])
            life->texts[lasting[i]] = g_strdup(handover->texts[lasting[i]]);
    return life;
}

Writer processes_writer(Processes *processes, const Handover *dump)
{
    const Life *life = life_of(processes, dump);
    const char *label = dump->texts[TEXT_LABEL];
    return (Writer){.run = life->run,
                    .pid = life->pid,
                    .command = dump->texts[TEXT_COMMAND],
                    .label = label && *label ? label : NULL,
                    .linked = dump->record.linked > 0 ? dump->record.linked : INT64_MAX,
                    .session = dump->record.session,
                    .directory = life->texts[TEXT_DIRECTORY],
                    .program = life->texts[TEXT_PROGRAM]};
}

// Counts `row` among those that are equal to it. Takes `row`.
static void count_row(json_t *rows, json_t *row)
{
    g_autofree char *key = json_dumps(row, JSON_COMPACT);
    json_t *known = json_object_get(rows, key);
    if (known)
        json_decref(row);
    else
        json_object_set_new(rows, key, known = row);
    json_object_set_new(known, "processes", json_count(json_count_at(known, "processes") + 1));
}

static json_t *values_of(json_t *rows)
{
    json_t *values = json_array();
    const char *key;
    json_t *row;
    json_object_foreach (rows, key, row)
        json_array_append(values, row);
    return values;
}

static const char *label_or_default(const char *label)
{
    return label && *label ? label : "default";
}

static void note_unwatched(Processes *processes, const Handover *handover)
{
    const char *const *texts = handover->texts;
    const char *directory = texts[TEXT_DIRECTORY];
    if (!texts[TEXT_PROGRAM] || !directory || *directory != '/' ||
        json_object_size(processes->unwatched) >= UNWATCHED_MAX)
        return;
    g_autofree char *program = g_canonicalize_filename(texts[TEXT_PROGRAM], directory);
    g_autofree char *prefix = texts[TEXT_PATH] && *texts[TEXT_PATH]
                                  ? g_canonicalize_filename(texts[TEXT_PATH], directory)
                                  : NULL;
    count_row(processes->unwatched,
              json_pack("{so so so sb}", "program", json_exact(program), "prefix",
                        json_exact(prefix), "label", json_text(label_or_default(texts[TEXT_LABEL])),
                        "static", handover->record.number != 0));
}

void processes_note_death(Processes *processes, pid_t pid, int signal)
{
    if (signal)
        g_hash_table_insert(processes->signals, GINT_TO_POINTER(pid), GINT_TO_POINTER(signal));
}

static int signal_of(const Processes *processes, const Life *life)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(processes->signals, GINT_TO_POINTER(life->pid)));
}

// Nothing tells what a process has counted between a dump and a death that the library missed.
static bool is_accounted_for(const Processes *processes, const Life *life)
{
    const ProcessEnd end = life->ended ? life->end : END_EXIT;
    if (life->opened > life->closed || end == END_WENT_PLAIN || end == END_AFTER_FAILED_FLUSH)
        return false;
    if (end == END_SPAWN || life->dumped_itself || !life->started)
        return true;
    if (life->hidden || life->has_left_counts)
        return false;
    return life->was_captured || (life->has_dumped && (life->ended || !signal_of(processes, life)));
}

static void note_counts(Life *life, const SpoolRecord *record, bool is_hidden)
{
    life->has_counts = true;
    life->has_dumped |= !(record->number & RECORD_IS_FLUSH);
    life->dumps += !(record->number & RECORD_FROM_TAKER);
    life->closed += (record->number & RECORD_WAS_OPENED) != 0;
    if (is_hidden)
        life->hidden = (Ending)record->ending;
}

bool processes_note(Processes *processes, const Handover *handover, bool is_hidden)
{
    const SpoolRecord *record = &handover->record;
    if (record->kind == RECORD_UNWATCHED) {
        note_unwatched(processes, handover);
        return false;
    }
    if (record->kind == RECORD_KILLED) {
        processes_note_death(processes, (pid_t)record->pid, (int)record->number);
        return false;
    }
    Life *life = life_of(processes, handover);
    life->started |= record->kind == RECORD_STARTED;
    life->dumped_itself |= record->kind == RECORD_LEFT_OUT;
    life->was_captured |= record->kind == RECORD_LAST_CAPTURE;
    life->has_left_counts |= record->kind == RECORD_LAST_CAPTURE && !record->number;
    life->opened += record->kind == RECORD_OPENED;
    if (record->kind == RECORD_STARTED) {
        life->address = record->address;
        life->namespace = record->namespace;
    }
    const bool starts_run = record_has_counts(record) && !life->has_counts;
    if (record_has_counts(record))
        note_counts(life, record, is_hidden);
    if (record->kind == RECORD_ENDED) {
        life->ended = true;
        life->end = record->number < END_KINDS ? (ProcessEnd)record->number : END_EXIT;
        life->announced = record->dumps;
    }
    if (life->started && life->ended && life->dumps == life->announced &&
        life->opened == life->closed && is_accounted_for(processes, life))
        g_hash_table_remove(processes->lives, life);
    return starts_run;
}

void processes_list_live(const Processes *processes, GArray *live)
{
    FOR_EACH_VALUE (const Life, life, processes->lives) {
        LiveProcess process = {
            {life->namespace, life->pid}, .run = life->run, .address = life->address};
        const char *command = life->texts[TEXT_COMMAND];
        g_strlcpy(process.command, command ? command : "?", sizeof process.command);
        if (life->address && !life->ended)
            g_array_append_val(live, process);
    }
}

// NULL if it still runs.
static char *how_it_ended(const Processes *processes, const Life *life, bool some_may_run)
{
    static const char *const ends[END_KINDS] = {
        [END_EXIT] = "exited without dumping",
        [END_EXIT_AT_ONCE] = "ended by _exit",
        [END_EXEC] = "called exec",
        [END_SPAWN] = "called exec",
        [END_WENT_PLAIN] = "could not hand all its dumps over, and was left to write them itself",
        [END_AFTER_FAILED_FLUSH] = "called gcdafs_flush, but its counters were out of reach",
    };
    const int signal = signal_of(processes, life);
    if (life->ended && life->end != END_SIGNAL)
        return g_strdup(ends[life->end]);
    if (signal)
        return g_strdup_printf("was killed by signal %d (%s)", signal, g_strsignal(signal));
    if (some_may_run && !life->ended && life->pid > 0 &&
        (kill(life->pid, 0) == 0 || errno == EPERM))
        return NULL;
    return g_strdup("ended by a signal, or by an exit that does not dump");
}

static const char *circumstance(const Life *life)
{
    if (life->opened > life->closed)
        return " in mid-dump";
    if (life->hidden == ENDING_INTERRUPTED)
        return "; its counts may show lines that did not run, so they need unfinished=all";
    if (life->hidden)
        return ", and unfinished=none hides its counts";
    if (life->has_left_counts)
        return ", and its counters were out of reach";
    return life->has_counts && !life->ended ? " after its last dump or flush" : "";
}

static void log_loss(Engine *engine, const Life *life, const char *cause)
{
    Writer writer = *engine_self(engine);
    writer.run = life->run;
    writer.session = life->session;
    writer.pid = life->pid;
    writer.command = life->texts[TEXT_COMMAND];
    writer.label = life->texts[TEXT_LABEL];
    if (life->opened > life->closed)
        intake_reject(engine, &writer, "a dump", (Span){NULL, 0}, cause);
    else if (engine_reserve(engine, 0) == 0)
        engine_log(engine, EVENT_LOST, &writer, cause, 0);
}

static int by_pid(gconstpointer a, gconstpointer b)
{
    return COMPARE((*(Life *const *)a)->pid, (*(Life *const *)b)->pid);
}

void processes_report(Processes *processes, Engine *engine, bool some_may_run, json_t *result)
{
    g_autoptr(GPtrArray) lives = g_ptr_array_new();
    FOR_EACH_VALUE (Life, life, processes->lives)
        if (!is_accounted_for(processes, life))
            g_ptr_array_add(lives, life);
    g_ptr_array_sort(lives, by_pid);
    g_autoptr(json_t) lost = json_object();
    FOR_EACH (const Life, life, lives) {
        g_autofree char *end = how_it_ended(processes, life, some_may_run);
        if (!end && life->opened) // it is dumping right now
            continue;
        g_autofree char *cause = end ? g_strconcat(end, circumstance(life), NULL)
                                     : g_strdup("is still running, and has not dumped yet");
        if (engine && end)
            log_loss(engine, life, cause);
        count_row(lost,
                  json_pack("{so so ss}", "command", json_text(life->texts[TEXT_COMMAND]), "label",
                            json_text(label_or_default(life->texts[TEXT_LABEL])), "cause", cause));
    }
    json_object_set_new(result, "lost", values_of(lost));
    json_object_set_new(result, "unwatched", values_of(processes->unwatched));
}
