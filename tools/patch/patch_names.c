#include "tools/patch/patch_names.h"

#include "tools/patch/text_lines.h"

#include <limits.h>

enum { QUOTED_NAME_MAX = 4 * PATH_MAX }; // An escaped byte takes four.

char *patch_name_parse(Span text)
{
    const bool quoted = span_skip(&text, "\"");
    text = span_trim_end(text);
    size_t size = 0;
    while (size < text.size && text.data[size] != (quoted ? '"' : '\t'))
        size += quoted && text.data[size] == '\\' ? 2 : 1;
    if (!size || size > QUOTED_NAME_MAX || (quoted && size >= text.size) ||
        memchr(text.data, 0, size))
        return NULL;
    g_autofree char *written = g_strndup((const char *)text.data, size);
    // GLib knows all of C's escapes but the bell's, and takes an escaped bell as it is.
    for (char *at = written; quoted && *at; at++)
        if (*at == '\\' && *++at == 'a')
            *at = '\a';
    g_autofree char *name = quoted ? g_strcompress(written) : g_steal_pointer(&written);
    return *name && strlen(name) < PATH_MAX ? g_steal_pointer(&name) : NULL;
}

// The length of the whole components with which both end.
static size_t shared_ending(const char *a, const char *b)
{
    const char *x = a + strlen(a);
    const char *y = b + strlen(b);
    size_t shared = 0;
    for (size_t size = 1; x > a && y > b && *--x == *--y; size++)
        if ((x == a || x[-1] == '/') && (y == b || y[-1] == '/'))
            shared = size;
    return shared;
}

bool patch_names_parse(Span text, const char *separator, char **first, char **second)
{
    enum { SPLITS_MAX = 256 };
    size_t best = 0;
    *first = *second = NULL;
    for (size_t at = 1, splits = 0; at < text.size && splits < SPLITS_MAX; at++) {
        Span rest = span_from(text, at);
        if (!span_skip(&rest, separator))
            continue;
        splits++;
        g_autofree char *a = patch_name_parse((Span){text.data, at});
        g_autofree char *b = patch_name_parse(rest);
        if (a && b && shared_ending(a, b) + 1 > best) {
            best = shared_ending(a, b) + 1;
            g_free(*first);
            g_free(*second);
            *first = g_steal_pointer(&a);
            *second = g_steal_pointer(&b);
        }
    }
    return best;
}

static void drop_start(char *path, size_t size)
{
    memmove(path, path + size, strlen(path + size) + 1);
}

void patch_names_strip(char **old_path, char **new_path)
{
    const size_t shared = shared_ending(*old_path, *new_path);
    const bool has_null =
        g_str_equal(*old_path, "/dev/null") != g_str_equal(*new_path, "/dev/null");
    char **sides[] = {old_path, new_path};
    for (size_t i = 0; i < G_N_ELEMENTS(sides); i++) {
        char *path = *sides[i];
        if (has_null && g_str_equal(path, "/dev/null")) {
            g_clear_pointer(sides[i], g_free);
            continue;
        }
        if (has_null && g_str_has_prefix(path, i ? "b/" : "a/") && path[2])
            drop_start(path, 2);
        else if (!has_null && shared)
            drop_start(path, strlen(path) - shared);
        while (g_str_has_prefix(path, "./") && path[2])
            drop_start(path, 2);
    }
}
