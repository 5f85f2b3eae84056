/* A second object, to link in, to share or to leave unused. */
long count_multiples(long limit);

long count_multiples(long limit)
{
    long count = 0;

    for (long number = 0; number < limit; number++)
        if (number % 3 == 0)
            count++;
    return count;
}
