/* Usage: program INPUT. The input names a workload and its rounds. Each has a hot function. */
#include <stdio.h>
#include <stdlib.h>

#define KEEP static __attribute__((noinline, used))

static volatile unsigned long sink;

KEEP void add(unsigned long rounds)
{
    while (rounds--)
        sink += rounds;
}

KEEP void mix(unsigned long rounds)
{
    while (rounds--)
        sink ^= rounds;
}

KEEP void unused(void)
{
    sink = 0;
}

int main(int argc, char **argv)
{
    FILE *input = argc == 2 ? fopen(argv[1], "r") : NULL;
    char line[32];

    if (!input || !fgets(line, sizeof line, input))
        return 1;
    const char workload = line[0];
    const unsigned long rounds = strtoul(line + 1, NULL, 10);
    if (workload == 'a')
        add(rounds);
    else if (workload == 'm')
        mix(rounds);
    else
        unused();
    return 0;
}
