#include "fs/base/daemon.h"

#include "fs/base/log.h"

#include <stdlib.h>
#include <sys/wait.h>

static int become_daemon(Home *home, int ready, DaemonMain *serve, void *context)
{
    if (setsid() < 0 || chdir("/") < 0)
        return fail_errno("cannot start the daemon");
    // A pipe of make's or of a CI runner's would stay open as long as the daemon.
    const int kept[] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, home->directory,
                        home->store,  home->lock,    ready};
    close_all_but(kept, G_N_ELEMENTS(kept));
    return serve(home, &ready, context);
}

pid_t daemon_start(Home *home, DaemonMain *serve, void *context)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno("cannot make a pipe");
    auto_fd ready = ends[0];
    const pid_t daemon = fork();
    if (daemon == 0)
        exit(become_daemon(home, ends[1], serve, context) < 0);
    const int forked = daemon < 0 ? fail_errno("cannot start the daemon") : 0;
    close(ends[1]);
    TRY(forked);
    close_fd(&home->lock);
    if (TEMP_FAILURE_RETRY(read(ready, &(char){0}, 1)) == 1)
        return daemon;
    waitpid(daemon, NULL, 0);
    return -ECHILD;
}

void daemon_announce(int *ready)
{
    if (TEMP_FAILURE_RETRY(write(*ready, "", 1)) < 0)
        say("the command that started the daemon has ended");
    close_fd(ready);
}
