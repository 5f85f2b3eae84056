/* Usage: replay_dump PIECE IMAGE PATH... Writes a file to each path with the calls of GCC's
 * runtime, PIECE bytes at a time. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

/* An instrumented program has one too. */
__attribute__((destructor)) static void finish(void)
{
    fflush(NULL);
}

int main(int argc, char **argv)
{
    static char piece[1 << 20];
    const size_t size = argc > 3 ? strtoul(argv[1], NULL, 10) : 0;
    FILE *image = size > 0 && size <= sizeof piece ? fopen(argv[2], "rb") : NULL;
    if (!image || getenv("GCOV_PREFIX"))
        return 2;
    for (int i = 3; i < argc; i++) {
        FILE *file = fdopen(open(argv[i], O_RDWR | O_CREAT, 0666), "r+b");
        rewind(image);
        for (size_t got; file && (got = fread(piece, 1, size, image)) > 0;)
            fwrite(piece, got, 1, file);
        if (!file || fclose(file) != 0)
            return 1;
    }
    return fclose(image);
}
