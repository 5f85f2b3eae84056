// Reading and writing, against files that real runtimes wrote.
#include "tests/unit/support.h"

#include "merge/formats/notes.h"
#include "merge/model/object.h"

#define MERGED "native-abc.gcda"

// In gcc12/coverage: a header of four words, the summary, then the first function.
enum { VERSION_WORD = 1, FUNCTION_WORD = 8, ARCS_WORD = 13 };

static GBytes *with_word(GBytes *image, size_t index, uint32_t word)
{
    const Span span = span_of_bytes(image);
    uint32_t *words = g_memdup2(span.data, span.size);
    words[index] = word;
    return g_bytes_new_take(words, span.size);
}

static GBytes *byte_swapped(GBytes *image)
{
    const Span span = span_of_bytes(image);
    uint32_t *words = g_memdup2(span.data, span.size);
    for (size_t i = 0; i < span.size / sizeof *words; i++)
        words[i] = GUINT32_SWAP_LE_BE(words[i]);
    return g_bytes_new_take(words, span.size);
}

static ParseError error_of(GBytes *image)
{
    g_auto(Counts) dump = {0};
    return format_parse(&dump, span_of_bytes(image));
}

static GBytes *without_value_lists(GBytes *image)
{
    g_auto(Counts) dump = parsed(image);
    for (uint32_t i = 0; i < dump.layout.record_count; i++)
        if (kinds[dump.layout.records[i].kind].rule == RULE_VALUES)
            dump.payloads[i] = NULL;
    g_autoptr(Tally) tally = tally_new(&dump.layout);
    tally_add_counts(tally, &dump);
    return format_write(tally, dump.stamp);
}

static void check_against_runtime(const char *name, GBytes *merged)
{
    g_autoptr(GBytes) native = sample_read("%s/" MERGED, name);
    g_auto(Counts) dump = parsed(native);
    const bool lists_are_exact =
        dump.layout.dialect->lists == LIST_COUNTED && !strstr(name, "overflow");
    if (!layout_is_for_pgo(&dump.layout)) {
        assert_bytes_equal(merged, native);
    } else if (lists_are_exact) {
        g_autoptr(GBytes) sorted = merge_images(&native, 1);
        assert_int_equal(g_bytes_get_size(merged), g_bytes_get_size(native));
        assert_bytes_equal(merged, sorted);
    } else {
        g_autoptr(GBytes) ours = without_value_lists(merged);
        g_autoptr(GBytes) theirs = without_value_lists(native);
        assert_bytes_equal(ours, theirs);
    }
}

static void samples_merge_as_their_runtimes_did_in_every_order(void **state)
{
    (void)state;
    static const char *const orders[] = {"abc", "acb", "bac", "bca", "cab", "cba"};
    g_autoptr(GPtrArray) cases = sample_cases(MERGED);
    FOR_EACH (const char, name, cases) {
        g_autoptr(GBytes) first = NULL;
        for (size_t i = 0; i < G_N_ELEMENTS(orders); i++) {
            g_autoptr(GBytes) x = sample_read("%s/run-%c.gcda", name, orders[i][0]);
            g_autoptr(GBytes) y = sample_read("%s/run-%c.gcda", name, orders[i][1]);
            g_autoptr(GBytes) z = sample_read("%s/run-%c.gcda", name, orders[i][2]);
            g_autoptr(GBytes) merged = merge_images((GBytes *[]){x, y, z}, 3);
            first = first ? first : g_bytes_ref(merged);
            assert_bytes_equal(merged, first);
        }
        check_against_runtime(name, first);
    }
}

static void a_placeholder_yields_to_the_full_record(void **state)
{
    (void)state;
    g_autoptr(GPtrArray) cases = sample_cases("native-ab.gcda");
    FOR_EACH (const char, name, cases) {
        g_autoptr(GBytes) edited = sample_read("%s/edited-a.gcda", name);
        g_autoptr(GBytes) full = sample_read("%s/../comdat/run-b.gcda", name);
        g_autoptr(GBytes) native = sample_read("%s/native-ab.gcda", name);
        g_autoptr(GBytes) alone = merge_images(&edited, 1);
        g_autoptr(GBytes) full_first = merge_images((GBytes *[]){full, edited}, 2);
        assert_bytes_equal(alone, edited);
        assert_bytes_equal(full_first, native);

        g_auto(Counts) a = parsed(edited);
        g_auto(Counts) b = parsed(full);
        g_autoptr(Object) object = object_new();
        Build *build = object_add_build(object, &a.layout, a.stamp, NULL);
        build_add_counts(build, (TallyKey){0}, &a, 1);
        build_add_counts(build, (TallyKey){0}, &b, 2);
        g_autoptr(GBytes) full_last = format_write(build->unpacked, b.stamp);
        assert_bytes_equal(full_last, native);
    }
}

static void every_truncation_is_cut_short(void **state)
{
    (void)state;
    g_autoptr(GPtrArray) cases = sample_cases(MERGED);
    g_auto(Counts) dump = {0};
    FOR_EACH (const char, name, cases) {
        g_autoptr(GBytes) image = sample_read("%s/" MERGED, name);
        const Span whole = span_of_bytes(image);
        // The first of clang's two zero words already ends the file.
        const size_t end = whole.size - (g_str_has_prefix(name, "clang") ? sizeof(uint32_t) : 0);
        size_t cursor = 0;
        for (size_t size = 0; size <= whole.size; size++) {
            g_autofree uint8_t *copy = g_memdup2(whole.data, size); // so that ASan sees the end
            const Span part = {copy, size};
            assert_int_equal(format_parse_dump(&dump, part).kind,
                             size < end ? PARSE_CUT_SHORT : PARSE_OK);
            assert_int_equal(format_is_complete(part, &cursor), size >= end);
            assert_int_equal(format_parse_file(&dump, "x.gcda", part).kind == PARSE_OK,
                             size >= end);
        }
    }
}

// As __gcov_info_to_gcda gives it: the four words of the summary are left out.
static GByteArray *without_summary(const char *name)
{
    enum { HEADER = 16, SUMMARY = 16 };
    GByteArray *image = g_bytes_unref_to_array(sample_read("%s/" MERGED, name));
    return g_byte_array_remove_range(image, HEADER, SUMMARY);
}

static void the_checksum_tells_a_cut_where_there_is_no_summary(void **state)
{
    (void)state;
    static const char *const cases[] = {"gcc12/coverage", "gcc12/profile-generate",
                                        "gcc13/coverage", "gcc14/conditions",
                                        "gcc16/conditions-paths"};
    g_auto(Counts) counts = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GByteArray) image = without_summary(cases[i]);
        for (size_t size = 0; size < image->len - sizeof(uint32_t); size++)
            assert_int_equal(format_parse(&counts, (Span){image->data, size}).kind,
                             PARSE_CUT_SHORT);
    }
}

static void count_file(const char *path, GBytes *image, void *files)
{
    assert_string_equal(path, "b/x.gcda");
    assert_int_equal(error_of(image).kind, PARSE_OK);
    ++*(int *)files;
}

static void a_stream_is_whole_only_between_objects(void **state)
{
    (void)state;
    static const char starts[2][sizeof "nfcg*26B....//b/x.gcda"] = {"nfcg*26B\x0b\0\0\0//b/x.gcda",
                                                                    "gcfnB62*\0\0\0\x0b//b/x.gcda"};
    for (int swapped = 0; swapped < 2; swapped++) {
        g_autoptr(GByteArray) image = without_summary("gcc16/profile-generate");
        uint32_t *words = (uint32_t *)image->data;
        for (size_t i = 0; swapped && i < image->len / sizeof *words; i++)
            words[i] = GUINT32_SWAP_LE_BE(words[i]);
        g_autoptr(GByteArray) stream = g_byte_array_new();
        for (int run = 0; run < 2; run++) {
            wire_put_raw(stream, starts[swapped], sizeof starts[swapped]);
            wire_put_raw(stream, image->data, image->len);
        }
        for (size_t size = 1; size <= stream->len; size++) {
            g_autofree uint8_t *copy = g_memdup2(stream->data, size);
            int files = 0;
            const ParseError error = format_split_stream((Span){copy, size}, count_file, &files);
            const bool whole = size % (stream->len / 2) == 0;
            assert_int_equal(error.kind, whole ? PARSE_OK : PARSE_CUT_SHORT);
            assert_int_equal(files, whole);
        }
    }
}

static void stale_bytes_after_the_terminator_are_ignored(void **state)
{
    (void)state;
    g_autoptr(GBytes) image = sample_read("gcc12/coverage/" MERGED);
    GByteArray *longer = g_bytes_unref_to_array(g_bytes_ref(image));
    wire_put_raw(longer, "stale", strlen("stale"));
    g_autoptr(GBytes) stale = g_byte_array_free_to_bytes(longer);
    g_autoptr(GBytes) rewritten = merge_images(&stale, 1);
    assert_bytes_equal(rewritten, image);
}

static void unknown_and_malformed_input_is_named(void **state)
{
    (void)state;
    static const struct {
        size_t index;
        uint32_t word;
        ParseErrorKind kind;
        const char *phrase;
    } damages[] = {
        {0, GCNO_MAGIC, PARSE_BAD_MAGIC, "not a profile"},
        {VERSION_WORD, 0x4138352a, PARSE_UNKNOWN_VERSION, "'A85*'"},
        {ARCS_WORD, 0x01b50000, PARSE_UNKNOWN_RECORD, "01b50000 at byte 52"},
        {ARCS_WORD, 0x01b10000, PARSE_UNKNOWN_RECORD, "01b10000"}, // known from GCC 14 on
        {FUNCTION_WORD + 1, 8, PARSE_BAD_RECORD, "at byte 32"},
        {ARCS_WORD + 1, 12, PARSE_BAD_RECORD, "at byte 52"},
        {ARCS_WORD + 1, 0x80000000, PARSE_TOO_LARGE, "limit"},
        {ARCS_WORD + 3, 0x80000000, PARSE_NEGATIVE_COUNT, "negative"},
    };
    g_autoptr(GBytes) image = sample_read("gcc12/coverage/" MERGED);
    for (size_t i = 0; i < G_N_ELEMENTS(damages); i++) {
        g_autoptr(GBytes) damaged = with_word(image, damages[i].index, damages[i].word);
        const ParseError error = error_of(damaged);
        g_autofree char *description = parse_error_describe(error);
        assert_int_equal(error.kind, damages[i].kind);
        assert_non_null(strstr(description, damages[i].phrase));
    }
}

static void a_newer_gcc_with_the_same_layout_works(void **state)
{
    (void)state;
    g_autoptr(GBytes) image = sample_read("gcc16/conditions-paths/" MERGED);
    g_autoptr(GBytes) gcc_23 = with_word(image, VERSION_WORD, 0x4333312a);
    g_autoptr(GBytes) rewritten = merge_images(&gcc_23, 1);
    assert_bytes_equal(rewritten, gcc_23);
}

static void the_other_byte_order_is_kept(void **state)
{
    (void)state;
    g_autoptr(GPtrArray) cases = sample_cases(MERGED);
    FOR_EACH (const char, name, cases) {
        g_autoptr(GBytes) image = sample_read("%s/" MERGED, name);
        g_autoptr(GBytes) doubled = merge_images((GBytes *[]){image, image}, 2);
        g_autoptr(GBytes) expected = byte_swapped(doubled);
        g_autoptr(GBytes) foreign = byte_swapped(image);
        g_autoptr(GBytes) merged = merge_images((GBytes *[]){foreign, foreign}, 2);
        assert_bytes_equal(merged, expected);
    }
}

static void a_damaged_file_is_refused_or_rewritten_stably(void **state)
{
    (void)state;
    g_autoptr(GRand) random = seeded_random();
    g_autoptr(GPtrArray) cases = sample_cases(MERGED);
    FOR_EACH (const char, name, cases) {
        g_autoptr(GBytes) image = sample_read("%s/" MERGED, name);
        const Span span = span_of_bytes(image);
        for (int round = 0; round < 200; round++) {
            const size_t index = g_rand_int(random) % (span.size / sizeof(uint32_t));
            const uint32_t word = load_u32(span.data + index * sizeof word);
            g_autoptr(GBytes) damaged = with_word(image, index, word ^ 1U << round % 32);
            if (error_of(damaged).kind)
                continue;
            g_autoptr(GBytes) once = merge_images(&damaged, 1);
            g_autoptr(GBytes) twice = merge_images(&once, 1);
            assert_bytes_equal(once, twice);
        }
    }
}

static void notes_describe_the_dumps_of_their_build(void **state)
{
    (void)state;
    g_autoptr(GBytes) unrelated_image = sample_read("gcc12/comdat/" MERGED);
    g_auto(Counts) unrelated = parsed(unrelated_image);
    g_autoptr(GPtrArray) cases = sample_cases("sample.gcno");
    FOR_EACH (const char, name, cases) {
        g_autoptr(GBytes) file = sample_read("%s/sample.gcno", name);
        g_autoptr(GBytes) image = sample_read("%s/" MERGED, name);
        g_auto(Counts) dump = parsed(image);
        g_auto(Notes) notes = {0};
        assert_int_equal(notes_parse(&notes, span_of_bytes(file)).kind, PARSE_OK);
        assert_int_equal(notes.stamp, dump.stamp);
        assert_ptr_equal(notes.dialect, dump.layout.dialect);
        assert_int_equal(notes.functions->len, dump.layout.function_count);
        assert_true(notes_describe(&notes, &dump.layout));
        assert_false(notes_describe(&notes, &unrelated.layout));
        assert_true(g_str_has_suffix(notes.sources->pdata[0], "sample.c"));
    }
}

static void names_tell_their_formats(void **state)
{
    (void)state;
    assert_true(name_has_notes("a/#b#x.gcda") && name_is_updated_in_place("x.gcda"));
    assert_true(name_is_object("gmon.out") && name_is_object("a/gmon.out"));
    assert_false(name_has_notes("gmon.out") || name_is_updated_in_place("gmon.out"));
    assert_false(name_is_object("agmon.out") || name_is_object("x.gcno") || name_is_object(""));
    assert_ptr_equal(format_of_process_file("gmon.out.12"), format_of_name("gmon.out"));
    assert_null(format_of_process_file("gmon.12x"));
    g_autofree char *notes = name_of_notes("a/x.gcda");
    g_autofree char *counts = name_of_counts(notes);
    assert_string_equal(notes, "a/x.gcno");
    assert_string_equal(counts, "a/x.gcda");

    g_autoptr(GBytes) image = sample_read("gcc12/coverage/" MERGED);
    g_auto(Counts) read = {0};
    assert_int_equal(format_parse_file(&read, "any", span_of_bytes(image)).kind, PARSE_OK);
    assert_int_equal(format_parse_file(&read, "gmon.out", span_of_bytes(image)).kind,
                     PARSE_WRONG_NAME);
}

// A second format with the same id would be taken for the first when a store is read.
static void no_two_dialects_have_one_id(void **state)
{
    (void)state;
    for (uint32_t id = 0; id <= UINT8_MAX; id++) {
        for (size_t i = 0; format_at(i); i++) {
            const Dialect *dialect = format_at(i)->find_dialect(id);
            assert_true(!dialect ||
                        (dialect == format_find_dialect(id) && dialect->format == format_at(i)));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_merge_as_their_runtimes_did_in_every_order),
        cmocka_unit_test(a_placeholder_yields_to_the_full_record),
        cmocka_unit_test(every_truncation_is_cut_short),
        cmocka_unit_test(the_checksum_tells_a_cut_where_there_is_no_summary),
        cmocka_unit_test(a_stream_is_whole_only_between_objects),
        cmocka_unit_test(stale_bytes_after_the_terminator_are_ignored),
        cmocka_unit_test(unknown_and_malformed_input_is_named),
        cmocka_unit_test(a_newer_gcc_with_the_same_layout_works),
        cmocka_unit_test(the_other_byte_order_is_kept),
        cmocka_unit_test(a_damaged_file_is_refused_or_rewritten_stably),
        cmocka_unit_test(notes_describe_the_dumps_of_their_build),
        cmocka_unit_test(names_tell_their_formats),
        cmocka_unit_test(no_two_dialects_have_one_id),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
