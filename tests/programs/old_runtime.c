/* Usage: old_runtime IMAGE. At exit it writes IMAGE to PROFILE as the runtimes of GCC 4.7 to 6
 * would: from a handler and not a destructor, and only if it can learn the file's size. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef PROFILE
#define PROFILE "old.gcda"
#endif

static char image[1 << 16];
static size_t size;

static void dump(void)
{
    if (getenv("GCOV_PREFIX_STRIP") || getenv("GCOV_PREFIX"))
        _exit(2);
    struct flock lock = {.l_type = F_WRLCK, .l_pid = getpid()};
    const int fd = open(PROFILE, O_RDWR | O_CREAT, 0666);
    if (fd < 0)
        mkdir(".", 0755);
    fcntl(fd, F_SETLKW, &lock);
    FILE *file = fdopen(fd, "r+b");
    struct stat status;
    if (!file || fstat(fd, &status) < 0 || status.st_size != 0)
        _exit(3);
    setbuf(file, NULL);
    if (fgetc(file) != EOF || fseek(file, 0, SEEK_SET) != 0 || fwrite(image, size, 1, file) != 1 ||
        fclose(file) != 0)
        _exit(4);
}

int main(int argc, char **argv)
{
    FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
    if (!file)
        return 1;
    size = fread(image, 1, sizeof image, file);
    return fclose(file) || atexit(dump);
}
