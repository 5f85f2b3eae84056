// Sets its process title as servers do, and then forks a worker. Both dump.
// Usage: retitle redis|nginx|forget|two-labels [UID of the worker]
#ifndef _GNU_SOURCE
#define _GNU_SOURCE // for environ
#endif
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

char **for_a_child;

static void set_title(char *start, const char *end)
{
    memset(start, 0, (size_t)(end - start));
    memcpy(start, "a: b", strlen("a: b") + 1);
}

static void keep_only_the_prefix(void)
{
    char **shorter = calloc(2, sizeof *shorter);
    for (char **entry = environ; *entry; entry++)
        if (strncmp(*entry, "GCOV_PREFIX=", strlen("GCOV_PREFIX=")) == 0)
            shorter[0] = strdup(*entry);
    environ = shorter;
}

int main(int count, char **arguments)
{
    const char style = arguments[1][0];
    const uid_t worker = count > 2 ? (uid_t)strtoul(arguments[2], NULL, 10) : getuid();
    char **first = environ;
    char *end = NULL;
    for (char **entry = first; *entry; entry++)
        end = *entry + strlen(*entry);

    if (style == 'n') {
        for (char **entry = first; *entry; entry++)
            *entry = strdup(*entry);
    } else if (style == 'f') {
        keep_only_the_prefix();
    } else {
        environ = NULL;
        for (char **entry = first; *entry; entry++) {
            const char *name = strsep(&(char *){*entry}, "=");
            setenv(name, name + strlen(name) + 1, 1);
        }
    }
    if (style == 't') {
        for_a_child = calloc(2, sizeof *for_a_child);
        for_a_child[0] = strdup("GCDAFS_LABEL=another");
    }
    set_title(arguments[0], end);

    if (fork() == 0) {
        if (style == 'n')
            keep_only_the_prefix();
        return setuid(worker) != 0;
    }
    int status = 1;
    wait(&status);
    return status != 0;
}
