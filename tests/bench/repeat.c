// Usage: repeat COUNT JOBS PROGRAM [ARGS...]. Costs less per process than xargs or a shell would.
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static bool one_succeeds(void)
{
    int status;
    return wait(&status) > 0 && status == 0;
}

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    const long count = strtol(argv[1], NULL, 10);
    const long jobs = strtol(argv[2], NULL, 10);
    for (long step = 0; step < count + jobs; step++) {
        if ((step >= jobs && !one_succeeds()) ||
            (step < count && posix_spawn(NULL, argv[3], NULL, NULL, argv + 3, environ) != 0)) {
            fprintf(stderr, "repeat: %s failed\n", argv[3]);
            return 1;
        }
    }
    return 0;
}
