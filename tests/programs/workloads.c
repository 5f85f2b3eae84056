/* Usage: workloads NAME ROUNDS [NAME ROUNDS]... Each workload has a hot function of its own. */
#include <stdlib.h>

#define KEEP static __attribute__((noinline, used))

static volatile unsigned long sink;

KEEP void shared(unsigned long number)
{
    if (number % 3 == 0 || number % 7 == 2)
        sink += number;
    else if (number & 8)
        sink ^= number;
}

#define WORKLOAD(name, step)                                     \
    KEEP void name(unsigned long rounds)                         \
    {                                                            \
        for (unsigned long round = 0; round < rounds; round++) { \
            if (round % (step) == 0)                             \
                shared(round);                                   \
            else                                                 \
                sink += round / (rounds % 5 + 1);                \
        }                                                        \
    }

WORKLOAD(alpha, 2)
WORKLOAD(beta, 5)
WORKLOAD(delta, 11)
WORKLOAD(unused, 13)

int main(int argc, char **argv)
{
    for (int i = 1; i + 1 < argc; i += 2) {
        unsigned long rounds = strtoul(argv[i + 1], NULL, 10);

        if (argv[i][0] == 'a')
            alpha(rounds);
        else if (argv[i][0] == 'b')
            beta(rounds);
        else if (argv[i][0] == 'd')
            delta(rounds);
        else
            unused(rounds);
    }
    return 0;
}
