#include "shop.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    int (*function)(int);
} tests[] = {{"grade", grade}, {"price", price}, {"total", total}, {"check", check},
             {"code", code},   {"leave", leave}, {"where", where}, {"half", half}};

void stop_at(int value)
{
    if (value == 0)
        exit(0);
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 3 && i < sizeof tests / sizeof *tests; i++)
        if (strcmp(argv[1], tests[i].name) == 0)
            printf("%d\n", tests[i].function((int)strtol(argv[2], NULL, 10)));
    return 0;
}
