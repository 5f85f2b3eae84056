// Which functions and variables of one compilation are the same in the next.
#include "tests/unit/support.h"

#include "merge/coverage/code.h"
#include "merge/coverage/source_text.h"

static SourceText *text_of(const char *text)
{
    return source_text_new(g_bytes_new(text, strlen(text)));
}

static uint64_t hash_of(const char *content)
{
    g_autoptr(SourceText) text = text_of(content);
    return source_text_hash(text, 1, UINT32_MAX);
}

static void comments_and_spacing_are_no_part_of_a_text(G_GNUC_UNUSED void **state)
{
    const uint64_t plain = hash_of("f(a / b);");
    assert_int_equal(hash_of("  f(a\r\n\t/ b); // it's \"so\n"), plain);
    assert_int_equal(hash_of("f(a /* one\n// two */ / b); /* never closed"), plain);
    assert_int_not_equal(hash_of("f(a / c);"), plain);
    assert_int_not_equal(hash_of("/*/ f(a / b); */"), plain);
}

static void a_literal_counts_whole(G_GNUC_UNUSED void **state)
{
    static const char *const pairs[][2] = {
        {"\"a b\"", "\"ab\""},           {"\"// a\"", "\"// b\""},
        {"\"\\\"/* a */\"", "\"\\\"\""}, {"'\"' + \" \"", "'\"' + \"\""},
        {"1'000;\na", "1'000;\nb"},      {"\"a\\", "\"b\\"}};
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++)
        assert_int_not_equal(hash_of(pairs[i][0]), hash_of(pairs[i][1]));
}

static void only_the_lines_asked_for_count(G_GNUC_UNUSED void **state)
{
    g_autoptr(SourceText) text = text_of("a\nb\nc");
    assert_int_equal(source_text_hash(text, 2, 2), hash_of("b"));
    assert_int_equal(source_text_hash(text, 2, 9), hash_of("bc"));
    assert_int_equal(source_text_hash(text, 4, 9), hash_of(""));
    assert_int_equal(source_text_hash(text, 0, 0), hash_of(""));
    assert_int_not_equal(hash_of(""), 0);
}

static void assertions_and_macros_may_use_their_line(G_GNUC_UNUSED void **state)
{
    g_autoptr(SourceText) text = text_of("assert(x);\nCHECK(x);\nf(__LINE__);\nf(LIMIT);\n");
    for (uint32_t line = 0; line <= 5; line++)
        assert_int_equal(source_text_may_use_line_number(text, line), line >= 1 && line <= 3);
}

static const CodeFunction first = {
    .name = 1, .key = 1, .counters = 2, .graph = 3, .text = 4, .machine = 5};

// Where `first` is found in a compilation that has another function and then `next`.
static uint32_t followed(CodeFunction next, uint64_t whole, bool same_sources)
{
    CodeFunction before[] = {first};
    CodeFunction after[] = {first, next};
    after[0].name = 9;
    g_autofree uint32_t *indexes = code_follow_functions(
        &(Code){.whole = 1, .function_count = 1, .functions = before},
        &(Code){.whole = whole, .function_count = 2, .functions = after}, same_sources);
    return indexes[0];
}

enum { NO_OBJECT_FILE, SAME_WHOLE, OTHER_WHOLE };

static void a_function_is_followed_by_name_whatever_its_key_and_line(G_GNUC_UNUSED void **state)
{
    CodeFunction next = first;
    next.key = next.line_checksum = 7;
    assert_int_equal(followed(next, OTHER_WHOLE, false), 1);
    next.text = 0;
    assert_int_equal(followed(next, OTHER_WHOLE, false), 1);
    next.name = 2;
    assert_int_equal(followed(next, OTHER_WHOLE, true), FUNCTION_CHANGED);
}

static void any_other_difference_changes_a_function(G_GNUC_UNUSED void **state)
{
    CodeFunction next = first;
    uint32_t *const fields[] = {&next.counters, &next.graph, &next.text, &next.machine};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        next = first;
        ++*fields[i];
        assert_int_equal(followed(next, OTHER_WHOLE, true), FUNCTION_CHANGED);
        // Counts never move into another graph, whatever else says that the code is the same.
        assert_int_equal(followed(next, SAME_WHOLE, false), i < 2 ? FUNCTION_CHANGED : 1);
        assert_int_equal(followed(next, NO_OBJECT_FILE, true), i < 2 ? FUNCTION_CHANGED : 1);
    }
    assert_int_equal(followed(first, NO_OBJECT_FILE, false), FUNCTION_CHANGED);
}

static bool changes(CodeDatum before, CodeDatum after)
{
    return code_data_changed(&(Code){.datum_count = 1, .data = &before},
                             &(Code){.datum_count = 1, .data = &after});
}

static void data_changes_by_its_content_or_by_going(G_GNUC_UNUSED void **state)
{
    assert_false(changes((CodeDatum){1, 5}, (CodeDatum){1, 5}));
    assert_true(changes((CodeDatum){1, 5, true}, (CodeDatum){1, 6, true}));
    assert_true(changes((CodeDatum){1, 5}, (CodeDatum){2, 5}));
    assert_false(changes((CodeDatum){1, 5, true}, (CodeDatum){2, 5}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(comments_and_spacing_are_no_part_of_a_text),
        cmocka_unit_test(a_literal_counts_whole),
        cmocka_unit_test(only_the_lines_asked_for_count),
        cmocka_unit_test(assertions_and_macros_may_use_their_line),
        cmocka_unit_test(a_function_is_followed_by_name_whatever_its_key_and_line),
        cmocka_unit_test(any_other_difference_changes_a_function),
        cmocka_unit_test(data_changes_by_its_content_or_by_going),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
