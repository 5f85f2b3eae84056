// From the spool into the engine.
#include "fs/run/collector_private.h"

#include "fs/base/log.h"
#include "fs/engine/intake.h"
#include "fs/engine/intake_modules.h"
#include "fs/engine/module_watch.h"
#include "fs/engine/profile_uses.h"
#include "fs/engine/rerun.h"
#include "fs/mirror/mirror.h"
#include "fs/run/gathering.h"
#include "fs/run/stand_ins.h"

#define FACT_SPOOL "handover"   // its name
#define FACT_CURSOR "handover/" // then a ring's number

// How long others wait for one dump whose notes are being read.
#define PATIENCE_WITH_NOTES (3 * NS_PER_SECOND)
#define POLL_NS (NS_PER_SECOND / 100)

typedef struct {
    char text[sizeof FACT_CURSOR + 2];
} CursorKey;

static CursorKey cursor_key(uint32_t ring)
{
    CursorKey key = {FACT_CURSOR};
    key.text[strlen(FACT_CURSOR)] = (char)('0' + ring);
    return key;
}

// A cursor is only ever read for the spool that is named in the same frame or an earlier one.
static void note_spool(Engine *engine, const Spool *spool)
{
    engine_set_fact(engine, FACT_SPOOL, span_of_text(spool ? spool->name : ""));
    for (uint32_t ring = 0; ring < SPOOL_RINGS_MAX; ring++)
        engine_set_fact_number(engine, cursor_key(ring).text,
                               spool ? spool->rings[ring].cursor : 0);
}

void collector_follow_directory(Collector *collector)
{
    if (collector->mounted || !collector->spool)
        return;
    g_autoptr(GPtrArray) paths = mirror_counts_paths(collector->mirror);
    FOR_EACH (const char, path, paths)
        spool_set_has_counts(collector->spool, path, true);
    lagging_find_anew(collector->lagging, collector->engine);
    collector_publish_lag(collector);
}

int collector_open_spool(Collector *collector)
{
    Engine *engine = collector->engine;
    TRY(engine_reserve(engine, 0));
    if (!collector->spool)
        TRY(spool_create(&collector->spool));
    spool_set_home(collector->spool, engine_home(engine)->directory, engine_home(engine)->store);
    spool_name_engine(collector->spool);
    note_spool(engine, collector->spool);
    TRY(engine_flush(engine));
    collector_follow_directory(collector);
    if (!collector->mounted)
        mirror_expect_names_at_once(collector->mirror);
    collector->stuck = false;
    collector->spool->header->state |= SPOOL_SERVING;
    engine_wake_waiters(engine); // the thread may be waiting for a spool
    return 0;
}

// A crash may have come between a journal frame and the ring's tail.
void collector_adopt_spool(Collector *collector)
{
    Engine *engine = collector->engine;
    const Span fact = state_fact(engine_state(engine), FACT_SPOOL);
    g_autofree char *name = g_strndup((const char *)fact.data, fact.size);
    Spool *spool = name ? spool_adopt(name, engine_home(engine)->store) : NULL;
    for (uint32_t ring = 0; spool && ring < SPOOL_RINGS_MAX; ring++)
        spool->rings[ring].cursor =
            CLAMP(state_fact_number(engine_state(engine), cursor_key(ring).text),
                  spool->rings[ring].cursor, spool->header->rings[ring].head);
    collector->spool = spool;
    collector->awaits_session = spool != NULL;
}

void collector_close_spool(Collector *collector, bool keep_file)
{
    if (!collector->spool)
        return;
    collector->spool->header->state &= ~(uint32_t)SPOOL_SERVING;
    collector->stuck = true;
    keep_file |= collector_drain_fully(collector) < 0 && collector->engine;
    while (collector->requests.length)
        collector_finish_request(collector);
    spool_announce_progress(collector->spool);
    g_clear_pointer(&collector->descriptions, descriptions_free);
    (keep_file ? spool_close : spool_destroy)(g_steal_pointer(&collector->spool));
    g_free(g_byte_array_steal(collector->image, NULL));
    if (!keep_file && collector->engine) {
        note_spool(collector->engine, NULL);
        rerun_end_all(collector->engine);
    }
}

static bool has_counts(const Collector *collector, const char *path)
{
    const Node *node = tree_find(engine_tree(collector->engine), path);
    return node && node_has_builds(node);
}

// In a plain directory, too, a runtime would not write over the file of another version.
static bool is_left_out(Collector *collector, const Writer *writer, const char *path, Span image)
{
    if (image.size < FORMAT_HEADER_SIZE ||
        spool_version_is_sure(collector->spool->header, load_u32(image.data + FORMAT_MAGIC_SIZE)))
        return false;
    const ParseError error = format_check_version(image);
    const bool left_out = error.kind && !has_counts(collector, path);
    spool_set_left_out(collector->spool, path, left_out);
    if (left_out)
        intake_leave_out(collector->engine, writer, path, error.word);
    return left_out;
}

static void note_cursor(Collector *collector, uint32_t ring)
{
    engine_set_fact_number(collector->engine, cursor_key(ring).text,
                           collector->spool->rings[ring].cursor);
}

// One dump or one gathering, in case it has to wait for its notes.
typedef struct {
    Collector *collector;
    uint32_t ring;
    Writer *writer; // NULL for a gathering, which has copies
    char *directory, *program;
} WaitingDump;

static bool begin_waiting(void *context)
{
    WaitingDump *dump = context;
    Collector *collector = dump->collector;
    if (collector->waiting_since) { // for another object of the same gathering
        collector->waiting_since = now();
        return true;
    }
    if (collector->may_not_wait)
        return false;
    // Waiting ends the frame that has the dumps before this one.
    note_cursor(collector, dump->ring);
    if (dump->writer) { // Its session may end meanwhile.
        dump->writer->directory = dump->directory = g_strdup(dump->writer->directory);
        dump->writer->program = dump->program = g_strdup(dump->writer->program);
    }
    collector->spool->header->state |= SPOOL_NEWS;
    collector->waiting_since = now();
    return true;
}

static void end_waiting(WaitingDump *dump)
{
    Collector *collector = dump->collector;
    if (!collector->waiting_since)
        return;
    g_free(dump->directory);
    g_free(dump->program);
    collector->waiting_since = 0;
    collector->has_reported_wait = false;
    engine_wake_waiters(collector->engine);
}

// The caller frees `unescaped`.
static Writer writer_of(Collector *collector, const Handover *dump, char **unescaped)
{
    Writer writer = sessions_writer(collector->sessions, dump);
    // Whatever user a process has become, it works for the one whose command it is.
    writer.uid = engine_self(collector->engine)->uid;
    writer.gid = engine_self(collector->engine)->gid;
    writer.ending = (Ending)dump->record.ending;
    *unescaped = writer.label && (dump->record.number & RECORD_ESCAPED_LABEL)
                     ? g_uri_unescape_string(writer.label, NULL)
                     : NULL;
    writer.label = *unescaped ? *unescaped : writer.label;
    return writer;
}

static void note_new_counts(const char *place, bool is_new_file, void *context)
{
    Collector *collector = context;
    if (collector->mounted)
        return;
    if (name_is_module_object(place)) {
        collector->modules_lag = true;
        return;
    }
    if (is_new_file)
        mirror_note_empty_file(collector->mirror, place);
    if (lagging_add(collector->lagging, place))
        spool_set_has_counts(collector->spool, place, true);
}

static int take_dump(Collector *collector, const Handover *dump, uint32_t ring)
{
    const char *path = dump->texts[TEXT_PATH];
    g_autofree char *unescaped = NULL;
    Writer writer = writer_of(collector, dump, &unescaped);
    const Span image = handover_image(dump, collector->image);
    if (is_left_out(collector, &writer, path, image))
        return 0;
    WaitingDump waiting = {collector, ring, &writer};
    const int status = intake_dump_through(collector->engine, &writer, path, image,
                                           &(IntakeGate){begin_waiting, &waiting});
    end_waiting(&waiting);
    TRY(status == -EINVAL ? 0 : status);
    note_new_counts(path, dump->record.number & RECORD_MADE_FILE, collector);
    return 0;
}

static Descriptions *descriptions_of(Collector *collector)
{
    if (!collector->descriptions)
        collector->descriptions = descriptions_new(collector->spool);
    return collector->descriptions;
}

static int take_module(Collector *collector, const Handover *dump, uint32_t ring)
{
    const char *path = dump->texts[TEXT_PATH];
    const Span image = handover_image(dump, collector->image);
    g_autofree char *unescaped = NULL;
    Writer writer = writer_of(collector, dump, &unescaped);
    WaitingDump waiting = {collector, ring, &writer};
    if (!begin_waiting(&waiting))
        return INTAKE_WOULD_WAIT;
    writer.linked = module_watch_look(collector->engine, &writer); // The record has a key there.
    const int status = intake_modules(collector->engine, &writer, path, image, false);
    end_waiting(&waiting);
    if (status == 0 && dump->record.key)
        descriptions_add_module(descriptions_of(collector), dump->record.key, path, image);
    collector->modules_lag |= !collector->mounted;
    return status == -EINVAL || status == INTAKE_UNMERGEABLE ? 0 : status;
}

// Taking such a record may fail or end the frame.
static bool changes_engine(uint32_t kind)
{
    return kind == RECORD_DUMP || kind == RECORD_MODULE || kind == RECORD_STAND_IN ||
           kind == RECORD_LEFT_OUT || kind == RECORD_USED;
}

// Adds the counts of all records up to the next that changes the engine otherwise, and gives where
// that is. The caller must move the cursor there before the frame ends.
static int take_counts(Collector *collector, uint32_t ring, Span rest, uint64_t *end)
{
    if (!collector->engine)
        return -EAGAIN;
    g_autoptr(Gathering) gathering = gathering_new(descriptions_of(collector));
    *end = collector->spool->rings[ring].cursor;
    for (Handover handover; handover_parse(rest, *end, &handover) == HANDOVER_WHOLE &&
                            !changes_engine(handover.record.kind);) {
        if (handover.record.kind == RECORD_STARTED) // Its counts do not repeat who it is.
            sessions_writer(collector->sessions, &handover);
        if (handover.record.kind == RECORD_COUNTS) {
            g_autofree char *unescaped = NULL;
            const Writer writer = writer_of(collector, &handover, &unescaped);
            gathering_add(gathering, &handover, &writer);
        }
        *end += handover.size;
        rest = (Span){rest.data + handover.size, rest.size - handover.size};
    }
    WaitingDump waiting = {collector, ring};
    const int status =
        gathering_spread(gathering, collector->engine, &(IntakeGate){begin_waiting, &waiting},
                         note_new_counts, collector);
    end_waiting(&waiting);
    return status;
}

static void queue_request(Collector *collector, const Handover *handover, uint32_t ring)
{
    const SpoolRecord *record = &handover->record;
    const LibraryRequest request = {.kind = (RecordKind)record->kind,
                                    .path = g_strdup(handover->texts[TEXT_PATH]),
                                    .outside = g_strdup(handover->texts[TEXT_OUTSIDE]),
                                    .ring = ring,
                                    .end = record->position + handover->size,
                                    .sender = {record->namespace, (pid_t)record->pid},
                                    .target = (pid_t)record->number,
                                    .ticket = record->ticket};
    g_queue_push_tail(&collector->requests, g_memdup2(&request, sizeof request));
}

static void take_use(Collector *collector, const Handover *handover)
{
    const char *path = handover->texts[TEXT_PATH];
    const UseResult result = (UseResult)handover->record.number;
    if (!collector->engine || profile_is_of_probe(path))
        return;
    const bool is_shadowed = result == USE_FOUND_ELSEWHERE && has_counts(collector, path);
    const ProfileUse use = {path,
                            NULL,
                            handover->texts[TEXT_COMMAND],
                            handover->texts[TEXT_DIRECTORY],
                            now(),
                            result != USE_MISSED && !is_shadowed,
                            is_shadowed};
    sessions_count_use(collector->sessions, handover->record.session, use.found);
    if (!collector->mounted || is_shadowed) // A mount sees for itself what is looked for in it.
        profile_use_record(collector->engine, &use);
}

static int take_record(Collector *collector, const Handover *handover, uint32_t ring)
{
    const uint32_t kind = handover->record.kind;
    if (kind >= REQUEST_DRAIN) {
        queue_request(collector, handover, ring);
        return 0;
    }
    if (kind == RECORD_USED) {
        take_use(collector, handover);
        return 0;
    }
    if (changes_engine(kind) && kind != RECORD_LEFT_OUT && !collector->engine)
        return -EAGAIN;
    if (kind == RECORD_STAND_IN) {
        TRY(engine_reserve(collector->engine, 0));
        stand_ins_add(collector->engine, handover->texts[TEXT_OUTSIDE], handover->texts[TEXT_PATH],
                      handover->record.number);
        return 0;
    }
    if (kind == RECORD_DUMP)
        TRY(take_dump(collector, handover, ring));
    if (kind == RECORD_MODULE)
        TRY(take_module(collector, handover, ring));
    const char *path = handover->texts[TEXT_PATH];
    if (kind == RECORD_LEFT_OUT && collector->engine && !has_counts(collector, path)) {
        const Writer writer = sessions_writer(collector->sessions, handover);
        intake_leave_out(collector->engine, &writer, path, handover->record.number);
    }
    const bool is_hidden = record_has_counts(&handover->record) && handover->record.ending &&
                           handover->record.ending > collector_last_ending(collector);
    sessions_note(collector->sessions, handover, is_hidden);
    return 0;
}

// Returns -EINPROGRESS to let the saver catch up.
static int take_batch(Collector *collector, uint32_t ring, Span rest)
{
    RingReader *reader = &collector->spool->rings[ring];
    uint64_t counted = reader->cursor; // The engine has the RECORD_COUNTS before this.
    for (Handover handover; handover_parse(rest, reader->cursor, &handover) == HANDOVER_WHOLE;) {
        if (handover.record.kind == RECORD_COUNTS && reader->cursor >= counted)
            TRY(take_counts(collector, ring, rest, &counted));
        TRY(take_record(collector, &handover, ring));
        reader->cursor += handover.size;
        if (reader->cursor >= counted && collector->engine &&
            engine_has_notes_due(collector->engine))
            return -EINPROGRESS;
        rest = (Span){rest.data + handover.size, rest.size - handover.size};
    }
    return 0;
}

// Room is given back only once the journal has what was in it.
static int release(Collector *collector, uint32_t ring)
{
    Engine *engine = collector->engine;
    if (engine) {
        note_cursor(collector, ring);
        TRY(engine_flush(engine));
    }
    spool_release(collector->spool, ring);
    return 0;
}

// Stops at where the head was, so that busy writers cannot keep it from returning.
static int drain_ring(Collector *collector, uint32_t ring)
{
    Spool *spool = collector->spool;
    Engine *engine = collector->engine;
    const SpoolRing *shared = &spool->header->rings[ring];
    const uint64_t head = shared->head;
    if (head == shared->tail && !shared->streaming)
        return 0;
    for (uint64_t before = ~head; spool->rings[ring].cursor != before;) {
        before = spool->rings[ring].cursor;
        Span bytes;
        int status = spool_fetch(spool, ring, &bytes);
        if (status == 0)
            status = take_batch(collector, ring, bytes);
        else if (engine)
            intake_reject(engine, engine_self(engine), "the hand-over", bytes,
                          "some of it is damaged");
        TRY(release(collector, ring));
        if (status == -EBADMSG) // requests may be lost with it
            spool->header->rings[ring].answered = spool->rings[ring].cursor;
        TRY(status == -EBADMSG ? 0 : status);
        if (spool->rings[ring].cursor >= head)
            break;
    }
    return 0;
}

static int drain_once(Collector *collector)
{
    SpoolHeader *header = collector->spool->header;
    // In this order, a reader always finds one of the two bits set until DIR has caught up.
    if (header->state & SPOOL_NEWS) {
        header->state |= collector->mounted ? 0 : SPOOL_UNWRITTEN;
        header->state &= ~(uint32_t)SPOOL_NEWS;
        collector->last_dump = now();
    }
    GPtrArray *captured = log_capture(NULL); // no fault of the request that happens to be first
    int status = 0;
    for (uint32_t ring = 0; ring < SPOOL_RINGS_MAX && status == 0; ring++)
        status = drain_ring(collector, ring);
    log_capture(captured);
    if (status < 0)
        header->state |= SPOOL_NEWS; // for those who enter meanwhile
    if (collector->modules_lag || lagging_any(collector->lagging))
        header->state |= SPOOL_UNWRITTEN;
    return status;
}

// With `may_wait` false, it stops with INTAKE_WOULD_WAIT at a dump whose notes must be read.
static int drain(Collector *collector, bool may_wait)
{
    int status = 0;
    for (;; engine_throttle(collector->engine)) {
        while (collector->waiting_since && may_wait)
            engine_await(collector->engine);
        if (collector->waiting_since)
            return INTAKE_WOULD_WAIT;
        collector->may_not_wait = !may_wait;
        if (!collector->spool || (status = drain_once(collector)) != -EINPROGRESS)
            break;
    }
    if (collector->spool && status < 0 && status != -EAGAIN && status != INTAKE_WOULD_WAIT) {
        collector->stuck = true; // or programs would wait for room in the spool for ever
        collector->spool->header->state &= ~(uint32_t)SPOOL_SERVING;
    }
    return status;
}

int collector_drain_fully(Collector *collector)
{
    return drain(collector, true);
}

static bool has_reached(const Spool *spool, const uint64_t heads[])
{
    for (uint32_t ring = 0; ring < SPOOL_RINGS_MAX; ring++)
        if (spool->rings[ring].cursor < heads[ring])
            return false;
    return true;
}

// Every command is told, and the log once.
static void report_wait(Collector *collector)
{
    GPtrArray *of_command = log_capture(NULL);
    log_capture(of_command);
    if (of_command || !collector->has_reported_wait)
        say("dumps from 'gcdafs run' are left out for now, because reading their notes or sources "
            "hangs");
    collector->has_reported_wait |= !of_command;
}

// Reading notes may hang, so whoever merely enters leaves that to the collector's thread.
void collector_drain(Collector *collector)
{
    const Spool *spool = collector->spool;
    if (!spool || !(spool->header->state & SPOOL_NEWS))
        return;
    uint64_t heads[SPOOL_RINGS_MAX];
    for (uint32_t ring = 0; ring < SPOOL_RINGS_MAX; ring++)
        heads[ring] = spool->header->rings[ring].head;
    const int64_t start = now();
    while (drain(collector, false) == INTAKE_WOULD_WAIT && collector->spool &&
           !has_reached(collector->spool, heads)) {
        const int64_t since = collector->waiting_since;
        if (llabs(now() - (since ? since : start)) > PATIENCE_WITH_NOTES) {
            if (since)
                report_wait(collector);
            else // The thread is busy with something else.
                drain(collector, true);
            return;
        }
        spool_wake(collector->spool, SPOOL_URGENT);
        engine_await_until(collector->engine, now() + POLL_NS);
    }
}
