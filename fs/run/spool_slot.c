#include "fs/run/spool_slot.h"

#include "fs/base/system.h"

#include <sys/file.h>
#include <sys/mman.h>

// Small enough to stay in the processor's cache from here to the journal.
#define BATCH_SIZE (256 * UINT64_C(1024))

SlotReader slot_reader_named(uint32_t number)
{
    SlotReader slot = {.fd = -1};
    g_snprintf(slot.name, sizeof slot.name, "%04u", number);
    return slot;
}

bool slot_reader_open(SlotReader *slot, int directory)
{
    struct stat status;
    auto_fd fd = openat(directory, slot->name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0 || (size_t)status.st_size < sizeof(SpoolSlot))
        return false;
    SpoolSlot *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED)
        return false;
    slot->fd = steal_fd(&fd);
    slot->shared = shared;
    slot->cursor = shared->tail;
    return true;
}

void slot_reader_close(SlotReader *slot)
{
    if (slot->shared)
        munmap(g_steal_pointer(&slot->shared), sizeof(SpoolSlot));
    close_fd(&slot->fd);
}

uint64_t slot_reader_head(SlotReader *slot)
{
    if (slot->shared->begun > slot->shared->head && flock(slot->fd, LOCK_EX | LOCK_NB) == 0) {
        spool_close_abandoned(slot->shared);
        flock(slot->fd, LOCK_UN);
    }
    return slot->shared->head;
}

static int read_at_cursor(const SlotReader *slot, uint64_t size, GByteArray *buffer)
{
    const uint64_t offset = slot->cursor - slot->shared->base;
    struct stat file;
    if (offset > INT32_MAX ||
        (size > BATCH_SIZE && fstat(slot->fd, &file) == 0 && size > (uint64_t)file.st_size))
        return -EBADMSG;
    g_byte_array_set_size(buffer, (guint)size);
    const ssize_t got = pread(slot->fd, buffer->data, size, (off_t)(sizeof(SpoolSlot) + offset));
    if (got < 0)
        return -errno;
    g_byte_array_set_size(buffer, (guint)got);
    return 0;
}

int slot_reader_fetch(const SlotReader *slot, uint64_t head, GByteArray *buffer)
{
    Handover first;
    const uint64_t pending = head - slot->cursor;
    TRY(read_at_cursor(slot, MIN(pending, BATCH_SIZE), buffer));
    HandoverState state = handover_parse(span_of(buffer), slot->cursor, &first);
    if (state == HANDOVER_PARTIAL && first.size <= pending) {
        TRY(read_at_cursor(slot, first.size, buffer));
        state = handover_parse(span_of(buffer), slot->cursor, &first);
    }
    return state == HANDOVER_WHOLE ? 0 : -EBADMSG;
}

bool slot_reader_remove(SlotReader *slot, int directory)
{
    const SpoolSlot *shared = slot->shared;
    return flock(slot->fd, LOCK_EX | LOCK_NB) == 0 && shared->tail == shared->head &&
           shared->begun <= shared->head && unlinkat(directory, slot->name, 0) == 0;
}
