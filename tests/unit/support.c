#include "tests/unit/support.h"

#include <glob.h>

GBytes *sample_read(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *name = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autofree char *path = g_build_filename(SAMPLES, name, NULL);
    char *content = NULL;
    gsize size = 0;
    if (!g_file_get_contents(path, &content, &size, NULL))
        fail_msg("cannot read %s", path);
    return g_bytes_new_take(content, size);
}

GPtrArray *sample_cases(const char *file)
{
    g_autofree char *pattern = g_build_filename(SAMPLES, "*", "*", file, NULL);
    glob_t found;
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    GPtrArray *cases = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < found.gl_pathc; i++)
        g_ptr_array_add(cases, g_path_get_dirname(found.gl_pathv[i] + strlen(SAMPLES "/")));
    globfree(&found);
    return cases;
}

Counts parsed(GBytes *image)
{
    Counts dump = {0};
    assert_int_equal(format_parse(&dump, span_of_bytes(image)).kind, PARSE_OK);
    return dump;
}

GBytes *merge_images(GBytes *const images[], size_t count)
{
    g_auto(Counts) first = parsed(images[0]);
    g_autoptr(Tally) tally = tally_new(&first.layout);
    for (size_t i = 0; i < count; i++) {
        g_auto(Counts) dump = parsed(images[i]);
        assert_true(layout_matches(&first.layout, &dump.layout));
        tally_add_counts(tally, &dump);
    }
    return format_write(tally, first.stamp);
}

GRand *seeded_random(void)
{
    const char *text = g_getenv("GCDAFS_SEED");
    const guint32 seed = text ? (guint32)g_ascii_strtoull(text, NULL, 10) : 1;
    print_message("# GCDAFS_SEED=%u\n", seed);
    return g_rand_new_with_seed(seed);
}
