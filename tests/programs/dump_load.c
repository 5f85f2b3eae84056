/* Usage: dump_load DIR FIRST COUNT WRITERS OBJECTS SLOTS
 *
 * Writes the dumps numbered from FIRST with the calls of GCC's runtime. Dump N goes to object
 * N % OBJECTS and is 1 in its counter N / OBJECTS % SLOTS, so the sums tell which arrived, and how
 * often. It stops early at SIGTERM or when the mount dies, and prints as JSON what it was told.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { WRITERS_MAX = 256, SLOTS_MAX = 1024, HEAD = 15, BLOCK = 4096, PER_DIRECTORY = 1000 };

static int directory;
static long first, count, objects, slots;
static atomic_long next, slowest;
static atomic_bool stopping;
static bool *failed;

static long microseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static int open_object(long object)
{
    char parent[24];
    char path[64];
    snprintf(parent, sizeof parent, "d%ld", object / PER_DIRECTORY);
    snprintf(path, sizeof path, "%s/%ld.gcda", parent, object);
    const int fd = openat(directory, path, O_RDWR | O_CREAT, 0666);
    if (fd >= 0 || errno != ENOENT)
        return fd;
    mkdirat(directory, parent, 0777);
    return openat(directory, path, O_RDWR | O_CREAT, 0666);
}

static bool dump(long number)
{
    uint32_t words[HEAD + 2 * SLOTS_MAX + 1] = {
        0x67636461, 0x4232322a, 7, 9,          0xa1000000,         8, 1, 1, 0x01000000, 12,
        1,          2,          3, 0x01a10000, 8 * (uint32_t)slots};
    words[HEAD + 2 * (number / objects % slots)] = 1;
    const ssize_t size = 4 * (HEAD + 2 * slots + 1);
    const int fd = open_object(number % objects);
    if (fd < 0) {
        if (errno == ENOTCONN)
            stopping = true;
        return false;
    }
    char byte;
    bool good = read(fd, &byte, 1) <= 0;
    for (ssize_t at = 0; good && at < size; at += BLOCK) {
        const ssize_t piece = size - at < BLOCK ? size - at : BLOCK;
        good = write(fd, (const char *)words + at, (size_t)piece) == piece;
    }
    return close(fd) == 0 && good;
}

static void *write_dumps(void *unused)
{
    for (long index; !stopping && (index = next++) < count;) {
        const long start = microseconds();
        failed[index] = !dump(first + index);
        const long taken = microseconds() - start;
        if (taken > slowest)
            slowest = taken;
    }
    return unused;
}

static void stop(int number)
{
    (void)number;
    stopping = true;
}

int main(int argc, char **argv)
{
    if (argc != 7)
        return 2;
    directory = open(argv[1], O_RDONLY | O_DIRECTORY);
    first = strtol(argv[2], NULL, 10);
    count = strtol(argv[3], NULL, 10);
    const long writers = strtol(argv[4], NULL, 10);
    objects = strtol(argv[5], NULL, 10);
    slots = strtol(argv[6], NULL, 10);
    failed = calloc((size_t)count, sizeof *failed);
    if (directory < 0 || !failed || writers > WRITERS_MAX || slots > SLOTS_MAX)
        return 2;
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = stop, .sa_flags = SA_RESTART}, NULL);
    puts("ready");
    fflush(stdout);

    pthread_t threads[WRITERS_MAX];
    for (long i = 0; i < writers; i++)
        if (pthread_create(&threads[i], NULL, write_dumps, NULL) != 0)
            return 1;
    for (long i = 0; i < writers; i++)
        pthread_join(threads[i], NULL);

    const long tried = next < count ? next : count;
    printf("{\"tried\": %ld, \"slowest\": %f, \"failed\": [", tried, (double)slowest / 1e6);
    for (long i = 0, listed = 0; i < tried; i++)
        if (failed[i])
            printf("%s%ld", listed++ ? ", " : "", first + i);
    puts("]}");
    return 0;
}
