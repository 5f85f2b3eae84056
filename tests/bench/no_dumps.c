// Preloaded, it throws dumps away, as a yardstick: what is left is the program and its runtime,
// which no way of collecting can speed up. It throws all other output of fwrite away too.
#undef _FILE_OFFSET_BITS

#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/fcntl.h>

int open(const char *path, int flags, unsigned mode);
int fcntl(int fd, int command, void *argument);

int open(const char *path, int flags, unsigned mode)
{
    return (int)syscall(SYS_openat, AT_FDCWD, strstr(path, ".gcda") ? "/dev/null" : path, flags,
                        mode);
}

// Or all would wait for the lock on /dev/null.
int fcntl(int fd, int command, void *argument)
{
    return command == F_SETLKW ? 0 : (int)syscall(SYS_fcntl, fd, command, argument);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
size_t fwrite(const void *bytes, size_t size, size_t count, FILE *file)
{
    (void)bytes, (void)size, (void)file;
    return count;
}
