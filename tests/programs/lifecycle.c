/* Usage: lifecycle MODE ROUNDS. Reaches the runtime's dump by each of its roads. */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void __gcov_dump(void);
void __gcov_reset(void);
long count_multiples(long limit);

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;

    const char *mode = argv[1];
    long rounds = strtol(argv[2], NULL, 10);

    count_multiples(rounds);
    if (strcmp(mode, "fork") == 0) {
        if (fork() > 0)
            wait(NULL);
    } else if (strcmp(mode, "exec") == 0) {
        execl(argv[0], argv[0], "exit", argv[2], (char *)NULL);
        return 1;
    } else if (strcmp(mode, "reset") == 0) {
        __gcov_dump();
        __gcov_reset();
    } else if (strcmp(mode, "dump") == 0) {
        __gcov_dump();
    }

    /* Lets a test see the early and the late dump apart. */
    const char *next_prefix = getenv("NEXT_PREFIX");
    if (next_prefix)
        setenv("GCOV_PREFIX", next_prefix, 1);
    count_multiples(rounds / 2);
    return 0;
}
