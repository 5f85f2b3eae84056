// Usage: starter HOW PROGRAM [NAME=VALUE...]. Starts a program with only these variables, as a test
// harness does, and prints how it ended.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

// Older libcs lack it.
int execveat(int, const char *, char *const[], char *const[], int) __attribute__((weak)); // NOLINT

static const char *how;

static bool by(const char *name)
{
    return strcmp(how, name) == 0;
}

static void replace_process(char *path, char **variables)
{
    char *arguments[] = {path, NULL};
    if (by("execve"))
        execve(path, arguments, variables);
    if (by("execvpe"))
        execvpe(path, arguments, variables);
    if (by("execle"))
        execle(path, path, (char *)NULL, variables);
    if (by("fexecve"))
        fexecve(open(path, O_RDONLY), arguments, variables);
    if (by("execveat"))
        execveat(AT_FDCWD, path, arguments, variables, 0);
    if (by("execv"))
        execv(path, arguments);
    if (by("execvp"))
        execvp(path, arguments);
    if (by("execl"))
        execl(path, path, (char *)NULL);
    if (by("execlp"))
        execlp(path, path, (char *)NULL);
    _exit(127);
}

static int start_and_wait(char *path, char **variables)
{
    char *arguments[] = {path, NULL};
    pid_t pid;
    if (by("posix_spawn") || by("posix_spawnp")) {
        const int error = (by("posix_spawn") ? posix_spawn : posix_spawnp)(&pid, path, NULL, NULL,
                                                                           arguments, variables);
        if (error)
            return -error;
    } else if (by("vfork")) {
        if ((pid = vfork()) == 0) { // NOLINT(clang-analyzer-security.insecureAPI.vfork)
            execve(path, arguments, variables);
            _exit(127);
        }
    } else if ((pid = fork()) == 0) {
        replace_process(path, variables);
    }
    int status;
    return waitpid(pid, &status, 0) == pid ? status : -1;
}

// NOLINTBEGIN(cert-env33-c)
static int start_by_shell(const char *command)
{
    if (by("system"))
        return system(command);
    FILE *output = popen(command, "r");
    for (int byte; (byte = getc(output)) != EOF;)
        putchar(byte);
    return pclose(output);
}

static void *wait_in_system(void *command)
{
    system(command);
    return NULL;
}
// NOLINTEND(cert-env33-c)

// The command says by SIGUSR1 that it has started.
static int cancel_system(char *command)
{
    sigset_t started;
    pthread_t thread;
    sigemptyset(&started);
    sigaddset(&started, SIGUSR1);
    sigprocmask(SIG_BLOCK, &started, NULL);
    pthread_create(&thread, NULL, wait_in_system, command);
    sigwaitinfo(&started, NULL);
    pthread_cancel(thread);
    pthread_join(thread, NULL);
    printf("%s child, SIGINT %s\n", waitpid(-1, NULL, WNOHANG) < 0 ? "no" : "a",
           signal(SIGINT, SIG_DFL) == SIG_IGN ? "ignored" : "heeded");
    return 0;
}

int main(int argc, char **argv)
{
    (void)argc;
    how = argv[1];
    if (by("cancel"))
        return cancel_system(argv[2]);
    environ = argv + 3;
    const int status =
        by("system") || by("popen") ? start_by_shell(argv[2]) : start_and_wait(argv[2], environ);
    printf("status %d, environment %s\n", status, environ == argv + 3 ? "kept" : "replaced");
    return 0;
}
