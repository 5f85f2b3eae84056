/* The smallest program with an object's record. It needs no libc, and is never run. */
#define STUB __attribute__((no_profile_instrument_function))

STUB void __gcov_init(void *info)
{
}
STUB void __gcov_exit(void)
{
}
STUB void __gcov_merge_add(long long *counters, unsigned count)
{
}

int _start(int x)
{
    return x > 1 ? 2 : 1;
}
