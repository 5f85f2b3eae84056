/* Usage: habits MODE [ARGUMENT]. What programs do that a preloaded library must put up with. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void __gcov_dump(void);
void __gcov_reset(void);

static volatile long sink;

static void work(void)
{
    sink += 1;
}

static void dump_and_reset(void)
{
    __gcov_dump();
    __gcov_reset();
}

static void close_everything(void)
{
    for (int fd = 0; fd < 1024; fd++)
        close(fd);
}

static void *print_lines(void *unused)
{
    for (int line = 0; line < 2000; line++)
        fwrite("abc\n", 4, 1, stdout);
    return unused;
}

static int dump_beside_threads(void)
{
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, print_lines, NULL);
    for (int round = 0; round < 50; round++) {
        work();
        dump_and_reset();
    }
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    return 0;
}

static int use_library(const char *path)
{
    for (int round = 0; round < 2; round++) {
        void *library = dlopen(path, RTLD_NOW);
        long (*count_multiples)(long) = library ? dlsym(library, "count_multiples") : NULL;
        if (!count_multiples)
            return 1;
        count_multiples(9);
        dlclose(library);
    }
    return 0;
}

/* Ends, and so dumps, once someone has opened and closed the FIFO. */
static int become_daemon(const char *fifo)
{
    dump_and_reset();
    if (fork() > 0)
        _exit(0);
    setsid();
    close_everything();
    read(open(fifo, O_RDONLY), &(char){0}, 1);
    work();
    return 0;
}

/* With the very calls of a runtime, just after a real dump. Prints the next free descriptor. */
static int append_to_own_file(const char *path)
{
    dump_and_reset();
    const int fd = open(path, O_RDWR | O_CREAT, 0666);
    struct flock lock = {.l_type = F_WRLCK, .l_pid = getpid()};
    FILE *file = fcntl(fd, F_SETLKW, &lock) == 0 ? fdopen(fd, "r+b") : NULL;
    if (!file)
        return 1;
    fseek(file, 0, SEEK_END);
    fwrite("mine", 4, 1, file);
    printf("%d\n", fd);
    return fclose(file);
}

static int dump_then(const char *mode)
{
    work();
    dump_and_reset();
    if (strcmp(mode, "abort") == 0)
        abort();
    if (strcmp(mode, "kill") == 0)
        raise(SIGKILL);
    if (strcmp(mode, "exec") == 0)
        execlp("true", "true", (char *)NULL);
    if (strcmp(mode, "wait") == 0) {
        puts("dumped");
        fflush(stdout);
        getchar();
        work();
        return 0;
    }
    _exit(0);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    const char *argument = argv[argc - 1];

    if (strcmp(mode, "threads") == 0)
        return dump_beside_threads();
    if (strcmp(mode, "dlopen") == 0)
        return use_library(argument);
    if (strcmp(mode, "daemon") == 0)
        return become_daemon(argument);
    if (strcmp(mode, "own-file") == 0)
        return append_to_own_file(argument);
    if (strcmp(mode, "relabel") == 0)
        return setenv("GCDAFS_LABEL", argument, 1);
    if (strcmp(mode, "often") == 0) {
        for (long rounds = strtol(argument, NULL, 10); rounds > 0; rounds--) {
            work();
            dump_and_reset();
        }
        return 0;
    }
    return dump_then(mode);
}
