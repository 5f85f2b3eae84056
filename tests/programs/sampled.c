/* Usage: sampled CALLS [SPINS]. Calls `leaf` that often, then burns time in `spin`. */
#include <stdlib.h>

static volatile long sink;

static void leaf(void)
{
    sink += 1;
}

static void spin(long rounds)
{
    for (long round = 0; round < rounds; round++)
        sink += round;
}

int main(int argc, char **argv)
{
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--)
        leaf();
    spin(argc > 2 ? strtol(argv[2], NULL, 10) : 0);
    return 0;
}
