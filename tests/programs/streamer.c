/* Usage: streamer LIMIT. Sends its counts to standard output, as a program without files would. */
#include <stdio.h>
#include <stdlib.h>

/* As in gcov.h, which only GCC has. */
struct gcov_info;
typedef void Sender(const void *bytes, unsigned size, void *context);
void __gcov_filename_to_gcfn(const char *name, Sender *send, void *context);
void __gcov_info_to_gcda(const struct gcov_info *info, void (*send_name)(const char *, void *),
                         Sender *send, void *(*allocate)(unsigned, void *), void *context);

extern const struct gcov_info *const __start_infos[], *const __stop_infos[];

long count_multiples(long limit);

static void send(const void *bytes, unsigned size, void *stream)
{
    fwrite(bytes, 1, size, stream);
}

static void send_name(const char *name, void *stream)
{
    __gcov_filename_to_gcfn(name, send, stream);
}

static void *allocate(unsigned size, void *stream)
{
    (void)stream;
    return malloc(size);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        count_multiples(strtol(argv[1], NULL, 10));
    for (const struct gcov_info *const *info = __start_infos; info < __stop_infos; info++)
        __gcov_info_to_gcda(*info, send_name, send, allocate, stdout);
    return 0;
}
