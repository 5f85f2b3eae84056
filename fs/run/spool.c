#include "fs/run/spool.h"

#include "fs/base/log.h"
#include "fs/engine/intake.h"
#include "fs/engine/saver.h"
#include "fs/run/spool_slot.h"

#include <sys/mman.h>

#define FACT_CURSOR "spool/"

// After a drain, news waits this long unless a slot is full or someone reads.
#define BATCH_NS (NS_PER_SECOND / 50)

// The engine's lock guards it, except where a field is atomic.
struct Spool {
    Engine *engine;
    int directory;
    int bell_fd; // locked, which tells the library that the engine lives
    SpoolBell *bell;
    GArray *slots; // of SlotReader, by number
    GByteArray *buffer, *image;
    uint32_t serving;   // the bell's bits while the journal can be written
    _Atomic bool stuck; // it cannot, and records are waiting
    pthread_t thread;
};

// A record must be read only from the file and the place that its cursor was noted for.
typedef struct {
    uint64_t slot_id, position;
} Cursor;

static void note_cursor(Spool *spool, const SlotReader *slot, bool forget)
{
    char key[sizeof FACT_CURSOR + sizeof slot->name];
    stpcpy(stpcpy(key, FACT_CURSOR), slot->name);
    const Cursor cursor = {slot->shared->id, slot->cursor};
    engine_set_fact(spool->engine, key,
                    (Span){(const uint8_t *)&cursor, forget ? 0 : sizeof cursor});
}

// A crash may have come between a journal frame and the slot's tail.
static bool open_slot(Spool *spool, SlotReader *slot)
{
    if (!slot_reader_open(slot, spool->directory))
        return false;
    g_autofree char *key = g_strconcat(FACT_CURSOR, slot->name, NULL);
    const Span fact = state_fact(&spool->engine->state, key);
    Cursor noted = {0};
    if (fact.size == sizeof noted)
        memcpy(&noted, fact.data, sizeof noted);
    if (noted.slot_id == slot->shared->id)
        slot->cursor = CLAMP(noted.position, slot->cursor, slot->shared->head);
    return true;
}

static int take_record(Spool *spool, const Handover *handover)
{
    const SpoolRecord *record = &handover->record;
    Writer writer = {.run = record->run,
                     .pid = (pid_t)record->pid,
                     .uid = record->uid,
                     .gid = record->gid,
                     .command = handover->command,
                     .label = handover->label[0] ? handover->label : NULL,
                     .linked = record->linked > 0 ? record->linked : INT64_MAX,
                     .session = record->session,
                     .starts_run = record->starts_run};
    const int status =
        intake_dump(spool->engine, &writer, handover->path, handover_image(handover, spool->image));
    return status == -EINVAL ? 0 : status;
}

// Returns -EINPROGRESS to let the saver catch up.
static int take_batch(Spool *spool, SlotReader *slot)
{
    Span rest = span_of(spool->buffer);
    for (Handover handover; handover_parse(rest, slot->cursor, &handover) == HANDOVER_WHOLE;) {
        TRY(take_record(spool, &handover));
        slot->cursor += handover.size;
        if (saver_has_notes_due(spool->engine->saver))
            return -EINPROGRESS;
        rest = (Span){rest.data + handover.size, rest.size - handover.size};
    }
    return 0;
}

static int skip_damage(Spool *spool, SlotReader *slot, uint64_t head)
{
    TRY(engine_reserve(spool->engine, 0));
    g_autofree char *path = g_strconcat(STORE_NAME "/" SPOOL_DIRECTORY "/", slot->name, NULL);
    intake_reject(spool->engine, &spool->engine->self, path, span_of(spool->buffer),
                  "the rest of this hand-over file is damaged");
    slot->cursor = head;
    return 0;
}

static int drain_slot(Spool *spool, SlotReader *slot)
{
    const uint64_t head = slot_reader_head(slot);
    int status = 0;
    while (status == 0 && slot->cursor != head) {
        status = slot_reader_fetch(slot, head, spool->buffer) < 0 ? skip_damage(spool, slot, head)
                                                                  : take_batch(spool, slot);
        note_cursor(spool, slot, false);
        TRY(engine_flush(spool->engine));
    }
    if (slot->shared->tail != slot->cursor) {
        TRY(engine_flush(spool->engine));
        slot->shared->tail = slot->cursor;
    }
    return status;
}

static int drain_slots(Spool *spool)
{
    while (spool->slots->len < MIN(spool->bell->slots, SPOOL_SLOTS_MAX)) {
        const SlotReader slot = slot_reader_named(spool->slots->len);
        g_array_append_val(spool->slots, slot);
    }
    for (guint i = 0; i < spool->slots->len; i++) {
        SlotReader *slot = &g_array_index(spool->slots, SlotReader, i);
        if (slot->shared || open_slot(spool, slot))
            TRY(drain_slot(spool, slot));
    }
    return 0;
}

static int drain_once(Spool *spool)
{
    // In this order, a reader always finds one of the two bits set until DIR has caught up.
    if (spool->bell->state & BELL_NEWS)
        spool->bell->state |= BELL_UNWRITTEN;
    spool->bell->state &= ~(uint32_t)(BELL_NEWS | BELL_URGENT);
    const uint64_t dumps = spool->engine->state.counters.dumps;
    GPtrArray *captured = log_capture(NULL); // no fault of the request that happens to be first
    const int status = drain_slots(spool);
    log_capture(captured);
    if (dumps != spool->engine->state.counters.dumps)
        spool->bell->state |= BELL_UNWRITTEN;
    return status;
}

void spool_drain_fully(Spool *spool)
{
    int status;
    while ((status = drain_once(spool)) == -EINPROGRESS) {
        spool->bell->state |= BELL_NEWS; // for those who enter meanwhile
        saver_throttle(spool->engine->saver);
    }
    const bool stuck = status < 0;
    if (stuck != spool->stuck) { // or programs would wait for room in the spool for ever
        spool->stuck = stuck;
        if (stuck)
            spool->bell->state &= ~(uint32_t)BELL_SERVING;
        spool_ring(spool->bell, stuck ? BELL_URGENT : spool->serving);
    }
}

void spool_drain(Spool *spool)
{
    if (spool->bell->state & BELL_NEWS)
        spool_drain_fully(spool);
}

bool spool_is_mounted(const Spool *spool)
{
    return !(spool->serving & BELL_PLAIN);
}

void spool_written_out(Spool *spool)
{
    spool->bell->state &= ~(uint32_t)BELL_UNWRITTEN;
}

// Returns true when one of `bits` is set, or false after `nanoseconds` unless that is 0.
static bool await_bell(Spool *spool, uint32_t bits, int64_t nanoseconds)
{
    const struct timespec limit = timespec_of(g_get_monotonic_time() * 1000 + nanoseconds);
    for (uint32_t state; !((state = spool->bell->state) & (bits | BELL_CLOSING));)
        if (syscall(SYS_futex, &spool->bell->state, FUTEX_WAIT_BITSET, state,
                    nanoseconds ? &limit : NULL, NULL, FUTEX_BITSET_MATCH_ANY) < 0 &&
            errno == ETIMEDOUT)
            return false;
    return true;
}

// New buffers fault in every page, so they are let go only when dumps have stopped coming.
static void await_news(Spool *spool)
{
    if (await_bell(spool, BELL_NEWS | BELL_URGENT, NS_PER_SECOND))
        return;
    engine_step_in(spool->engine);
    g_free(g_byte_array_steal(spool->buffer, NULL));
    g_free(g_byte_array_steal(spool->image, NULL));
    engine_leave(spool->engine, 0);
    await_bell(spool, BELL_NEWS | BELL_URGENT, 0);
}

static void *serve(void *context)
{
    Spool *spool = context;
    while (!(spool->bell->state & BELL_CLOSING)) {
        if (spool->stuck)
            await_bell(spool, 0, NS_PER_SECOND);
        else
            await_news(spool);
        engine_step_in(spool->engine);
        saver_throttle(spool->engine->saver);
        spool_drain_fully(spool);
        engine_leave(spool->engine, 0);
        await_bell(spool, BELL_URGENT, BATCH_NS);
    }
    return NULL;
}

static void spool_free(Spool *spool)
{
    for (guint i = 0; i < spool->slots->len; i++)
        slot_reader_close(&g_array_index(spool->slots, SlotReader, i));
    g_array_unref(spool->slots);
    g_byte_array_unref(spool->buffer);
    g_byte_array_unref(spool->image);
    if (spool->bell)
        munmap(spool->bell, sizeof *spool->bell);
    close_fd(&spool->bell_fd);
    close_fd(&spool->directory);
    g_free(spool);
}

// The bell is never deleted: programs that outlive one engine keep it mapped for the next.
static int open_bell(Spool *spool)
{
    const int store = spool->engine->home->store;
    mkdirat(store, SPOOL_DIRECTORY, 0700);
    spool->directory = openat(store, SPOOL_DIRECTORY, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (spool->directory >= 0)
        spool->bell_fd = openat(spool->directory, SPOOL_BELL, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (spool->bell_fd < 0)
        return -errno;
    TRY(-posix_fallocate(spool->bell_fd, 0, sizeof(SpoolBell)));
    SpoolBell *bell =
        mmap(NULL, sizeof *bell, PROT_READ | PROT_WRITE, MAP_SHARED, spool->bell_fd, 0);
    if (bell == MAP_FAILED)
        return -errno;
    spool->bell = bell;
    if (bell->version > SPOOL_VERSION)
        return -EPROTONOSUPPORT;
    bell->version = SPOOL_VERSION;
    bell->state = 0;
    return fcntl(spool->bell_fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0 ? -errno : 0;
}

static int spool_open(Engine *engine, Spool **opened)
{
    Spool *spool = g_new(Spool, 1);
    *spool = (Spool){.engine = engine,
                     .directory = -1,
                     .bell_fd = -1,
                     .slots = g_array_new(FALSE, FALSE, sizeof(SlotReader)),
                     .buffer = g_byte_array_new(),
                     .image = g_byte_array_new()};
    const int status = open_bell(spool);
    if (status < 0) {
        spool_free(spool);
        say("cannot use %s/" STORE_NAME "/" SPOOL_DIRECTORY ": %s", engine->home->path,
            strerror(-status));
        return status;
    }
    g_assert(spool->bell);
    *opened = spool;
    return 0;
}

static void spool_close(Spool *spool)
{
    Engine *engine = spool->engine;
    engine_step_in(engine);
    engine->spool = NULL;
    spool->serving = 0;
    spool->bell->state &= ~(uint32_t)BELL_SERVING;
    spool_drain_fully(spool);
    for (guint i = 0; i < spool->slots->len; i++) {
        SlotReader *slot = &g_array_index(spool->slots, SlotReader, i);
        if (slot->shared && slot_reader_remove(slot, spool->directory))
            note_cursor(spool, slot, true);
    }
    engine_leave(engine, 0);
    spool_free(spool);
}

int spool_recover(Engine *engine)
{
    Spool *spool = NULL;
    if (faccessat(engine->home->store, SPOOL_DIRECTORY, F_OK, 0) < 0)
        return 0;
    TRY(spool_open(engine, &spool));
    spool_close(spool);
    return 0;
}

int spool_start(Engine *engine, bool mounted)
{
    Spool *spool = NULL;
    TRY(spool_open(engine, &spool));
    engine_step_in(engine);
    spool->serving = BELL_SERVING | (mounted ? 0 : BELL_PLAIN);
    spool->bell->state |= spool->serving | BELL_UNWRITTEN;
    spool_drain_fully(spool);
    const int error = pthread_create(&spool->thread, NULL, serve, spool);
    engine->spool = error ? NULL : spool;
    engine_leave(engine, 0);
    if (error)
        spool_close(spool);
    return error ? fail(error, "cannot start a thread: %s", strerror(error)) : 0;
}

void spool_stop(Engine *engine)
{
    Spool *spool = engine->spool;
    if (!spool)
        return;
    spool_ring(spool->bell, BELL_CLOSING);
    pthread_join(spool->thread, NULL);
    spool_close(spool);
}
