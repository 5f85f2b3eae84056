// Usage: errands NUMBER [fork|drop|flush|fail]... Calls count_multiples once, after the errands.
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOBODY 65534

long count_multiples(long limit);
void __gcov_dump(void);
void __gcov_reset(void);

int main(int argc, char **argv)
{
    int status = 0;
    for (int index = 2; index < argc; index++) {
        if (strcmp(argv[index], "fork") == 0 && fork() != 0)
            return wait(&status) < 0 || status != 0;
        if (strcmp(argv[index], "drop") == 0 && (setgid(NOBODY) != 0 || setuid(NOBODY) != 0))
            abort();
        if (strcmp(argv[index], "flush") == 0) {
            __gcov_dump();
            __gcov_reset();
        }
        if (strcmp(argv[index], "fail") == 0)
            status = 3;
    }
    // The division gives a PGO build a value list.
    count_multiples(60 / strtol(argv[1], NULL, 10));
    return status;
}
