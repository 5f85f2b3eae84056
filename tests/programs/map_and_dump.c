/* Usage: map_and_dump FILE PATH IMAGE COUNT. Dumps IMAGE to PATH that many times, while other
 * threads keep the lock on the process's memory busy with page faults in FILE, which has 1 MiB. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SIZE = 1 << 20, PAGE = 4096, MAPPERS = 3 };

static void *map_forever(void *file)
{
    for (int round = 0;; round++) {
        const int fd = open(file, O_RDONLY);
        char *bytes = mmap(NULL, SIZE, PROT_READ, MAP_SHARED | round % 2 * MAP_POPULATE, fd, 0);
        if (bytes == MAP_FAILED)
            _exit(1);
        for (int at = 0; at < SIZE; at += PAGE)
            (void)((volatile char *)bytes)[at];
        munmap(bytes, SIZE);
        close(fd);
    }
}

/* While it waits for the lock, so does everyone who comes later. */
static void *allocate_forever(void *unused)
{
    for (;;)
        munmap(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), PAGE);
    return unused;
}

int main(int argc, char **argv)
{
    char image[PAGE];
    const ssize_t size = argc == 5 ? read(open(argv[3], O_RDONLY), image, sizeof image) : -1;
    if (size <= 0)
        return 2;
    for (int i = 0; i < MAPPERS; i++)
        pthread_create(&(pthread_t){0}, NULL, map_forever, argv[1]);
    pthread_create(&(pthread_t){0}, NULL, allocate_forever, NULL);
    for (long left = strtol(argv[4], NULL, 10); left > 0; left--) {
        const int fd = open(argv[2], O_RDWR | O_CREAT, 0666);
        if (write(fd, image, (size_t)size) != size || close(fd) < 0)
            return 1;
        usleep(100); /* or the daemon would not look at the process again */
    }
    return 0;
}
