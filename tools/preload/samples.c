// Takes the samples of a program that was linked with -pg. The C library writes their file by calls
// that no hook sees, so it is left to do that as usual, and the file is read back.
#include "tools/preload/environment.h"
#include "tools/preload/modules.h"
#include "tools/preload/place.h"
#include "tools/preload/preload.h"
#include "tools/preload/process.h"

#include <sys/file.h>

#define FILE_NAME "gmon.out"
#define OTHER_ENDING ".samples"
#define PREFIX_VARIABLE "GMON_OUT_PREFIX"

static int64_t linked; // 0 unless the samples are to be taken
static char path[PATH_MAX] LARGE;

// A mount folds the files that are aimed at it by itself.
static bool is_aimed_at_mount(void)
{
    static Directory directory LARGE;
    static Workspace work LARGE;
    const char *prefix = environment_find(environ, PREFIX_VARIABLE);
    if (!prefix || !place_resolve(&directory, AT_FDCWD, prefix,
                                  (size_t)(last_component(prefix) - prefix), &work))
        return false;
    return directory.in_other_mount || (setting()->flags[FLAG_MOUNTED] && place_of(directory.path));
}

HOOK(void, __monstartup, (unsigned long low, unsigned long high))
{
    const int saved_errno = errno;
    if (setting()->variable && post_spool() && !is_aimed_at_mount()) {
        linked = modules_link_time();
        process_watch();
    }
    errno = saved_errno;
    NEXT(__monstartup)(low, high);
}

// Every process in a directory writes the same file, so they take turns. What an earlier one left
// must not pass for this one's, if the C library fails.
static int open_in_turn(pid_t pid)
{
    char digits[DECIMAL_SIZE];
    const char *prefix = environment_find(environ, PREFIX_VARIABLE);
    const int flags = O_RDWR | O_CREAT | O_NOFOLLOW;
    int fd = -1;
    if (prefix && strlen(prefix) + 1 + sizeof digits <= sizeof path) {
        stpcpy(stpcpy(stpcpy(path, prefix), "."), decimal_text(digits, (uint32_t)pid));
        fd = system_open(path, flags, 0666);
    }
    fd = fd >= 0 ? fd : system_open(FILE_NAME, flags, 0666);
    while (fd >= 0 && SYSTEM_CALL(flock, fd, LOCK_EX) == -EINTR)
        continue;
    if (fd >= 0)
        SYSTEM_CALL(ftruncate, fd, 0);
    return fd;
}

// Whether `path` is a file, such as the program itself, or the directory that the process writes
// to.
static bool is_taken(void)
{
    struct stat status;
    struct stat here;
    return system_stat(AT_FDCWD, path, &status, 0) == 0 &&
           (!S_ISDIR(status.st_mode) ||
            (system_stat(AT_FDCWD, ".", &here, 0) == 0 && here.st_dev == status.st_dev &&
             here.st_ino == status.st_ino));
}

// As on a mount, the object lies in a directory that is named after the program. NULL if its path
// is too long.
static const char *find_place(void)
{
    const Setting *own = setting();
    const char *command = own->command && *own->command ? own->command : "unknown";
    if (own->directory_length + strlen(command) + sizeof "/" OTHER_ENDING "/" FILE_NAME >
        sizeof path)
        return NULL;
    char *end = stpcpy(stpcpy(mempcpy(path, own->directory, own->directory_length), "/"), command);
    stpcpy(is_taken() ? stpcpy(end, OTHER_ENDING) : end, "/" FILE_NAME);
    return path + own->home_length + 1;
}

static Room read_back(int fd, uint32_t *size)
{
    struct stat status;
    if (system_stat(fd, "", &status, AT_EMPTY_PATH) < 0 || status.st_size <= 0 ||
        status.st_size > SPOOL_IMAGE_MAX)
        return (Room){0};
    const Room image = room_take((size_t)status.st_size);
    if (image.bytes && system_read_at(fd, image.bytes, (size_t)status.st_size, 0) == status.st_size)
        *size = (uint32_t)status.st_size;
    return image;
}

// It waits for the engine, which has to look at the program before anyone can rebuild that.
static bool hand_over(pid_t pid, const void *image, uint32_t size)
{
    Post message;
    process_describe(&message, pid);
    message.record.kind = RECORD_DUMP;
    message.record.linked = linked;
    message.record.stored_size = message.record.image_size = size;
    message.texts[TEXT_PATH] = find_place();
    message.image = image;
    if (!size || !message.texts[TEXT_PATH] || !post_engine_serves() || !post(&message))
        return false;
    process_note_dump(pid);
    post_request(REQUEST_DRAIN, NULL, NULL);
    return true;
}

HOOK(void, _mcleanup, (void))
{
    const pid_t pid = linked ? (pid_t)SYSTEM_CALL(getpid) : 0;
    const int fd = linked && !system_confined ? open_in_turn(pid) : -1;
    NEXT(_mcleanup)();
    if (fd < 0)
        return;
    const int saved_errno = errno;
    uint32_t size = 0;
    auto_room image = read_back(fd, &size);
    SYSTEM_CALL(flock, fd, LOCK_UN);
    SYSTEM_CALL(close, fd);
    if (!hand_over(pid, image.bytes, size))
        process_note_plain_dump();
    linked = 0;
    errno = saved_errno;
}
