/* The ways in which server.c can end or wait. It is compiled without instrumentation. With
 * DUMP_FIRST in the environment, it is the program as people patch it: it dumps at that point. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

void __gcov_dump(void);
void finish(const char *how, void (*serve)(long requests));

static const char *wanted;
static _Atomic long sleeper;
static void (*serve_requests)(long requests);

static bool is(const char *word)
{
    const char *found = strstr(wanted, word);
    return found && (found == wanted || found[-1] == '+') && strchr("+", found[strlen(word)]);
}

static void exit_at_once(int number)
{
    _exit(number);
}

static void raise_again(int number)
{
    raise(number);
}

static void do_nothing(int number)
{
    (void)number;
}

static void *sleep_for_ever(void *unused)
{
    sleeper = syscall(SYS_gettid);
    while (pause() < 0)
        continue;
    return unused;
}

static void *spin(void *unused)
{
    for (;;)
        serve_requests(1000);
    return unused;
}

/* It is nearly always in running code, but makes a system call now and then. */
static void *toil(void *unused)
{
    for (;;) {
        serve_requests(100000);
        getppid();
    }
    return unused;
}

/* epoll_wait is one of the calls that a stop breaks off, and this takes that for an error. */
static void serve_input(void)
{
    const int poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    epoll_ctl(poller, EPOLL_CTL_ADD, STDIN_FILENO, &event);
    for (char line[32] = "0"; *line;) {
        serve_requests(strtol(line, NULL, 10));
        dprintf(STDOUT_FILENO, "%d\n", getpid());
        memset(line, 0, sizeof line);
        if (epoll_wait(poller, &event, 1, -1) < 0 || read(STDIN_FILENO, line, sizeof line - 1) < 0)
            _exit(99);
    }
}

static void await_sleeper(void)
{
    char path[64];
    for (char state = 0; state != 'S'; usleep(100)) {
        snprintf(path, sizeof path, "/proc/self/task/%d/stat", (int)sleeper);
        FILE *file = fopen(path, "r");
        if (file && (fscanf(file, "%*s %*s %c", &state) != 1 || fclose(file)))
            _exit(97);
    }
}

static void prepare(void)
{
    pthread_t thread;
    if (is("sleeper") || is("spinner") || is("toiler"))
        pthread_create(&thread, NULL,
                       is("sleeper")   ? sleep_for_ever
                       : is("spinner") ? spin
                                       : toil,
                       NULL);
    if (is("sleeper"))
        await_sleeper();
    if (is("handler-exits")) {
        signal(SIGTERM, exit_at_once);
        signal(SIGSEGV, exit_at_once);
    }
    if (is("handler-raises"))
        sigaction(SIGTERM,
                  &(struct sigaction){.sa_handler = raise_again, .sa_flags = (int)SA_RESETHAND},
                  NULL);
    if (is("handler-returns"))
        signal(SIGABRT, do_nothing);
    if (is("other-user") && (setgid(65534) < 0 || setuid(65534) < 0))
        _exit(98);
    if (is("dumpable"))
        prctl(PR_SET_DUMPABLE, 1);
}

static void end_by_call(void)
{
    if (is("_exit"))
        _exit(3);
    if (is("quick_exit"))
        quick_exit(3);
    if (is("exit_group"))
        syscall(SYS_exit_group, 3);
    if (is("exec"))
        execlp("true", "true", (char *)NULL);
    if (is("failed-exec"))
        execl("/", "", (char *)NULL);
    if (is("abort"))
        abort();
    assert(!is("assert"));
}

static void end_by_signal(void)
{
    int ends[2];
    if (is("term"))
        kill(getpid(), SIGTERM);
    if (is("kill"))
        kill(getpid(), SIGKILL);
    if (is("pipe") && pipe(ends) == 0 && close(ends[0]) == 0)
        write(ends[1], "", 1);
    if (is("alarm") &&
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20000}, NULL) == 0)
        sleep_for_ever(NULL);
    if (is("timer") &&
        setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 20000}, NULL) == 0)
        spin(NULL);
    if (is("fault"))
        *(volatile char *)"read-only" = 0;
    if (is("double-free")) {
        void *volatile block = malloc(1);
        free(block);
        free(block);
    }
}

void finish(const char *how, void (*serve)(long requests))
{
    wanted = how;
    serve_requests = serve;
    prepare();
    if (getenv("DUMP_FIRST"))
        __gcov_dump();
    end_by_call();
    end_by_signal();
    if (is("serve"))
        serve_input();
}
