/* Usage: server HOW. It works a few calls deep, and from there calls finish(), which is in
 * endings.c. Each line of input that finish() passes on is one more request. */
#include <stdio.h>
#include <stdlib.h>

void finish(const char *how, void (*serve)(long requests));

static volatile long sink;

static void on_odd(void)
{
    sink += 1;
}

static void on_even(void)
{
    sink += 2;
}

static void serve(long requests)
{
    for (long request = 0; request < requests; request++)
        (request % 2 ? on_odd : on_even)();
}

__attribute__((noinline)) static void descend(const char *how, int depth)
{
    if (depth > 0) {
        descend(how, depth - 1);
        sink += 3;
    } else {
        finish(how, serve);
        sink += 4;
    }
    if (sink > 1000000)
        sink = 0;
}

int main(int argc, char **argv)
{
    serve(10);
    descend(argc > 1 ? argv[1] : "", 3);
    sink += 5;
    return 0;
}
