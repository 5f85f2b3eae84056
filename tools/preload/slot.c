#include "tools/preload/slot.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>

enum {
    FIRST_SIZE = 1 << 20,
    FULL_TO_CLAIM = 2 << 20, // a slot that holds this much takes no new process
    FULL_TO_KEEP = 8 << 20,  // and one that holds this much takes no new dump
    AHEAD_MAX = 1 << 17,
    FULL_SLOTS_MAX = 8, // with this many, processes wait for the engine
};

typedef enum { CLAIMED, BUSY, FULL, UNUSABLE } Claim;

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static void *map_shared(int fd, size_t size)
{
    void *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    madvise(mapping, size, MADV_DONTFORK); // a child would keep the slot's lock alive
    return mapping;
}

// Opens the bell if an engine holds its lock.
static int open_bell(void)
{
    const int fd = open_in_store(SPOOL_DIRECTORY "/" SPOOL_BELL, O_RDWR);
    struct flock lock = {.l_type = F_RDLCK};
    if (fd < 0 || (fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK))
        return fd;
    close(fd);
    return -1;
}

static bool engine_serves(Slot *slot)
{
    const int fd = open_bell();
    if (fd < 0)
        return false;
    if (!slot->bell)
        slot->bell = map_shared(fd, sizeof(SpoolBell));
    close(fd);
    return slot->bell && slot->bell->version == SPOOL_VERSION && (slot->bell->state & BELL_SERVING);
}

static int open_slot(uint32_t number, int flags)
{
    char name[] = SPOOL_DIRECTORY "/0000";
    for (char *digit = name + sizeof name - 2; number; number /= 10)
        *digit-- = (char)('0' + number % 10);
    return open_in_store(name, O_RDWR | flags);
}

// With its blocks reserved, a full disk is an error here and not a SIGBUS later. Unlike fallocate,
// writing also leaves the file cached in folios of this size, which a recent kernel maps whole:
// four times as fast as single pages, and ten times as fast as larger folios.
static bool lengthen(int fd, size_t from, size_t to)
{
    static uint8_t zeros[1 << 16];
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && to > limit.rlim_cur)
        return false; // that would be a SIGXFSZ
    for (ssize_t written; from < to; from += (size_t)written) {
        written =
            TEMP_FAILURE_RETRY(pwrite(fd, zeros, smaller(sizeof zeros, to - from), (off_t)from));
        if (written <= 0)
            return false;
    }
    return true;
}

// The bytes in use, after rewinding the slot if the engine has caught up.
static uint64_t rewind_slot(SpoolSlot *shared)
{
    if (shared->tail == shared->head)
        shared->base = shared->head;
    return shared->head - shared->base;
}

static void release(Slot *slot)
{
    munmap(slot->shared, slot->size);
    slot->shared = NULL;
    slot->mapped_to = 0;
}

// The lock lasts as long as the mapping, so the descriptor can be closed.
static Claim claim_file(Slot *slot, int fd, uint64_t run)
{
    struct stat status;
    if (flock(fd, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK ? BUSY : UNUSABLE;
    if (fstat(fd, &status) < 0 ||
        (status.st_size < FIRST_SIZE && !lengthen(fd, (size_t)status.st_size, FIRST_SIZE)))
        return UNUSABLE;
    if (status.st_nlink == 0)
        return BUSY;
    slot->inode = status.st_ino;
    slot->size = status.st_size < FIRST_SIZE ? FIRST_SIZE : (size_t)status.st_size;
    slot->shared = map_shared(fd, slot->size);
    if (!slot->shared)
        return UNUSABLE;
    if (!slot->shared->id)
        slot->shared->id = run;
    spool_close_abandoned(slot->shared);
    if (rewind_slot(slot->shared) < FULL_TO_CLAIM)
        return CLAIMED;
    release(slot);
    return FULL;
}

static Claim claim_any(Slot *slot, uint64_t run)
{
    unsigned full = 0;
    for (slot->number = 0; slot->number < SPOOL_SLOTS_MAX; slot->number++) {
        const int fd = open_slot(slot->number, O_CREAT);
        if (fd < 0)
            return UNUSABLE;
        const Claim claim = claim_file(slot, fd, run);
        close(fd);
        if (claim == CLAIMED || claim == UNUSABLE || (claim == FULL && ++full == FULL_SLOTS_MAX))
            return claim;
    }
    return UNUSABLE;
}

static bool claim(Slot *slot, uint64_t run)
{
    while (engine_serves(slot)) {
        const Claim outcome = claim_any(slot, run);
        if (outcome == CLAIMED) {
            uint32_t known = slot->bell->slots;
            while (known <= slot->number &&
                   !atomic_compare_exchange_weak(&slot->bell->slots, &known, slot->number + 1))
                continue;
        }
        if (outcome != FULL)
            return outcome == CLAIMED;
        spool_ring(slot->bell, BELL_NEWS | BELL_URGENT);
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    return false;
}

static bool grow(Slot *slot, size_t needed)
{
    if (needed <= slot->size)
        return true;
    const size_t size = (needed + needed / 4 + FIRST_SIZE) / FIRST_SIZE * FIRST_SIZE;
    const int fd = open_slot(slot->number, 0);
    if (fd < 0)
        return false;
    struct stat status;
    const bool allocated =
        fstat(fd, &status) == 0 && status.st_ino == slot->inode && lengthen(fd, slot->size, size);
    close(fd);
    void *moved = allocated ? mremap(slot->shared, slot->size, size, MREMAP_MAYMOVE) : MAP_FAILED;
    if (moved == MAP_FAILED)
        return false;
    slot->shared = moved;
    slot->size = size;
    return true;
}

static void point_at(Slot *slot, size_t offset)
{
    slot->at = (uint8_t *)slot->shared + offset;
    const size_t window_end =
        smaller(slot->gaps.examined + GAPS_WINDOW, SPOOL_IMAGE_MAX - slot->gaps.saved);
    slot->end = (uint8_t *)slot->shared + smaller(slot->mapped_to, slot->image_offset + window_end);
}

// One call for many pages costs less than their faults. The more a process has written, the further
// ahead it is worth going.
static void map_ahead(Slot *slot, size_t needed)
{
    if (needed <= slot->mapped_to)
        return;
    const size_t page = (size_t)getpagesize();
    const size_t start = slot->mapped_to / page * page;
    const size_t ahead = smaller(slot->written / 4, AHEAD_MAX);
    const size_t end = smaller((needed + ahead + page - 1) / page * page, slot->size);
    if (end - start > 2 * page)
        madvise((uint8_t *)slot->shared + start, end - start, MADV_POPULATE_WRITE);
    slot->written += end - slot->mapped_to;
    slot->mapped_to = end;
}

static uint64_t position_of(const Slot *slot, size_t offset)
{
    return slot->shared->base + spool_padded(offset) - sizeof(SpoolSlot);
}

bool slot_begin(Slot *slot, SpoolRecord record, const char *command, const char *place)
{
    if (slot->shared &&
        (rewind_slot(slot->shared) >= FULL_TO_KEEP || !(slot->bell->state & BELL_SERVING)))
        release(slot);
    if (!slot->shared && !claim(slot, record.run))
        return false;

    record.position = slot->shared->head;
    record.label_size = (uint16_t)(strlen(setting()->label) + 1);
    record.command_size = (uint16_t)(strlen(command) + 1);
    record.path_size = (uint16_t)(strlen(place) + 1);
    slot->record_offset = sizeof(SpoolSlot) + (size_t)(record.position - slot->shared->base);
    slot->image_offset = slot->record_offset + spool_image_offset(&record);
    if (!grow(slot, slot->image_offset))
        return false;
    if (slot->mapped_to < slot->record_offset)
        slot->mapped_to = slot->record_offset;
    map_ahead(slot, slot->image_offset);
    uint8_t *at = mempcpy((uint8_t *)slot->shared + slot->record_offset, &record, sizeof record);
    at = mempcpy(at, setting()->label, record.label_size);
    at = mempcpy(at, command, record.command_size);
    memcpy(at, place, record.path_size);
    slot->gaps = (Gaps){0};
    point_at(slot, slot->image_offset);
    slot->shared->begun = position_of(slot, slot->image_offset);
    spool_ring(slot->bell, BELL_NEWS);
    return true;
}

// Makes room for one byte or more, unless the image has reached its limit.
static bool make_room(Slot *slot, size_t wanted)
{
    size_t stored = (size_t)(slot->at - slot_image(slot));
    if (stored == slot->gaps.examined + GAPS_WINDOW) {
        gaps_make(&slot->gaps, slot_image(slot));
        stored = slot->gaps.examined;
    }
    const size_t offset = slot->image_offset + stored;
    const size_t needed = offset + smaller(wanted, GAPS_WINDOW);
    const bool grown = grow(slot, needed);
    if (grown)
        map_ahead(slot, needed);
    point_at(slot, offset);
    return grown && slot->at < slot->end;
}

bool slot_append(Slot *slot, const void *bytes, size_t size)
{
    for (size_t done = 0, piece; done < size; done += piece) {
        if (slot->at == slot->end && !make_room(slot, size - done))
            return false;
        piece = smaller(size - done, (size_t)(slot->end - slot->at));
        slot->at = mempcpy(slot->at, (const uint8_t *)bytes + done, piece);
    }
    return true;
}

void slot_commit(Slot *slot, int64_t linked)
{
    SpoolSlot *shared = slot->shared;
    SpoolRecord *record = (SpoolRecord *)((uint8_t *)shared + slot->record_offset);
    record->linked = linked;
    record->stored_size = (uint32_t)(slot->at - slot_image(slot));
    record->image_size = (uint32_t)slot_image_size(slot);
    record->first_gap = slot->gaps.first;
    shared->head = position_of(slot, slot->image_offset + record->stored_size);
    slot->at = slot->end = NULL;
    const bool full = shared->head - shared->tail >= FULL_TO_CLAIM;
    spool_ring(slot->bell, full ? BELL_NEWS | BELL_URGENT : BELL_NEWS);
}
