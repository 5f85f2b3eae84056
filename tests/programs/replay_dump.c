/* Usage: replay_dump IMAGE PATH... Writes a file to each path with the calls of GCC's runtime. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    FILE *image = argc > 2 ? fopen(argv[1], "rb") : NULL;
    if (!image || getenv("GCOV_PREFIX"))
        return 2;
    for (int i = 2; i < argc; i++) {
        FILE *file = fdopen(open(argv[i], O_RDWR | O_CREAT, 0666), "r+b");
        rewind(image);
        for (char word[4]; file && fread(word, sizeof word, 1, image) == 1;)
            fwrite(word, sizeof word, 1, file);
        if (!file || fclose(file) != 0)
            return 1;
    }
    return fclose(image);
}
