#include "fs/run/spool.h"

#include "fs/base/log.h"
#include "fs/base/system.h"
#include "fs/run/live_processes.h"
#include "fs/run/spool_record.h"
#include "merge/formats/format.h"

#include <inttypes.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define DIRECTORY_PREFIX "gcdafs-"

#define ABANDONED_AFTER (2 * NS_PER_SECOND)
#define LEFT_OVER_AFTER (3600 * NS_PER_SECOND)

enum { FIRST_RINGS = 1 };

// Every user can reach these, whatever TMPDIR is, and no other host can.
static const char *const homes[] = {"/dev/shm", "/tmp"};

static Spool *spool_new(const char *name)
{
    Spool *spool = g_new(Spool, 1);
    *spool = (Spool){.name = g_strdup(name), .fd = -1, .buffer = g_byte_array_new()};
    return spool;
}

void spool_close(Spool *spool)
{
    for (uint32_t i = 0; i < SPOOL_RINGS_MAX; i++)
        g_clear_pointer(&spool->rings[i].streamed, g_byte_array_unref);
    if (spool->header)
        munmap(spool->header, spool_ring_offset(0));
    close_fd(&spool->fd);
    g_byte_array_unref(spool->buffer);
    g_free(spool->name);
    g_free(spool);
}

void spool_destroy(Spool *spool)
{
    g_autofree char *file = g_strconcat(spool->name, SPOOL_FILE, NULL);
    g_autofree char *private = g_strconcat(spool->name, SPOOL_PRIVATE_FILE, NULL);
    g_autofree char *directory = g_path_get_dirname(spool->name);
    unlink(file);
    unlink(private);
    rmdir(directory);
    spool_close(spool);
}

static int open_file(Spool *spool, int flags)
{
    g_autofree char *path = g_strconcat(spool->name, SPOOL_FILE, NULL);
    struct stat status;
    spool->fd = open(path, flags | O_RDWR | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (spool->fd < 0 ||
        fcntl(spool->fd, F_OFD_SETLK,
              &(struct flock){.l_type = F_WRLCK, .l_len = SPOOL_LIFE_LOCK_SIZE}) < 0 ||
        ((flags & O_CREAT) &&
         ftruncate(spool->fd, (off_t)spool_ring_offset(SPOOL_RINGS_MAX)) < 0) ||
        fstat(spool->fd, &status) < 0)
        return -errno;
    if (status.st_uid != geteuid() || (size_t)status.st_size < spool_ring_offset(SPOOL_RINGS_MAX))
        return -EINVAL;
    void *header =
        mmap(NULL, spool_ring_offset(0), PROT_READ | PROT_WRITE, MAP_SHARED, spool->fd, 0);
    if (header == MAP_FAILED)
        return -errno;
    spool->header = header;
    return 0;
}

// With its memory reserved, a full filesystem is an error here and not a SIGBUS in a program.
static int reserve(const Spool *spool, size_t from, size_t to)
{
    return -posix_fallocate(spool->fd, (off_t)from, (off_t)(to - from));
}

static void list_sure_versions(SpoolHeader *header)
{
    for (uint32_t start = 0; start < SPOOL_VERSION_STARTS; start++)
        for (uint32_t middle = 0; middle < 10; middle++)
            for (uint32_t last = 0; last < 10; last++)
                if (format_is_sure_of(('0' + start) << 24 | ('0' + middle) << 16 |
                                      ('0' + last) << 8 | '*'))
                    header->sure_versions[start][middle] |= (uint16_t)(1U << last);
}

static int make_files(Spool *spool)
{
    g_autofree char *directory = g_path_get_dirname(spool->name);
    g_autofree char *private = g_strconcat(spool->name, SPOOL_PRIVATE_FILE, NULL);
    // Others may pass through the directory, but not list it.
    if (mkdir(directory, 0700) < 0 || chmod(directory, 0711) < 0)
        return -errno;
    auto_fd marker = open(private, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (marker < 0 || fchmod(marker, 0600) < 0)
        return -errno;
    const int opened = open_file(spool, O_CREAT | O_EXCL);
    if (!spool->header)
        return opened;
    TRY(reserve(spool, 0, spool_level_offset(1)));
    TRY(reserve(spool, spool_ring_offset(0), spool_ring_offset(FIRST_RINGS)));
    spool->header->version = SPOOL_VERSION;
    list_sure_versions(spool->header);
    spool->header->ring_count = FIRST_RINGS;
    spool->header->name_levels = 1;
    return fchmod(spool->fd, 0666) < 0 ? -errno : 0;
}

static Spool *open_left(const char *name)
{
    Spool *spool = spool_new(name);
    if (open_file(spool, 0) < 0 || !spool->header || spool->header->version != SPOOL_VERSION) {
        spool_close(spool);
        return NULL;
    }
    for (uint32_t i = 0; i < SPOOL_RINGS_MAX; i++)
        spool->rings[i].cursor = spool->header->rings[i].tail;
    return spool;
}

// One that still holds records waits for its store.
static void remove_if_left_over(const char *directory)
{
    struct stat status;
    g_autoptr(GPtrArray) entries = NULL;
    auto_fd fd = open(directory, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fstat(fd, &status) < 0 || status.st_uid != geteuid() || (status.st_mode & 0777) != 0711 ||
        now() - time_of(status.st_mtim) < LEFT_OVER_AFTER || list_directory(fd, &entries) < 0)
        return;
    FOR_EACH (DirectoryEntry, entry, entries) {
        if (!g_str_has_suffix(entry->name, SPOOL_FILE))
            continue;
        entry->name[strlen(entry->name) - strlen(SPOOL_FILE)] = '\0';
        g_autofree char *name = g_build_filename(directory, entry->name, NULL);
        Spool *spool = open_left(name);
        if (spool)
            (spool_has_records(spool) ? spool_close : spool_destroy)(spool);
    }
}

// An engine that is killed leaves its spool behind, and its store may never be opened again.
static void remove_left_over(const char *home)
{
    g_autoptr(GDir) listing = g_dir_open(home, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *directory =
            g_str_has_prefix(name, DIRECTORY_PREFIX) ? g_build_filename(home, name, NULL) : NULL;
        if (directory)
            remove_if_left_over(directory);
    }
}

int spool_create(Spool **spool)
{
    int status = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(homes); i++) {
        remove_left_over(homes[i]);
        g_autofree char *name =
            g_strdup_printf("%s/" DIRECTORY_PREFIX "%" PRIx64 "/%016" PRIx64 "%016" PRIx64,
                            homes[i], random_id(), random_id(), random_id());
        *spool = spool_new(name);
        status = make_files(*spool);
        if (status == 0)
            return 0;
        spool_destroy(g_steal_pointer(spool));
    }
    return fail(-status, "cannot make shared memory in %s or %s: %s", homes[0], homes[1],
                strerror(-status));
}

Spool *spool_adopt(const char *name, int store)
{
    struct stat status;
    Spool *spool = open_left(name);
    if (spool && (fstat(store, &status) < 0 || spool->header->store.device != status.st_dev ||
                  spool->header->store.inode != status.st_ino))
        spool_close(g_steal_pointer(&spool));
    if (spool)
        spool->header->state &= ~(uint32_t)(SPOOL_SERVING | SPOOL_CLOSING);
    return spool;
}

static void set_identity(SpoolFileId *id, int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        status = (struct stat){0};
    id->device = status.st_dev;
    id->inode = status.st_ino;
}

void spool_set_home(Spool *spool, int directory, int store)
{
    set_identity(&spool->header->directory, directory);
    set_identity(&spool->header->store, store);
}

// Appends what lies between two positions of a ring.
static int read_ring(const Spool *spool, uint32_t ring, uint64_t from, uint64_t to, GByteArray *out)
{
    if (to - from > SPOOL_RING_SIZE)
        return -EBADMSG;
    for (size_t piece; from < to; from += piece) {
        const size_t offset = from % SPOOL_RING_SIZE;
        piece = MIN(to - from, SPOOL_RING_SIZE - offset);
        g_byte_array_set_size(out, out->len + (guint)piece);
        if (pread(spool->fd, out->data + out->len - piece, piece,
                  (off_t)(spool_ring_offset(ring) + offset)) != (ssize_t)piece)
            return -EBADMSG;
    }
    return 0;
}

// A record whose writer or whose first reader has died is dropped. Its process is reported as cut
// short.
static void fetch_streamed(Spool *spool, uint32_t number, Span *bytes)
{
    RingReader *reader = &spool->rings[number];
    SpoolRing *ring = &spool->header->rings[number];
    const bool abandoned = !ring->owner;
    const uint64_t head = ring->head;
    if (!reader->streamed)
        reader->streamed = g_byte_array_new();
    GByteArray *streamed = reader->streamed;
    Handover handover;
    const HandoverState state =
        read_ring(spool, number, reader->cursor + streamed->len, head, streamed) < 0
            ? HANDOVER_INVALID
            : handover_parse(span_of(streamed), reader->cursor, &handover);
    if (state == HANDOVER_WHOLE) {
        *bytes = span_of(streamed);
        return;
    }
    if (state == HANDOVER_INVALID || abandoned) {
        g_clear_pointer(&reader->streamed, g_byte_array_unref);
        reader->cursor = head;
    }
    ring->tail = head;
    if (abandoned)
        ring->streaming = false;
}

int spool_fetch(Spool *spool, uint32_t number, Span *bytes)
{
    RingReader *reader = &spool->rings[number];
    GByteArray *buffer = g_byte_array_set_size(spool->buffer, 0);
    const uint64_t head = spool->header->rings[number].head;
    *bytes = (Span){NULL, 0};
    if (spool->header->rings[number].streaming) {
        fetch_streamed(spool, number, bytes);
        return 0;
    }
    if (head == reader->cursor)
        return 0;
    const int status = read_ring(spool, number, reader->cursor, head, buffer);
    *bytes = span_of(buffer);
    if (status == 0 && handover_parse(*bytes, reader->cursor, &(Handover){0}) == HANDOVER_WHOLE)
        return 0;
    reader->cursor = head;
    return -EBADMSG;
}

void spool_release(Spool *spool, uint32_t number)
{
    RingReader *reader = &spool->rings[number];
    SpoolRing *ring = &spool->header->rings[number];
    if (reader->cursor == ring->tail || (reader->streamed && reader->cursor < ring->tail))
        return;
    if (reader->streamed) {
        g_clear_pointer(&reader->streamed, g_byte_array_unref);
        ring->streaming = false;
    }
    ring->tail = reader->cursor;
}

bool spool_has_records(const Spool *spool)
{
    for (uint32_t i = 0; i < SPOOL_RINGS_MAX; i++)
        if (spool->header->rings[i].head != spool->header->rings[i].tail)
            return true;
    return false;
}

void spool_add_ring(Spool *spool)
{
    const uint32_t count = spool->header->ring_count;
    if (count < SPOOL_RINGS_MAX &&
        reserve(spool, spool_ring_offset(count), spool_ring_offset(count + 1)) == 0)
        spool->header->ring_count = count + 1;
}

void spool_add_names(Spool *spool)
{
    const uint32_t levels = spool->header->name_levels;
    if (levels < NAME_LEVELS_MAX &&
        reserve(spool, spool_level_offset(levels), spool_level_offset(levels + 1)) == 0)
        spool->header->name_levels = levels + 1;
}

// The id alone will not do, as it may be from another namespace.
void spool_free_abandoned(Spool *spool)
{
    for (uint32_t i = 0; i < SPOOL_RINGS_MAX; i++) {
        RingReader *reader = &spool->rings[i];
        uint32_t owner = spool->header->rings[i].owner;
        if (owner != reader->owner)
            reader->owned_since = now();
        reader->owner = owner;
        if (owner && now() - reader->owned_since > ABANDONED_AFTER && kill((pid_t)owner, 0) < 0 &&
            errno == ESRCH)
            atomic_compare_exchange_strong(&spool->header->rings[i].owner, &owner, 0);
    }
}

static void change_flags(Spool *spool, const char *place, uint32_t set, uint32_t cleared)
{
    const uint64_t key = spool_name_key(place, strlen(place));
    SpoolName *name = spool_name(spool->header, key, set);
    if (!name && set) {
        spool_add_names(spool);
        name = spool_name(spool->header, key, true);
    }
    if (name) {
        name->flags &= ~cleared;
        name->flags |= set;
    }
}

void spool_set_has_counts(Spool *spool, const char *place, bool has_counts)
{
    const uint32_t flags = NAME_HAS_COUNTS | NAME_IS_READABLE;
    change_flags(spool, place, has_counts ? flags : 0, has_counts ? 0 : flags);
}

void spool_set_left_out(Spool *spool, const char *place, bool left_out)
{
    change_flags(spool, place, left_out ? NAME_IS_LEFT_OUT : 0,
                 left_out ? NAME_IS_READABLE : NAME_IS_LEFT_OUT);
}

void spool_set_described(Spool *spool, uint64_t name_key, uint64_t key)
{
    SpoolName *name = spool_name(spool->header, name_key, true);
    if (name)
        name->described = key;
}

int spool_save_descriptions(Spool *spool, Span bytes)
{
    const uint64_t size = spool->header->descriptions_size;
    if (size > G_MAXINT - bytes.size)
        return -EFBIG;
    TRY(write_all(spool->fd, bytes, (off_t)(spool_ring_offset(SPOOL_RINGS_MAX) + size)));
    spool->header->descriptions_size = size + bytes.size;
    return 0;
}

GByteArray *spool_read_descriptions(const Spool *spool)
{
    const off_t start = (off_t)spool_ring_offset(SPOOL_RINGS_MAX);
    const off_t held = CLAMP(lseek(spool->fd, 0, SEEK_END) - start, 0, G_MAXINT);
    const guint size = (guint)MIN(spool->header->descriptions_size, (uint64_t)held);
    GByteArray *bytes = g_byte_array_set_size(g_byte_array_new(), size);
    const ssize_t got = pread(spool->fd, bytes->data, size, start);
    return g_byte_array_set_size(bytes, (guint)MAX(got, 0));
}

void spool_name_engine(Spool *spool)
{
    SpoolHeader *header = spool->header;
    g_autofree char *scope = NULL;
    header->engine_namespace = own_pid_namespace();
    header->engine = (uint32_t)getpid();
    header->must_admit_engine =
        g_file_get_contents("/proc/sys/kernel/yama/ptrace_scope", &scope, NULL, NULL) &&
        *scope == '1';
    fcntl(spool->fd, F_SETLK,
          &(struct flock){.l_type = F_WRLCK, .l_start = SPOOL_ID_LOCK_START, .l_len = 1});
}

static void announce_progress(SpoolHeader *header)
{
    header->progress++;
    syscall(SYS_futex, &header->progress, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void spool_announce_progress(Spool *spool)
{
    announce_progress(spool->header);
}

void spool_finish_ticket(SpoolHeader *header, uint32_t ticket)
{
    header->finished_tickets[ticket % SPOOL_TICKETS] = ticket;
    announce_progress(header);
}

void spool_wake(Spool *spool, uint32_t bits)
{
    spool->header->state |= bits;
    syscall(SYS_futex, &spool->header->state, FUTEX_WAKE, 1, NULL, NULL, 0);
}

void spool_sleep(Spool *spool, int64_t nanoseconds)
{
    const struct timespec limit = timespec_of(g_get_monotonic_time() * 1000 + nanoseconds);
    for (uint32_t state; !((state = spool->header->state) & (SPOOL_URGENT | SPOOL_CLOSING));)
        if (syscall(SYS_futex, &spool->header->state, FUTEX_WAIT_BITSET, state, &limit, NULL,
                    FUTEX_BITSET_MATCH_ANY) < 0 &&
            errno == ETIMEDOUT)
            return;
}
