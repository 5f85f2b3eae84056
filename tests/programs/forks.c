/* Usage: forks HOW. It calls work() once, and then three more times in the way that HOW names. */
#include <gcdafs.h>

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int sink;

__attribute__((noinline)) static void work(void)
{
    sink++;
}

static void (*volatile call)(void) = work;

int main(int argc, char **argv)
{
    const char *how = argv[argc - 1];
    call();
    for (int round = 0; round < 3; round++) {
        if (strcmp(how, "flush") == 0)
            gcdafs_flush(round ? "later" : "first");
        if (strcmp(how, "fork") == 0 && fork() > 0) {
            wait(NULL);
            return 0;
        }
        call();
    }
    if (strcmp(how, "_exit") == 0)
        _exit(0);
    if (strcmp(how, "term") == 0)
        raise(SIGTERM);
    return 0;
}
