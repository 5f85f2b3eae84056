// Reading and writing, against files that real runtimes wrote.
#include "tests/unit/support.h"

#include "merge/coverage/flow.h"
#include "merge/formats/gcov/dialects.h"
#include "merge/formats/gcov/programs.h"
#include "merge/model/growth.h"
#include "merge/model/layout_codec.h"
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

// The names in clang 9's function records are text, which keeps its order.
static GBytes *in_other_order(GBytes *image)
{
    enum { NAME_WORD = 5 };
    const uint32_t *words = g_bytes_get_data(image, NULL);
    size_t size;
    uint32_t *swapped = g_bytes_unref_to_data(byte_swapped(image), &size);
    for (size_t at = 3; words[VERSION_WORD] == CLANG_10_VERSION && words[at];
         at += 2 + words[at + 1])
        for (size_t i = NAME_WORD; words[at] == TAG_FUNCTION && i < 2 + words[at + 1]; i++)
            swapped[at + i] = words[at + i];
    return g_bytes_new_take(swapped, size);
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

// A histogram depends on the order of runs, as the runtime's does, unless it is made reproducible.
static GBytes *without_order(GBytes *const images[], size_t count)
{
    g_auto(Counts) first = parsed(images[0]);
    g_autoptr(Tally) tally = tally_new(&first.layout);
    for (size_t i = 0; i < count; i++) {
        g_auto(Counts) dump = parsed(images[i]);
        tally_add_counts(tally, &dump);
    }
    if (first.layout.dialect->summary)
        tally_make_reproducible(tally);
    return format_write(tally, first.stamp);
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
            g_autoptr(GBytes) stable = without_order((GBytes *[]){x, y, z}, 3);
            if (!first) {
                check_against_runtime(name, merged);
                first = g_bytes_ref(stable);
            }
            assert_bytes_equal(stable, first);
        }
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
        {VERSION_WORD, 0x3430342a, PARSE_UNKNOWN_VERSION, "'404*'"},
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
        g_autoptr(GBytes) expected = in_other_order(doubled);
        g_autoptr(GBytes) foreign = in_other_order(image);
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
        assert_string_equal(compiler_name(notes.dialect, notes.version).text,
                            compiler_name(dump.layout.dialect, dump.layout.version).text);
        assert_int_equal(notes.functions->len, dump.layout.function_count);
        assert_true(notes_describe(&notes, &dump.layout));
        assert_false(notes_describe(&notes, &unrelated.layout));
        assert_true(g_str_has_suffix(notes.sources->pdata[0], "sample.c"));
    }
}

static uint64_t calls_in_sample(const char *name, const char *function)
{
    g_autoptr(GBytes) file = sample_read("%s/sample.gcno", name);
    g_autoptr(GBytes) image = sample_read("%s/" MERGED, name);
    g_auto(Counts) dump = parsed(image);
    g_auto(Notes) notes = {0};
    g_auto(Flow) flow = {0};
    assert_int_equal(notes_parse(&notes, span_of_bytes(file)).kind, PARSE_OK);
    for (uint32_t f = 0; f < dump.layout.function_count; f++) {
        const NotesFunction *found = notes_find(&notes, &dump.layout.functions[f]);
        assert_true(flow_build(&flow, &notes, found));
        assert_true(flow_solve(&flow, counts_arcs(&dump, &dump.layout.functions[f])));
        if (g_str_equal(found->name, function))
            return flow_calls(&flow);
    }
    return 0;
}

static void every_compilers_notes_give_the_same_calls(void **state)
{
    (void)state;
    g_autoptr(GPtrArray) cases = sample_cases("sample.gcno");
    FOR_EACH (const char, name, cases) {
        assert_int_equal(calls_in_sample(name, "main"), 3);
        assert_int_equal(calls_in_sample(name, "twice"),
                         calls_in_sample("gcc12/coverage", "twice"));
    }
}

typedef struct {
    const char *name;
    uint32_t version;
    bool has_histogram, has_times;
} OldGcc;

static const OldGcc old_gccs[] = {
    {"GCC 4.7", 0x3430372a, false, false}, {"GCC 4.8", 0x3430382a, true, false},
    {"GCC 4.8", 0x34303852, true, false}, // Red Hat's
    {"GCC 4.9", 0x3430392a, true, true},   {"GCC 5.4", 0x3530342a, true, true},
    {"GCC 6.3", 0x3630332a, true, true},
};

// No package has these compilers, so a file of GCC 7 is changed where their sources differ from it.
static GBytes *as_written_by(OldGcc gcc, const char *sample)
{
    enum { TOPN = 0x01a70000, TIME = 0x01af0000, FIGURES = 9 };
    g_autoptr(GBytes) image = sample_read("gcc7/profile-generate/%s.gcda", sample);
    const uint32_t *words = g_bytes_get_data(image, NULL);
    GByteArray *out = g_byte_array_new();
    wire_put_raw(out, (const uint32_t[]){words[0], gcc.version, words[2]}, 3 * sizeof *words);
    for (words += 3; words[0]; words += 2 + words[1]) {
        uint32_t head[] = {words[0], words[1]};
        if (head[0] == TIME && !gcc.has_times)
            continue;
        if (head[0] > TOPN && head[0] <= TIME)
            head[0] += TAG_COUNTER_STEP;
        if (head[0] == TAG_PROGRAM_SUMMARY && !gcc.has_histogram)
            head[1] = FIGURES;
        wire_put_raw(out, head, sizeof head);
        wire_put_raw(out, words + 2, head[1] * sizeof *words);
    }
    wire_put_raw(out, words, sizeof *words);
    return g_byte_array_free_to_bytes(out);
}

static void gcc_4_7_to_6_merge_with_their_own_tags(void **state)
{
    (void)state;
    for (size_t i = 0; i < G_N_ELEMENTS(old_gccs); i++) {
        g_autoptr(GBytes) a = as_written_by(old_gccs[i], "run-a");
        g_autoptr(GBytes) b = as_written_by(old_gccs[i], "run-b");
        g_autoptr(GBytes) c = as_written_by(old_gccs[i], "run-c");
        g_autoptr(GBytes) native = as_written_by(old_gccs[i], "native-abc");
        g_autoptr(GBytes) merged = merge_images((GBytes *[]){a, b, c}, 3);
        g_autoptr(GBytes) ours = without_value_lists(merged);
        g_autoptr(GBytes) theirs = without_value_lists(native);
        assert_bytes_equal(ours, theirs);
        g_autoptr(GBytes) alone = merge_images(&a, 1);
        assert_bytes_equal(alone, a);

        g_auto(Counts) dump = parsed(merged);
        const Layout *layout = &dump.layout;
        assert_string_equal(compiler_name(layout->dialect, layout->version).text, old_gccs[i].name);
        assert_int_equal(dump.runs, 3);
        assert_int_equal(layout->records[layout->record_count - 1].kind,
                         old_gccs[i].has_times ? KIND_TIME : KIND_IOR);
        assert_true(format_can_hold(layout));
    }
}

static void the_notes_of_gcc_4_8_are_not_taken_for_clangs(void **state)
{
    (void)state;
    g_autoptr(GBytes) file = sample_read("gcc7/coverage/sample.gcno");
    for (size_t i = 0; i < G_N_ELEMENTS(old_gccs); i++) {
        g_autoptr(GBytes) older = with_word(file, VERSION_WORD, old_gccs[i].version);
        g_auto(Notes) notes = {0};
        assert_int_equal(notes_parse(&notes, span_of_bytes(older)).kind, PARSE_OK);
        assert_string_equal(compiler_name(notes.dialect, notes.version).text, old_gccs[i].name);
    }
}

static void every_layout_is_stored_whole(void **state)
{
    (void)state;
    g_autoptr(GPtrArray) cases = sample_cases(MERGED);
    FOR_EACH (const char, name, cases) {
        g_autoptr(GBytes) image = sample_read("%s/" MERGED, name);
        g_auto(Counts) dump = parsed(image);
        g_autoptr(GByteArray) stored = g_byte_array_new();
        layout_encode(&dump.layout, stored);
        Wire in = wire_open(span_of(stored));
        g_autoptr(Layout) layout = layout_decode(&in);
        assert_true(!in.failed && format_can_hold(layout));
        g_autoptr(Tally) tally = tally_new(layout);
        tally_add_counts(tally, &dump);
        g_autoptr(GBytes) written = format_write(tally, dump.stamp);
        g_autoptr(GBytes) expected = merge_images(&image, 1);
        assert_bytes_equal(written, expected);
    }
}

static void what_a_runtime_added_has_a_summary_of_its_own(void **state)
{
    (void)state;
    g_autoptr(GBytes) a = sample_read("gcc8/coverage/run-a.gcda");
    g_autoptr(GBytes) native = sample_read("gcc8/coverage/" MERGED);
    g_auto(Counts) earlier = parsed(a);
    g_auto(Counts) later = parsed(native);
    g_autoptr(GBytes) growth = growth_between(&earlier, &later);
    g_auto(Counts) added = parsed(growth);
    g_autoptr(Tally) tally = tally_new(&added.layout);
    tally_add_counts(tally, &added);
    Program program;
    assert_true(programs_next(tally->blocks[0].counters, &(size_t){0}, &program));
    assert_int_equal(program.figures.runs, 2);
    assert_int_equal(program.figures.sum_max, later.sum_max - earlier.sum_max);
    assert_int_equal(program.figures.sum_all, later.arcs - earlier.arcs);
    uint64_t sum = 0;
    for (uint32_t i = 0; i < program.histogram.length; i++)
        sum += program.histogram.buckets[i].sum;
    assert_true(sum >= program.figures.sum_all); // The compiler crashes otherwise.
}

static void summaries_past_the_limit_are_refused(void **state)
{
    (void)state;
    const uint32_t record[11] = {TAG_PROGRAM_SUMMARY, 9};
    g_autoptr(GByteArray) image = g_byte_array_new();
    wire_put_raw(image, (const uint32_t[]){GCDA_MAGIC, old_gccs[0].version, 1}, 12);
    for (uint32_t i = 0; i <= PROGRAMS_MAX; i++)
        wire_put_raw(image, record, sizeof record);
    g_auto(Counts) dump = {0};
    g_autofree char *cause = parse_error_describe(format_parse(&dump, span_of(image)));
    assert_non_null(strstr(cause, "65536 programs"));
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
        cmocka_unit_test(every_compilers_notes_give_the_same_calls),
        cmocka_unit_test(gcc_4_7_to_6_merge_with_their_own_tags),
        cmocka_unit_test(the_notes_of_gcc_4_8_are_not_taken_for_clangs),
        cmocka_unit_test(every_layout_is_stored_whole),
        cmocka_unit_test(what_a_runtime_added_has_a_summary_of_its_own),
        cmocka_unit_test(summaries_past_the_limit_are_refused),
        cmocka_unit_test(names_tell_their_formats),
        cmocka_unit_test(no_two_dialects_have_one_id),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
