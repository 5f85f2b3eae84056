#include "tools/preload/dumps.h"

#include "tools/preload/image.h"
#include "tools/preload/modules.h"
#include "tools/preload/names.h"
#include "tools/preload/preload.h"
#include "tools/preload/process.h"
#include "tools/preload/runtime.h"
#include "tools/preload/versions.h"

#include <stdarg.h>
#include <stdio.h>

enum { DUMP_FD = INT_MAX, LEFT_OUT = -2, STAMP_OFFSET = 8 };

#define PATIENCE_NS INT64_C(10000000000)
#define LIFE_TRUSTED_NS INT64_C(20000000)

// Never NULL, which a program may pass for a stream.
#define NO_STREAM ((FILE *)&dump)

static struct {
    FILE *
        stream; // stands for the open dump; it reads as empty, and stdio answers what is not hooked
    Image image;
    _Atomic(const void *) owner; // the thread between open and fclose; guards all the rest
    Aim aim;
    pid_t pid;
    bool from_clang;
    int64_t round_began, engine_seen;
    uint64_t first_path; // of this round
} dump = {NO_STREAM};

static const void *this_thread(void)
{
    return &errno;
}

void dumps_prepare(void)
{
    names_prepare();
    dump.engine_seen = system_coarse_time();
}

void dumps_forget_parent(void)
{
    dump.owner = NULL;
    dump.round_began = 0;
    versions_forget_parent();
}

// Fails in a signal handler that interrupted a dump, and if another thread never finishes its own.
static bool take_turn(void)
{
    for (int64_t start = 0; dump.owner != this_thread();) {
        if (atomic_compare_exchange_strong(&dump.owner, &(const void *){NULL}, this_thread()))
            return true;
        start = start ? start : system_coarse_time();
        if (system_coarse_time() - start > PATIENCE_NS)
            break;
        if (!system_confined)
            SYSTEM_CALL(nanosleep, &((struct timespec){.tv_nsec = 100000}));
    }
    return false;
}

void dumps_reserve(void)
{
    if (take_turn()) {
        image_reserve(&dump.image);
        dump.owner = NULL;
    }
}

// What was looked up for one file serves the next ones, until the runtime starts again or the clock
// ticks. clang's gives no sign that it starts, other than that its first file comes again.
static bool is_new_round(const char *path)
{
    const int64_t time = system_coarse_time();
    const uint64_t key = spool_name_key(path, strlen(path));
    if (!runtime_take_new_round() && time == dump.round_began && key != dump.first_path)
        return false;
    dump.round_began = time;
    dump.first_path = key;
    return true;
}

static bool engine_serves(void)
{
    if (!post_spool())
        return false;
    if ((uint64_t)(dump.round_began - dump.engine_seen) < LIFE_TRUSTED_NS)
        return true;
    dump.engine_seen = post_engine_lives() ? dump.round_began : 0;
    return dump.engine_seen;
}

static ssize_t append(void *cookie, const char *bytes, size_t size)
{
    (void)cookie;
    if (image_append(&dump.image, bytes, size))
        return (ssize_t)size;
    errno = ENOSPC;
    return 0;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the type is stdio's
static ssize_t read_nothing(void *cookie, char *bytes, size_t size)
{
    (void)cookie, (void)bytes, (void)size;
    return 0;
}

// Runtimes seek only to where they are.
static int seek_nowhere(void *cookie, off64_t *offset, int whence)
{
    (void)cookie;
    const off64_t size = (off64_t)image_size(&dump.image);
    *offset += whence == SEEK_SET ? 0 : size;
    return *offset == size ? 0 : -1;
}

static bool open_stream(void)
{
    FILE *stream =
        LIBC(fopencookie)(NULL, "r+", (cookie_io_functions_t){read_nothing, append, seek_nowhere});
    if (!stream)
        return false;
    LIBC(setvbuf)(stream, NULL, _IONBF, 0);
    dump.stream = stream;
    return true;
}

// So that the engine can tell a process that dies in mid-dump.
static void report_opening(void)
{
    Post message;
    process_describe(&message, dump.pid);
    post(&(Post){{.kind = RECORD_OPENED, .run = message.record.run, .pid = (uint32_t)dump.pid}});
}

static int begin(const char *path, bool from_clang)
{
    if (is_new_round(path)) {
        names_begin_round();
        versions_begin_round();
        dump.pid = (pid_t)SYSTEM_CALL(getpid);
    }
    if (!names_find(path, &dump.aim))
        return -1;
    if (!engine_serves())
        return setting()->flags[FLAG_MOUNTED] ? names_open_in_mount() : -1;
    if (versions_begin_dump(path, &dump.aim, from_clang))
        return LEFT_OUT;
    if (!names_make(&dump.aim, from_clang) || !image_begin(&dump.image) || !open_stream()) {
        versions_end_dump(&dump.aim, NULL, from_clang);
        return -1;
    }
    dump.from_clang = from_clang;
    report_opening();
    runtime_set_dumping(dump.pid);
    return DUMP_FD;
}

int dump_open(const char *path, int flags)
{
    const bool has_turn = take_turn();
    const int fd = has_turn ? begin(path, !(flags & O_CREAT)) : -1;
    if (has_turn && fd != DUMP_FD)
        dump.owner = NULL;
    if (fd == -1)
        process_note_plain_dump();
    return fd < 0 ? -1 : fd;
}

static bool is_dump(int fd)
{
    return fd == DUMP_FD && dump.owner == this_thread();
}

#define HOOK_FCNTL(name)                                            \
    HOOK(int, name, (int fd, int command, ...))                     \
    {                                                               \
        va_list rest;                                               \
        va_start(rest, command);                                    \
        void *argument = va_arg(rest, void *);                      \
        va_end(rest);                                               \
        return is_dump(fd) ? 0 : NEXT(name)(fd, command, argument); \
    }
HOOK_FCNTL(fcntl)
HOOK_FCNTL(fcntl64)

// Up to GCC 6 the runtime gives up if this fails, and reads only the size. Some of these calls take
// a shorter structure, but none that ends before that field.
static int describe_as_empty(void *status)
{
    __builtin_memset(status, 0, offsetof(struct stat, st_size) + sizeof(off_t));
    return 0;
}

#define HOOK_FSTAT(name, parameters, arguments)                                    \
    HOOK(int, name, parameters)                                                    \
    {                                                                              \
        return is_dump(fd) ? describe_as_empty(status) : PASS_ON(name, arguments); \
    }
HOOK_FSTAT(fstat, (int fd, void *status), (fd, status))
HOOK_FSTAT(fstat64, (int fd, void *status), (fd, status))
HOOK_FSTAT(__fxstat, (int version, int fd, void *status), (version, fd, status))
HOOK_FSTAT(__fxstat64, (int version, int fd, void *status), (version, fd, status))

HOOK(FILE *, fdopen, (int fd, const char *mode))
{
    return is_dump(fd) ? dump.stream : NEXT(fdopen)(fd, mode);
}

__attribute__((noinline)) static size_t write_slowly(const void *bytes, size_t size, size_t count,
                                                     FILE *file)
{
    if (file != dump.stream)
        return REMEMBERED(fwrite, symbol_next("fwrite"))(bytes, size, count, file);
    return append(NULL, bytes, size * count) ? count : 0;
}

// From GCC 12 on, this is called for every word of a dump. It fits one cache line.
__attribute__((aligned(64)))
HOOK(size_t, fwrite, (const void *bytes, size_t size, size_t count, FILE *file))
{
    if (file != dump.stream || size * count != sizeof(uint32_t))
        return write_slowly(bytes, size, count, file);
    uint8_t *at = dump.image.at;
    if ((uintptr_t)at + sizeof(uint32_t) > (uintptr_t)dump.image.end)
        return write_slowly(bytes, size, count, file);
    __builtin_memcpy(at, bytes, sizeof(uint32_t));
    dump.image.at = at + sizeof(uint32_t);
    return count;
}

// Only where the stamp cannot tell an old program from a rebuilt one is this worth its cost.
static int64_t link_time(void)
{
    const uint8_t *stamp = dump.image.start + STAMP_OFFSET;
    const bool is_fixed = stamp + 4 <= dump.image.at && memcmp(stamp, "\xff\xff\xff\xff", 4) == 0;
    return dump.from_clang || is_fixed ? modules_link_time() : 0;
}

static bool hand_over(void)
{
    Post message;
    process_describe(&message, dump.pid);
    SpoolRecord *record = &message.record;
    record->kind = RECORD_DUMP;
    record->linked = link_time();
    record->number = dump.aim.made_file ? RECORD_MADE_FILE : 0;
    message.texts[TEXT_PATH] = dump.aim.place;
    if (dump.aim.label) {
        record->number |= RECORD_ESCAPED_LABEL;
        record->text_sizes[TEXT_LABEL] = 0;
        message.texts[TEXT_LABEL] = dump.aim.label;
    }
    message.image = image_finish(&dump.image, record);
    const bool posted = post(&message);
    const bool kept = versions_end_dump(&dump.aim, posted ? &dump.image : NULL, dump.from_clang);
    if (!posted)
        return false;
    if (!kept)
        process_note_plain_dump();
    if (process_note_dump(dump.pid) || dump.aim.has_alias)
        post_request(REQUEST_WRITE, dump.aim.place, dump.aim.outside);
    return kept;
}

HOOK(int, fclose, (FILE * file))
{
    if (file != dump.stream)
        return NEXT(fclose)(file);
    const int saved_errno = errno;
    dump.stream = NO_STREAM;
    LIBC(fclose)(file);
    const bool whole = hand_over() && !dump.image.failed;
    runtime_set_dumping(0);
    atomic_store_explicit(&dump.owner, NULL, memory_order_release);
    errno = saved_errno;
    return whole ? 0 : EOF;
}
