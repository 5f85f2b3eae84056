/* Usage: program LIMIT. Counts the primes below it, slowly. */
#include <stdio.h>
#include <stdlib.h>

int is_prime(int number);

int is_prime(int number)
{
    for (int divisor = 2; divisor <= number / divisor; divisor++)
        if (number % divisor == 0)
            return 0;
    return 1;
}

int main(int argc, char **argv)
{
    int found = 0;
    for (int number = 2, limit = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0; number < limit;
         number++)
        found += is_prime(number);
    printf("%d\n", found);
    return 0;
}
