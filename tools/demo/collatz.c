/* Usage: collatz FIRST LAST. Finds the start in that range with the longest Collatz sequence. */
#include <stdio.h>
#include <stdlib.h>

static unsigned sequence_length(unsigned long number)
{
    unsigned length = 1;

    for (; number > 1; length++)
        number = number % 2 == 0 ? number / 2 : 3 * number + 1;
    return length;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: collatz FIRST LAST\n", stderr);
        return 2;
    }

    unsigned long last = strtoul(argv[2], NULL, 10);
    unsigned long best = 0;
    unsigned longest = 0;

    for (unsigned long start = strtoul(argv[1], NULL, 10); start <= last; start++) {
        unsigned length = sequence_length(start);
        if (length > longest) {
            longest = length;
            best = start;
        }
    }
    printf("%lu starts a sequence of %u numbers\n", best, longest);
    return 0;
}
