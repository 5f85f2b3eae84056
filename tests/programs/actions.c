/* Prints all that a program can learn of its own signal actions, and of how its children die. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static sigjmp_buf escape;

static void simple(int number)
{
    printf("simple got %d\n", number); // NOLINT(bugprone-signal-handler,cert-sig30-c): it is raised
}

static void informed(int number, siginfo_t *info, void *context)
{
    printf("informed got %d, code %d, context %d\n", number, info->si_code, context != NULL);
    if (number == SIGSEGV)
        siglongjmp(escape, 1);
}

static const char *name_of(void (*handler)(int))
{
    if (handler == SIG_DFL || handler == SIG_IGN)
        return handler == SIG_DFL ? "default" : "ignored";
    return handler == simple ? "simple" : (void *)handler == (void *)informed ? "informed" : "?";
}

static void show_all(void)
{
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0)
            printf("%d: %s %x %d %d\n", number, name_of(action.sa_handler),
                   (unsigned)action.sa_flags, sigismember(&action.sa_mask, SIGHUP),
                   sigismember(&blocked, number));
    }
}

static void change_actions(void)
{
    struct sigaction action = {.sa_sigaction = informed,
                               .sa_flags = SA_SIGINFO | (int)SA_RESETHAND};
    struct sigaction saved;
    sigaddset(&action.sa_mask, SIGHUP);
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGWINCH, &action, NULL);
    sigaction(SIGQUIT, &action, &saved);
    sigaction(SIGQUIT, &saved, NULL);
    puts(name_of(signal(SIGTERM, simple)));
    puts(name_of(signal(SIGTERM, SIG_DFL)));
    puts(name_of(signal(SIGRTMIN, simple)));
    puts(name_of(sysv_signal(SIGUSR2, simple)));
    puts(name_of(signal(SIGPIPE, SIG_IGN)));
}

static void show_death(int number)
{
    fflush(stdout);
    if (fork() == 0) {
        sigset_t all;
        sigfillset(&all);
        sigprocmask(SIG_BLOCK, &all, NULL);
        kill(getpid(), number);
        sigemptyset(&all);
        sigsuspend(&all);
        exit(1);
    }
    int status = 0;
    wait(&status);
    printf("signal %d: status %x\n", number, (unsigned)status);
}

int main(void)
{
    show_all();
    change_actions();
    show_all();
    raise(SIGUSR1);
    raise(SIGUSR2);
    raise(SIGWINCH);
    raise(SIGRTMIN);
    raise(SIGPIPE);
    if (!sigsetjmp(escape, 1))
        *(volatile char *)name_of(SIG_DFL) = 0;
    show_all();
    const int deadly[] = {SIGTERM, SIGUSR1, SIGQUIT, SIGABRT, SIGSEGV, SIGSYS};
    for (size_t i = 0; i < sizeof deadly / sizeof *deadly; i++)
        show_death(deadly[i]);
    return 0;
}
