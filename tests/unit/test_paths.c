// Names of objects, maps of paths, and where notes and sources are looked for.
#include "tests/unit/support.h"

#include "merge/base/names.h"
#include "merge/base/path_map.h"
#include "merge/base/places.h"
#include "merge/coverage/pairing.h"
#include "merge/coverage/sources.h"

#include <errno.h>

// Frees the text. NULL is written as "none".
static void assert_text(char *taken, const char *expected)
{
    g_autofree char *text = taken;
    assert_string_equal(text ? text : "none", expected);
}

static void names_mangle_as_gcc_does(G_GNUC_UNUSED void **state)
{
    assert_text(name_mangle("/b/../o/./x..y.gcda"), "#b#^#o#.#x..y.gcda");
    assert_text(name_unmangle("#b#^#o#.#x..y.gcda"), "/b/../o/./x..y.gcda");
    assert_text(name_origin("b/x.gcda"), "b/x.gcda");
    assert_text(name_origin("#b#x.gcda"), "b/x.gcda");
    assert_text(name_origin("any/where/#b#^#x.gcda"), "b/../x.gcda");
}

static void paths_compare_by_whole_components(G_GNUC_UNUSED void **state)
{
    assert_true(path_ends_with("a/util.c", "util.c") && !path_ends_with("a/myutil.c", "util.c"));
    assert_string_equal(path_below("/b/x", "/b"), "x");
    assert_string_equal(path_below("/b/x", "/"), "b/x");
    assert_null(path_below("/build/x", "/b"));
    assert_true(path_is_within("/b", "/b") && !path_below("/b", "/b"));
    assert_string_equal(path_from_own_directory("p/proc/self/cwd/o/x"), "o/x");
    assert_null(path_from_own_directory("/myproc/self/cwd/x"));
    assert_true(path_is_plain("a/.../..b"));
    const char *const others[] = {"", "/a", "a/", "a//b", "./a", "a/../b", "a/.."};
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        assert_false(path_is_plain(others[i]));
}

static void the_longest_rule_maps_a_name_in_its_own_spelling(G_GNUC_UNUSED void **state)
{
    g_autoptr(PathMap) map = path_map_new();
    assert_true(path_map_add(map, "#ci#job=/home/me/") && path_map_add(map, "/ci=other") &&
                path_map_add(map, "gone="));
    assert_false(path_map_add(map, "ci") || path_map_add(map, "=x"));
    assert_text(path_map_apply(map, "ci/job/x.gcda"), "home/me/x.gcda");
    assert_text(path_map_apply(map, "ci/jobs/x.gcda"), "other/jobs/x.gcda");
    assert_text(path_map_apply(map, "#ci#job#x.gcda"), "#home#me#x.gcda");
    assert_text(path_map_apply(map, "7/#ci#x.gcda"), "7/#other#x.gcda");
    assert_text(path_map_apply(map, "gone/#b#x.gcda"), "#b#x.gcda");
    assert_text(path_map_apply(map, "cid/x.gcda"), "none");
}

// Paths are separated by spaces. Each character of `expected` is a partner's index, or '-'.
static void assert_pairs(const char *first, const char *second, const char *expected)
{
    g_auto(GStrv) a = g_strsplit(first, " ", -1);
    g_auto(GStrv) b = g_strsplit(second, " ", -1);
    g_autofree uint32_t *partners = pair_paths(&(GPtrArray){(void **)a, g_strv_length(a)},
                                               &(GPtrArray){(void **)b, g_strv_length(b)});
    for (size_t i = 0; b[i]; i++)
        assert_int_equal(partners[i], expected[i] == '-' ? UNPAIRED : (uint32_t)expected[i] - '0');
}

static void objects_pair_by_ending_only_if_the_tree_has_moved(G_GNUC_UNUSED void **state)
{
    assert_pairs("b/x b/y", "#b#y b/x b/z", "10-");
    assert_pairs("b/x b/y", "b/x c/y", "0-");
    assert_pairs("old/a/x old/b/x old/y", "new/deep/b/x new/deep/y new/deep/a/x", "120");
    assert_pairs("old/a/x old/b/x", "new/c/x", "-");
}

static bool list_place(const char *path, PlaceKind kind, void *list)
{
    g_string_append_printf(list, "%s%s ", path, kind == PLACE_GUESSED ? "?" : "");
    return false;
}

static void assert_places(PlaceClues clues, const char *expected)
{
    GString *list = g_string_new(NULL);
    assert_false(places_each(&clues, list_place, list));
    assert_text(g_strchomp(g_string_free(list, FALSE)), expected);
}

static void only_the_named_place_and_the_build_tree_are_certain(G_GNUC_UNUSED void **state)
{
    assert_places((PlaceClues){"unit/b/x", .quick = true}, "/unit/b/x");
    assert_places((PlaceClues){"unit/b/x"}, "/unit/b/x /b/x? /x?");
    assert_places((PlaceClues){"#b#x"}, "/b/x /#b#x? /x?");
    assert_places((PlaceClues){"x", "/prefix/b", true}, "/x /prefix/b/x /b/x?");
    assert_places((PlaceClues){"x", .directory = "/cwd", .program = "/b/bin/p", .chosen = "/c"},
                  "/x /cwd/x? /b/bin/x? /b/x? /c/x?");
    assert_places((PlaceClues){"proc/self/cwd/x", .quick = true}, "/proc/self/cwd/x?");
}

static int only_this_exists(const char *path, const void *file)
{
    return g_str_equal(path, file) ? 0 : path_below(file, path) ? -EISDIR : -ENOENT;
}

static void assert_directory(const char *named, const char *source, const char *existing,
                             const char *expected)
{
    const Notes notes = {.compile_directory = named, .sources = &(GPtrArray){(void **)&source, 1}};
    assert_text(sources_directory(&notes, "/new/b/obj/x.o", only_this_exists, existing), expected);
}

static void sources_are_where_the_notes_say_or_above_the_object(G_GNUC_UNUSED void **state)
{
    assert_directory("/old", "src/x.c", "/old/src/x.c", "/old");
    assert_directory("/old", "src/x.c", "/new/b/src/x.c", "/new/b");
    assert_directory(NULL, "src/x.c", "/new/src/x.c", "/new");
    assert_directory(NULL, "/src/x.c", "/new/b/build.ninja", "/new/b");
    assert_directory("/proc/self/cwd", "x.c", "/proc/self/cwd/x.c", "none");
    assert_text(source_path("/b", "/proc/self/cwd/x.c"), "/b/x.c");
    assert_text(source_path("/b", "/usr/x.h"), "/usr/x.h");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_mangle_as_gcc_does),
        cmocka_unit_test(paths_compare_by_whole_components),
        cmocka_unit_test(the_longest_rule_maps_a_name_in_its_own_spelling),
        cmocka_unit_test(objects_pair_by_ending_only_if_the_tree_has_moved),
        cmocka_unit_test(only_the_named_place_and_the_build_tree_are_certain),
        cmocka_unit_test(sources_are_where_the_notes_say_or_above_the_object),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
