#include "fs/store/journal.h"

#include "fs/base/log.h"
#include "fs/base/system.h"

#include <inttypes.h>
#include <libdeflate.h>

#define SEGMENT_PREFIX "journal-"
#define SEGMENT_SIZE_MAX (4096 * MIB)
#define ALLOCATION_STEP MIB
#define BUFFER_KEPT (8 * MIB)

// Little-endian. The checksum covers the rest of the head and the changes.
typedef struct {
    uint32_t checksum, size;
    uint64_t number;
} FrameHead;

typedef struct {
    char *name;
    uint64_t last_frame;
} Segment;

struct Journal {
    int directory;
    GQueue segments; // oldest first
    int fd;          // of the last one; -1 until there is something to write
    size_t length, allocated;
    uint64_t since_rotation;

    // Frames that could not be written yet, then the open one, whose head is still blank.
    GByteArray *buffer;
    size_t open_start;
    uint64_t open_frame, first_unwritten;

    uint64_t lost_frame; // the last at which a replay had to stop although more followed
    bool inspecting;
};

static uint32_t checksum_of(const uint8_t *frame, size_t size)
{
    return libdeflate_crc32(0, frame + sizeof(uint32_t),
                            sizeof(FrameHead) - sizeof(uint32_t) + size);
}

static void segment_free(void *data)
{
    g_free(((Segment *)data)->name);
    g_free(data);
}

static void add_segment(Journal *journal, const char *name, uint64_t last_frame)
{
    Segment *segment = g_new(Segment, 1);
    *segment = (Segment){g_strdup(name), last_frame};
    g_queue_push_tail(&journal->segments, segment);
}

// Only the last write can have been cut short, and then nothing follows it.
static bool is_unfinished(Span rest, size_t size)
{
    for (size_t at = sizeof(FrameHead) + size; at < rest.size; at++)
        if (rest.data[at])
            return false;
    return true;
}

// Returns whether it held a frame that was next in line.
static bool replay_segment(Journal *journal, Span bytes, FrameVisitor *replay, void *context)
{
    const uint64_t first = journal->open_frame;
    for (size_t at = 0, size; bytes.size - at >= sizeof(FrameHead);
         at += sizeof(FrameHead) + size) {
        FrameHead head;
        memcpy(&head, bytes.data + at, sizeof head);
        size = GUINT32_FROM_LE(head.size);
        const uint64_t number = GUINT64_FROM_LE(head.number);
        if (size == 0 || size > bytes.size - at - sizeof head || number > journal->open_frame ||
            checksum_of(bytes.data + at, size) != GUINT32_FROM_LE(head.checksum)) {
            if (!is_unfinished((Span){bytes.data + at, bytes.size - at}, size))
                journal->lost_frame = journal->open_frame;
            break;
        }
        if (number == journal->open_frame)
            replay(journal->open_frame++, (Span){bytes.data + at + sizeof head, size}, context);
    }
    return journal->open_frame > first;
}

static int replay_all(Journal *journal, FrameVisitor *replay, void *context)
{
    g_autoptr(GPtrArray) entries = NULL;
    TRY(list_directory(journal->directory, &entries));
    FOR_EACH (const DirectoryEntry, entry, entries) {
        if (!g_str_has_prefix(entry->name, SEGMENT_PREFIX))
            continue;
        g_autoptr(GBytes) bytes = NULL;
        TRY(read_file_at(journal->directory, entry->name, SEGMENT_SIZE_MAX, &bytes));
        // Frames past a gap must go before their numbers are used again.
        if (replay_segment(journal, span_of_bytes(bytes), replay, context))
            add_segment(journal, entry->name, journal->open_frame - 1);
        else if (!journal->inspecting && (unlinkat(journal->directory, entry->name, 0) < 0 ||
                                          fsync(journal->directory) < 0))
            return -errno;
    }
    return 0;
}

static void start_frame(Journal *journal)
{
    journal->open_start = journal->buffer->len;
    g_byte_array_set_size(journal->buffer, (guint)(journal->open_start + sizeof(FrameHead)));
}

int journal_open(int store_directory, uint64_t stored, FrameVisitor *replay, void *context,
                 Journal **journal)
{
    Journal *opened = g_new(Journal, 1);
    *opened = (Journal){.directory = store_directory,
                        .fd = -1,
                        .buffer = g_byte_array_new(),
                        .open_frame = stored + 1};
    const int status = replay_all(opened, replay, context);
    if (status < 0) {
        journal_close(opened);
        return fail(-status, "cannot read the journal: %s", strerror(-status));
    }
    if (opened->lost_frame)
        say(JOURNAL_LOST_FRAME, opened->lost_frame);
    opened->first_unwritten = opened->open_frame;
    start_frame(opened);
    *journal = opened;
    return 0;
}

static void count_frame(uint64_t frame, Span changes, void *count)
{
    (void)frame, (void)changes;
    ++*(uint64_t *)count;
}

int journal_inspect(int store_directory, uint64_t stored, uint64_t *frames, uint64_t *lost_frame)
{
    Journal journal = {.directory = store_directory, .open_frame = stored + 1, .inspecting = true};
    const int status = replay_all(&journal, count_frame, frames);
    *lost_frame = journal.lost_frame;
    g_queue_clear_full(&journal.segments, segment_free);
    return status;
}

void journal_close(Journal *journal)
{
    close_fd(&journal->fd);
    g_queue_clear_full(&journal->segments, segment_free);
    g_byte_array_unref(journal->buffer);
    g_free(journal);
}

static int start_segment(Journal *journal)
{
    g_autofree char *name = g_strdup_printf(SEGMENT_PREFIX "%016" PRIx64, journal->first_unwritten);
    journal->fd = openat(journal->directory, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (journal->fd < 0)
        return -errno;
    journal->length = journal->allocated = 0;
    const Segment *last = g_queue_peek_tail(&journal->segments);
    if (!last || !g_str_equal(last->name, name))
        add_segment(journal, name, journal->first_unwritten - 1);
    return 0;
}

static int allocate(Journal *journal, size_t size)
{
    if (journal->fd < 0)
        TRY(start_segment(journal));
    if (journal->length + size <= journal->allocated)
        return 0;
    const size_t more = journal->length + size - journal->allocated + ALLOCATION_STEP;
    if (fallocate(journal->fd, 0, (off_t)journal->allocated, (off_t)more) < 0 &&
        errno != EOPNOTSUPP) {
        const int error = -errno;
        // ext4 keeps what it got, which the store needs more.
        return ftruncate(journal->fd, (off_t)journal->allocated) < 0 ? -errno : error;
    }
    journal->allocated += more;
    return 0;
}

static int write_ended_frames(Journal *journal)
{
    const size_t size = journal->open_start;
    if (size == 0)
        return 0;
    if (journal->fd < 0)
        TRY(start_segment(journal));
    const int status =
        write_all(journal->fd, (Span){journal->buffer->data, size}, (off_t)journal->length);
    if (status < 0) {
        // The next try starts a new file, and so uses other blocks of the disk.
        close_fd(&journal->fd);
        return status;
    }
    journal->length += size;
    journal->allocated = MAX(journal->allocated, journal->length);
    journal->first_unwritten = journal->open_frame;
    ((Segment *)g_queue_peek_tail(&journal->segments))->last_frame = journal->open_frame - 1;
    journal->open_start = 0;
    g_byte_array_remove_range(journal->buffer, 0, (guint)size);
    if (size > BUFFER_KEPT) {
        g_autoptr(GByteArray) large = journal->buffer;
        journal->buffer = g_byte_array_append(g_byte_array_new(), large->data, large->len);
    }
    return 0;
}

int journal_reserve(Journal *journal, size_t size)
{
    TRY(write_ended_frames(journal));
    return allocate(journal, journal->buffer->len + size);
}

GByteArray *journal_buffer(Journal *journal)
{
    return journal->buffer;
}

uint64_t journal_open_frame(const Journal *journal)
{
    return journal->open_frame;
}

int journal_flush(Journal *journal)
{
    const size_t size = journal->buffer->len - journal->open_start - sizeof(FrameHead);
    if (size) {
        uint8_t *frame = journal->buffer->data + journal->open_start;
        FrameHead head = {0, GUINT32_TO_LE((uint32_t)size), GUINT64_TO_LE(journal->open_frame)};
        memcpy(frame, &head, sizeof head);
        head.checksum = GUINT32_TO_LE(checksum_of(frame, size));
        memcpy(frame, &head, sizeof head);
        journal->open_frame++;
        journal->since_rotation += size;
        start_frame(journal);
    }
    return write_ended_frames(journal);
}

void journal_rotate(Journal *journal)
{
    close_fd(&journal->fd);
    journal->since_rotation = 0;
}

uint64_t journal_bytes_since_rotation(const Journal *journal)
{
    return journal->since_rotation;
}

void journal_release(Journal *journal, uint64_t stored, GPtrArray *names)
{
    const guint in_use = journal->fd >= 0;
    while (journal->segments.length > in_use) {
        const Segment *oldest = g_queue_peek_head(&journal->segments);
        // An empty one has the name that the next will get.
        const bool name_may_return = g_ascii_strtoull(oldest->name + strlen(SEGMENT_PREFIX), NULL,
                                                      16) >= journal->first_unwritten;
        if (oldest->last_frame > stored || name_may_return)
            break;
        g_ptr_array_add(names, g_strdup(oldest->name));
        segment_free(g_queue_pop_head(&journal->segments));
    }
}
