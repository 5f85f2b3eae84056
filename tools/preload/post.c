#include "tools/preload/post.h"

#include "tools/preload/memory.h"
#include "tools/preload/preload.h"

#include <linux/futex.h>

#define WAIT_STEP_NS 2000000
#define LIFE_CHECK_NS 100000000
#define LIFE_TRUSTED_NS 20000000
#define KILL_PATIENCE_NS INT64_C(5000000000)
#define LOCK_STEP_NS 100000
#define LOCK_PATIENCE_NS 2000000000

enum { TRIES_BEFORE_WAITING = 64 };

static SpoolHeader *_Atomic mapped;
static _Atomic int64_t engine_seen;

static int open_in_spool(const char *name, int flags)
{
    const Setting *own = setting();
    char path[SPOOL_PATH_MAX + sizeof SPOOL_PRIVATE_FILE];
    if (!own->variable || !own->spool_length)
        return -ENOENT;
    stpcpy(mempcpy(path, own->spool, own->spool_length), name);
    return system_open(path, flags, 0);
}

static bool is_locked(int fd)
{
    struct flock lock = {.l_type = F_RDLCK, .l_len = SPOOL_LIFE_LOCK_SIZE};
    return system_lock(fd, F_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
}

int post_lock(const SpoolName *name)
{
    const int fd = open_in_spool(SPOOL_FILE, O_RDWR);
    struct flock lock = {
        .l_type = F_WRLCK, .l_start = (const char *)name - (const char *)mapped, .l_len = 1};
    const int64_t start = system_coarse_time();
    while (fd >= 0 && system_lock(fd, F_OFD_SETLK, &lock) == -EAGAIN &&
           !(name->flags & NAME_IS_READABLE) &&
           (uint64_t)(system_coarse_time() - start) < LOCK_PATIENCE_NS)
        system_pause(LOCK_STEP_NS);
    return fd;
}

// A child that was forked meanwhile would keep the lock past a mere close.
void post_unlock(int fd)
{
    system_lock(fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    SYSTEM_CALL(close, fd);
}

// If the file cannot be opened, as after a change of root, only the header can tell.
bool post_engine_lives(void)
{
    const int fd = open_in_spool(SPOOL_FILE, O_RDONLY);
    const bool lives = fd < 0 || is_locked(fd);
    if (fd >= 0)
        SYSTEM_CALL(close, fd);
    return lives && mapped && (mapped->state & SPOOL_SERVING);
}

bool post_engine_serves(void)
{
    if (!post_spool())
        return false;
    const int64_t time = system_coarse_time();
    if ((uint64_t)(time - engine_seen) >= LIFE_TRUSTED_NS)
        engine_seen = post_engine_lives() ? time : 0;
    return engine_seen;
}

bool post_has_engines_rights(void)
{
    const int fd = open_in_spool(SPOOL_PRIVATE_FILE, O_RDONLY);
    return fd >= 0 && SYSTEM_CALL(close, fd) == 0;
}

static bool shares_engines_namespace(int fd, const SpoolHeader *spool)
{
    struct flock lock = {.l_type = F_RDLCK, .l_start = SPOOL_ID_LOCK_START, .l_len = 1};
    return system_lock(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK &&
           (uint32_t)lock.l_pid == spool->engine;
}

// Returns this process's PID namespace, or 0 if the spool does not tell.
static uint32_t map_spool(void)
{
    const int fd = open_in_spool(SPOOL_FILE, O_RDWR);
    if (fd < 0)
        return 0;
    SpoolHeader *spool = is_locked(fd) ? system_map(fd, spool_ring_offset(SPOOL_RINGS_MAX)) : NULL;
    const bool is_usable = spool && spool->version == SPOOL_VERSION;
    const bool is_beside_engine = is_usable && shares_engines_namespace(fd, spool);
    SYSTEM_CALL(close, fd);
    if (is_usable) {
        engine_seen = system_coarse_time();
        mapped = spool;
    }
    return is_beside_engine ? spool->engine_namespace : 0;
}

uint32_t post_pid_namespace(void)
{
    const uint32_t namespace = mapped ? 0 : map_spool();
    return namespace ? namespace : system_pid_namespace();
}

SpoolHeader *post_spool(void)
{
    if (!mapped)
        map_spool();
    return setting()->variable && mapped && (mapped->state & SPOOL_SERVING) ? mapped : NULL;
}

void post_forget_spool(void)
{
    mapped = NULL;
}

// The engine also looks by itself every so often, which has to do under a seccomp filter.
static void wake_engine(SpoolHeader *spool, uint32_t bits)
{
    if ((spool->state & bits) != bits && (atomic_fetch_or(&spool->state, bits) & bits) != bits &&
        !system_confined)
        SYSTEM_CALL(futex, &spool->state, FUTEX_WAKE, 1);
}

typedef struct {
    uint32_t progress; // from before the caller last looked at what it waits for
    int64_t until;     // 0 for as long as the engine lives
    int64_t checked;
} Wait;

// Returns false once the engine is gone, or the time is up.
static bool await_engine(SpoolHeader *spool, Wait *wait)
{
    if (!system_confined)
        SYSTEM_CALL(futex, &spool->progress, FUTEX_WAIT, wait->progress,
                    &((struct timespec){.tv_nsec = WAIT_STEP_NS}));
    wait->progress = spool->progress;
    const int64_t time = system_coarse_time();
    if (wait->until && time > wait->until)
        return false;
    if (wait->checked && (uint64_t)(time - wait->checked) > LIFE_CHECK_NS) {
        wait->checked = time;
        return post_engine_lives();
    }
    wait->checked = wait->checked ? wait->checked : time;
    return spool->state & SPOOL_SERVING;
}

static bool await_position(SpoolHeader *spool, const _Atomic uint64_t *position, uint64_t wanted)
{
    for (Wait wait = {spool->progress}; *position < wanted;) {
        wake_engine(spool, SPOOL_URGENT);
        if (!await_engine(spool, &wait))
            return false;
    }
    return true;
}

static bool try_ring(SpoolRing *ring, size_t size, uint32_t pid)
{
    if (ring->owner || !atomic_compare_exchange_strong(&ring->owner, &(uint32_t){0}, pid))
        return false;
    const uint64_t used = ring->head - ring->tail;
    if (!ring->streaming && (used == 0 || used + size <= SPOOL_RING_SIZE))
        return true;
    ring->owner = 0;
    return false;
}

// A process keeps to one ring while it can, since the pages of each cost it faults.
static uint32_t last_ring;

static bool take_ring(SpoolHeader *spool, const Post *message, uint32_t pid, uint32_t *taken)
{
    const size_t size = spool_record_size(&message->record);
    for (Wait wait = {spool->progress, message->until};;) {
        const uint32_t count = spool->ring_count;
        for (uint32_t tried = 0; tried < TRIES_BEFORE_WAITING; tried++) {
            *taken = (last_ring + tried) % count % SPOOL_RINGS_MAX;
            if (try_ring(&spool->rings[*taken], size, pid)) {
                last_ring = *taken;
                return true;
            }
        }
        wake_engine(spool, SPOOL_URGENT | SPOOL_CROWDED);
        if (!await_engine(spool, &wait))
            return false;
    }
}

typedef struct {
    SpoolHeader *spool;
    SpoolRing *ring;
    uint8_t *data;
    uint64_t position;
    bool failed;
} Output;

// Reading a page first makes the kernel map its neighbours too, which writing does not.
static void copy_to_ring(uint8_t *to, const uint8_t *from, size_t size)
{
    enum { PAGE = 4096 };
    for (size_t done = 0, piece; done < size; done += piece) {
        piece = PAGE - (uintptr_t)(to + done) % PAGE;
        piece = piece < size - done ? piece : size - done;
        (void)*(volatile uint8_t *)(to + done);
        memcpy(to + done, from + done, piece);
    }
}

static void put(Output *out, const void *bytes, size_t size)
{
    for (size_t done = 0, piece; done < size && !out->failed; done += piece) {
        if (out->position - out->ring->tail == SPOOL_RING_SIZE) { // only while streaming
            out->ring->head = out->position;
            out->failed = !await_position(out->spool, &out->ring->tail, out->position);
        }
        const size_t offset = out->position % SPOOL_RING_SIZE;
        const size_t room = SPOOL_RING_SIZE - (size_t)(out->position - out->ring->tail);
        piece = size - done < room ? size - done : room;
        piece = piece < SPOOL_RING_SIZE - offset ? piece : SPOOL_RING_SIZE - offset;
        copy_to_ring(out->data + offset, (const uint8_t *)bytes + done, piece);
        out->position += piece;
    }
}

static void pad(Output *out)
{
    put(out, &(uint64_t){0}, (size_t)(0 - out->position) % sizeof(uint64_t));
}

static void put_message(Output *out, const Post *message)
{
    put(out, &message->record, sizeof message->record);
    for (int text = 0; text < TEXT_COUNT; text++)
        put(out, message->texts[text], message->record.text_sizes[text]);
    pad(out);
    put(out, message->image, message->record.stored_size);
    pad(out);
}

// The engine reads each ring in order, but the rings in any. So it learns who a process is from
// that process's first record in each ring.
static void leave_out_repetition(SpoolRecord *record, uint32_t ring)
{
    static uint64_t introduced[SPOOL_RINGS_MAX];
    if (record_has_counts(record) && introduced[ring] == record->run)
        record->text_sizes[TEXT_PROGRAM] = record->text_sizes[TEXT_DIRECTORY] = 0;
    if (record_has_counts(record) || record->kind == RECORD_STARTED)
        introduced[ring] = record->run;
}

bool post(Post *message)
{
    SpoolHeader *spool = mapped;
    SpoolRecord *record = &message->record;
    if (!spool)
        return false;
    record->session = setting()->session;
    for (int text = 0; text < TEXT_COUNT; text++)
        if (message->texts[text] && !record->text_sizes[text])
            record->text_sizes[text] = (uint16_t)(strlen(message->texts[text]) + 1);
    uint32_t number;
    const uint32_t pid = record->pid && record->kind != RECORD_KILLED && memory_is_own()
                             ? record->pid
                             : (uint32_t)SYSTEM_CALL(getpid);
    if (!take_ring(spool, message, pid, &number))
        return false;
    leave_out_repetition(record, number);

    SpoolRing *ring = &spool->rings[number];
    Output out = {spool, ring, (uint8_t *)spool + spool_ring_offset(number), ring->head};
    const bool streams = spool_record_size(record) > SPOOL_RING_SIZE;
    if (streams)
        ring->streaming = true;
    record->position = out.position;
    put_message(&out, message);
    ring->head = out.position;
    if (record_has_counts(record) && !(spool->state & SPOOL_NEWS))
        spool->state |= SPOOL_NEWS;
    if (streams && !out.failed)
        out.failed = !await_position(spool, &ring->tail, out.position);
    atomic_store_explicit(&ring->owner, 0, memory_order_release);

    if (record->kind >= REQUEST_DRAIN && !message->until)
        return await_position(spool, &ring->answered, out.position);
    if (message->is_urgent || out.position - ring->tail > SPOOL_RING_SIZE / 2)
        wake_engine(spool, SPOOL_URGENT);
    return !out.failed;
}

bool post_request(RecordKind kind, const char *place, const char *outside)
{
    return post_spool() &&
           post(&(Post){{.kind = kind}, {[TEXT_PATH] = place, [TEXT_OUTSIDE] = outside}});
}

void post_before_kill(pid_t sender, pid_t target)
{
    SpoolHeader *spool = post_spool();
    if (!spool)
        return;
    const uint32_t ticket = ++spool->last_ticket;
    const _Atomic uint32_t *finished = &spool->finished_tickets[ticket % SPOOL_TICKETS];
    Post message = {{.kind = REQUEST_BEFORE_KILL,
                     .pid = (uint32_t)sender,
                     .number = (uint32_t)target,
                     .ticket = ticket,
                     .namespace = system_pid_namespace()},
                    .is_urgent = true,
                    .until = system_coarse_time() + KILL_PATIENCE_NS};
    if (!post(&message))
        return;
    for (Wait wait = {spool->progress, message.until};
         (int32_t)(*finished - ticket) < 0 && await_engine(spool, &wait);)
        continue;
}

// The engine sets the second bit before it clears the first.
bool post_files_lag(void)
{
    const SpoolHeader *spool = post_spool();
    return spool && (spool->state & (SPOOL_NEWS | SPOOL_UNWRITTEN));
}

void post_write_all(void)
{
    if (post_files_lag())
        post_request(REQUEST_WRITE_BELOW, NULL, NULL);
}
