#include "tools/preload/dumps.h"

#include "tools/preload/clang.h"
#include "tools/preload/clang_tables.h"
#include "tools/preload/ends.h"
#include "tools/preload/gcc_objects.h"
#include "tools/preload/image.h"
#include "tools/preload/llvm.h"
#include "tools/preload/modules.h"
#include "tools/preload/names.h"
#include "tools/preload/packet.h"
#include "tools/preload/preload.h"
#include "tools/preload/process.h"
#include "tools/preload/runtime.h"
#include "tools/preload/versions.h"

#include <stdarg.h>
#include <stdio.h>

enum { LEFT_OUT = -2, STAMP_OFFSET = 8 };

// Never NULL, which a program may pass for a stream.
#define NO_STREAM ((FILE *)&dump)

// The thread between open and fclose has the turn, which guards all this.
static struct {
    FILE *stream; // It stands for the open dump and reads as empty. stdio does what is not hooked.
    Image image;
    Aim aim;
    pid_t pid;
    bool is_open, from_clang;
    bool is_packed;            // The packet has it, and not the image.
    uint32_t runs;             // in the packet
    uint32_t files_to_discard; // because their counts came from memory
    int64_t round_began;
    uint64_t first_path; // of this round
} dump = {NO_STREAM};

void dumps_forget_parent(void)
{
    dump.round_began = 0;
    dump.files_to_discard = 0;
    dump.is_open = false;
    gcc_mend_list();
    clang_restore_table();
    versions_forget_parent();
}

void dumps_reserve(void)
{
    if (turn_take()) {
        image_reserve(&dump.image);
        packet_reserve();
        turn_give_back();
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

static ssize_t append(void *image, const char *bytes, size_t size)
{
    if (image_append(image, bytes, size))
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
static int seek_nowhere(void *image, off64_t *offset, int whence)
{
    const off64_t size = (off64_t)image_size(image);
    *offset += whence == SEEK_SET ? 0 : size;
    return *offset == size ? 0 : -1;
}

static FILE *open_unbuffered(Image *image)
{
    FILE *stream =
        LIBC(fopencookie)(image, "r+", (cookie_io_functions_t){read_nothing, append, seek_nowhere});
    if (stream)
        LIBC(setvbuf)(stream, NULL, _IONBF, 0);
    return stream;
}

FILE *dumps_open_empty_stream(void)
{
    static const Image full = {.failed = true}; // so nothing changes it
    return open_unbuffered((Image *)&full);
}

static bool open_stream(void)
{
    FILE *stream = open_unbuffered(&dump.image);
    dump.stream = stream ? stream : NO_STREAM;
    return stream;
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
    if (!post_engine_serves())
        return setting()->flags[FLAG_MOUNTED] ? names_open_in_mount() : -1;
    if (versions_begin_dump(path, &dump.aim, from_clang))
        return LEFT_OUT;
    if (!names_make(&dump.aim, from_clang) || !image_begin(&dump.image) || !open_stream()) {
        versions_end_dump(&dump.aim, NULL, from_clang);
        return -1;
    }
    dump.from_clang = from_clang;
    dump.is_packed = false;
    report_opening();
    dump.is_open = true;
    runtime_set_dumping(dump.pid);
    return DUMP_FD;
}

static void close_stream(void)
{
    FILE *stream = dump.stream;
    dump.stream = NO_STREAM;
    LIBC(fclose)(stream);
}

static bool begin_discarding(const char *path)
{
    enum { FILES_OF_CUT_DUMP = 2 };
    dump.from_clang = false;
    if (!image_begin(&dump.image) || !open_stream())
        return false;
    if (capture_in_place_of_dump(path))
        dump.files_to_discard = FILES_OF_CUT_DUMP;
    else
        close_stream();
    return dump.files_to_discard;
}

// The turn is kept from the first of the two files to the end of the second.
static bool goes_on_discarding(void)
{
    if (!turn_is_mine() || !dump.files_to_discard)
        return false;
    gcc_mend_list();
    return true;
}

static int open_with_turn(const char *path, bool from_clang)
{
    if (from_clang) {
        exposed.clang_has_dumped |= !clang_running_capture();
    } else {
        if (!exposed.gcc_has_dumped && begin_discarding(path))
            return DUMP_FD;
        exposed.gcc_has_dumped = true;
    }
    return begin(path, from_clang);
}

static void end_turn(void)
{
    if (!clang_running_capture())
        ends_finish_capture();
}

int dump_open(const char *path, int flags, const void *caller)
{
    if (goes_on_discarding())
        return DUMP_FD;
    const bool from_clang = !(flags & O_CREAT);
    const bool has_turn = clang_running_capture() || ends_begin_capture();
    const int fd = has_turn ? open_with_turn(path, from_clang) : -1;
    if (fd == DUMP_FD && from_clang)
        clang_hide_table(path, (uintptr_t)caller);
    if (has_turn && fd != DUMP_FD)
        end_turn();
    if (fd == -1) {
        exposed.gcc_has_dumped |= !from_clang;
        process_note_plain_dump();
    }
    return fd < 0 ? -1 : fd;
}

bool dump_is_open(void)
{
    return turn_is_mine() && dump.is_open;
}

static bool is_dump(int fd)
{
    return fd == DUMP_FD && turn_is_mine();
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
    FILE *of_llvm = llvm_stream_of(fd);
    return of_llvm ? of_llvm : is_dump(fd) ? dump.stream : NEXT(fdopen)(fd, mode);
}

__attribute__((noinline)) static size_t write_slowly(const void *bytes, size_t size, size_t count,
                                                     FILE *file, const void *caller)
{
    if (llvm_write(bytes, size * count, file, caller))
        return count;
    if (file != dump.stream)
        return REMEMBERED(fwrite, symbol_next("fwrite"))(bytes, size, count, file);
    // clang writes its whole file at once.
    const bool fits = dump.from_clang && image_size(&dump.image) == 0 &&
                      clang_pack_image(bytes, size * count, &dump.aim, &dump.runs);
    dump.is_packed = fits && packet_finish(&(Post){0}, dump.runs, 0);
    dump.image.failed |= fits && !dump.is_packed; // These bytes may lack the functions.
    return dump.is_packed || append(&dump.image, bytes, size * count) ? count : 0;
}

// From GCC 12 on, this is called for every word of a dump. It fits one cache line.
__attribute__((aligned(64)))
HOOK(size_t, fwrite, (const void *bytes, size_t size, size_t count, FILE *file))
{
    if (file != dump.stream || size * count != sizeof(uint32_t))
        return write_slowly(bytes, size, count, file, __builtin_return_address(0));
    uint8_t *at = dump.image.at;
    if ((uintptr_t)at + sizeof(uint32_t) > (uintptr_t)dump.image.end)
        return write_slowly(bytes, size, count, file, __builtin_return_address(0));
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
    const Capture *capture = clang_running_capture();
    record->kind = RECORD_DUMP;
    record->linked = link_time();
    record->ending = capture ? capture->ending : ENDING_DUMPED;
    record->number = RECORD_WAS_OPENED | (dump.aim.made_file ? RECORD_MADE_FILE : 0) |
                     (capture && capture->kind == CAPTURE_FLUSH ? RECORD_IS_FLUSH : 0);
    process_set_label(&message, capture ? capture->label : NULL, dump.aim.label);
    if (dump.is_packed) {
        packet_finish(&message, dump.runs, 0);
    } else {
        message.texts[TEXT_PATH] = dump.aim.place;
        message.image = image_finish(&dump.image, record);
    }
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
        return llvm_close(file) ? 0 : NEXT(fclose)(file);
    const int saved_errno = errno;
    const bool is_discarded = dump.files_to_discard > 0;
    if (is_discarded && --dump.files_to_discard > 0)
        return 0;
    dump.is_open = false;
    clang_restore_table();
    close_stream();
    const bool whole = is_discarded || (hand_over() && !dump.image.failed);
    runtime_set_dumping(0);
    end_turn();
    errno = saved_errno;
    return whole ? 0 : EOF;
}
