/* Usage: addresses NUMBER. Its profile depends on ASLR and on the order of runs. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define KEEP static __attribute__((noinline, used))

enum { SIZE = 4096 };

static char source[SIZE];
static volatile unsigned long sink;

KEEP void copy_to_stack(size_t size)
{
    unsigned char buffer[SIZE];

    memcpy(buffer, source, size);
    sink += buffer[size / 2];
}

KEEP void copy_to_mapping(size_t size)
{
    unsigned char *mapping =
        mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    memcpy(mapping, source, size);
    sink += mapping[size / 2];
    munmap(mapping, SIZE);
}

int main(int argc, char **argv)
{
    size_t number = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;

    /* The runs together see more sizes than a value list holds. */
    for (size_t round = 0; round < 48; round++) {
        size_t size = 1 + (round % 3 ? number * 48 + round : 40) % 1000;

        if ((number + round) % 2)
            copy_to_stack(size);
        else
            copy_to_mapping(size);
    }
    return 0;
}
