// Preloaded, it patches a server to dump as it exits, or at a signal, after which it stands still.
// A copy of the process does that, with the runtime's own code, into the directory DUMP_HERE.
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void (*next_exit)(int status);
static void (*leave_library)(void);
static char *directory;

// No handler of fork may see this, or the copy would count from zero.
static void dump_in_copy(void)
{
    const long copy = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (copy == 0) {
        leave_library();
        setenv("GCOV_PREFIX", directory, 1);
        next_exit(0);
    }
    waitpid((pid_t)copy, NULL, 0);
}

static void dump_and_stand_still(int number)
{
    (void)number;
    dump_in_copy();
    write(STDOUT_FILENO, "dumped\n", strlen("dumped\n"));
    for (;;)
        pause();
}

// Its own child must not reach the server's handlers.
static void block_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
}

void exit(int status)
{
    block_signals();
    dump_in_copy();
    next_exit(status);
    abort();
}

__attribute__((constructor)) static void start(void)
{
    struct sigaction action = {.sa_handler = dump_and_stand_still};
    sigfillset(&action.sa_mask);
    sigaction(SIGRTMAX, &action, NULL);
    next_exit = dlsym(RTLD_NEXT, "exit");
    leave_library = dlsym(RTLD_DEFAULT, "gcdafs_library_leave");
    const char *wanted = getenv("DUMP_HERE");
    directory = strdup(wanted ? wanted : "");
}
