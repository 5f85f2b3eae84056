// A stream: whatever is accepted gives sound files under plain paths, and may be repeated.
#include "merge/base/names.h"
#include "merge/base/wire.h"
#include "merge/formats/format.h"
#include "tests/fuzz/support.h"

static void seed_with(Span image)
{
    static const char start[] = "nfcg*26B\x0a\0\0\0/b/x.gcda";
    g_autoptr(GByteArray) stream = g_byte_array_new();
    for (int run = 0; run < 2; run++) {
        wire_put_raw(stream, start, sizeof start);
        wire_put_raw(stream, image.data, image.size);
    }
    fuzz_seed(span_of(stream));
}

void fuzz_start(void)
{
    fuzz_each_sample("gcc*/*/run-a.gcda", seed_with);
}

static void check_file(const char *path, GBytes *image, void *paths)
{
    g_assert(path_is_plain(path) && g_hash_table_add(paths, g_strdup(path)));
    g_auto(Counts) counts = {0};
    g_assert(!format_parse_file(&counts, path, span_of_bytes(image)).kind);
}

// -1 if it is refused.
static int count_files(Span stream)
{
    g_autoptr(GHashTable) paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const ParseError error = format_split_stream(stream, check_file, paths);
    g_free(parse_error_describe(error));
    g_assert(!error.kind || (g_hash_table_size(paths) == 0 && error.offset <= stream.size));
    return error.kind ? -1 : (int)g_hash_table_size(paths);
}

void fuzz_one(Span input)
{
    const int files = count_files(input);
    if (files < 0)
        return;
    g_autoptr(GByteArray) twice = g_byte_array_new();
    wire_put_raw(twice, input.data, input.size);
    wire_put_raw(twice, input.data, input.size);
    g_assert(count_files(span_of(twice)) == files);
    g_assert(count_files((Span){input.data, input.size - 1}) < 0);
}
