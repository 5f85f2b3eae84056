/* Usage: chaos SEED. Forks, starts threads, dumps, resets, flushes and ends at random, and prints
 * how often all its processes have called work(). */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <gcdafs.h>

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

void __gcov_dump(void);
void __gcov_reset(void);

enum { STEPS = 12, DEPTH_MAX = 3, THREADS = 3 };
enum { BY_EXIT, AT_ONCE, BY_EXEC, BY_HIDDEN_EXEC, BY_ABORT, BY_OWN_KILL, BY_TERM, BY_KILL, ENDS };

static atomic_long *calls;
static unsigned seed;

// The compiler does not see what these call, as if a library did.
static pid_t (*volatile hidden_fork)(void) = fork;
static int (*volatile hidden_exec)(const char *, char *const *) = execvp;

static int pick(int choices)
{
    return rand_r(&seed) % choices;
}

static void work(void)
{
    atomic_fetch_add(calls, 1);
}

static void *work_a_while(void *unused)
{
    for (int call = 1; call <= 3000; call++) {
        work();
        if (call % 500 == 0)
            usleep(100);
    }
    return unused;
}

static void flush(void)
{
    const char *const labels[] = {NULL, "one", "two"};
    gcdafs_flush(labels[pick(3)]);
}

static void flush_beside_threads(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work_a_while, NULL);
    for (int left = pick(20); left > 0; left--)
        flush();
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void end(int how, int ready)
{
    char *const arguments[] = {(char[]){"true"}, NULL};
    if (how == BY_EXIT)
        exit(0);
    if (how == AT_ONCE)
        _exit(0);
    if (how == BY_EXEC)
        execvp("true", arguments);
    if (how == BY_HIDDEN_EXEC)
        hidden_exec("true", arguments);
    if (how == BY_ABORT)
        abort();
    if (how == BY_OWN_KILL)
        raise(SIGKILL);
    close(ready);
    for (;;)
        pause();
}

static void live(int depth);

static void await_sleep(pid_t child)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/stat", child);
    for (char state = 0; state != 'S'; usleep(100)) {
        FILE *file = fopen(path, "r");
        fscanf(file, "%*s %*s %c", &state);
        fclose(file);
    }
}

static void have_child(int depth)
{
    const int how = pick(ENDS);
    const unsigned childs_seed = (unsigned)pick(RAND_MAX);
    int ready[2];
    pipe(ready);
    const pid_t child = pick(2) ? fork() : hidden_fork();
    if (child == 0) {
        seed = childs_seed;
        live(depth + 1);
        end(how, ready[1]);
    }
    close(ready[1]);
    read(ready[0], &(char){0}, 1);
    close(ready[0]);
    if (how == BY_TERM)
        await_sleep(child);
    if (how >= BY_TERM)
        kill(child, how == BY_TERM ? SIGTERM : SIGKILL);
    waitpid(child, NULL, 0);
}

static void live(int depth)
{
    for (int step = 0; step < STEPS; step++) {
        const int choice = pick(8);
        if (choice == 0)
            __gcov_dump();
        if (choice == 1 || choice == 2)
            flush();
        if (choice == 0 || choice == 1)
            __gcov_reset();
        if (choice == 3)
            flush_beside_threads();
        if (choice >= 6 && depth < DEPTH_MAX)
            have_child(depth);
        for (int left = pick(5); left > 0; left--)
            work();
    }
}

int main(int argc, char **argv)
{
    seed = argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : 0;
    calls = mmap(NULL, sizeof *calls, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    live(0);
    printf("%ld\n", *calls);
    return 0;
}
