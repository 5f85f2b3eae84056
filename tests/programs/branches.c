/* Usage: branches ROUNDS [WORD]. Counts that are easy to predict. */
#include <stdlib.h>

static volatile long sink;

static void on_even(void)
{
    sink += 2;
}

static void on_odd(void)
{
    sink += 1;
}

static void on_word(void)
{
    sink = 0;
}

int main(int argc, char **argv)
{
    long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1;

    for (long round = 0; round < rounds; round++) {
        if (round % 2 == 0)
            on_even();
        else
            on_odd();
    }
    if (argc > 2)
        on_word();
    return 0;
}
