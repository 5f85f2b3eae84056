// The laws of merging, on random counts in the layout of every sample.
#include "tests/unit/support.h"

#include "merge/counts/compare.h"
#include "merge/counts/packing.h"
#include "merge/counts/tally_counts.h"

enum { ROUNDS = 20, SITE_COUNTERS_MAX = 2 + 2 * SITE_PAIRS_MAX };

// Often zero, often small, and now and then near the limit.
static uint64_t random_count(GRand *random)
{
    const uint64_t bits = ((uint64_t)g_rand_int(random) << 32 | g_rand_int(random)) & COUNT_MAX;
    static const unsigned shifts[] = {63, 60, 40, 0};
    return bits >> shifts[g_rand_int(random) % G_N_ELEMENTS(shifts)];
}

static void fill_list(ValueList *list, GRand *random)
{
    for (uint32_t left = g_rand_int(random) % 40; left > 0; left--) {
        const uint64_t count = random_count(random);
        value_list_add(list, (uint64_t)g_rand_int_range(random, -20, 40), count);
        list->total = count_add(list->total, count);
    }
}

static Tally *random_tally(const Layout *layout, GRand *random)
{
    Tally *tally = tally_new(layout);
    tally->totals = (Totals){.runs = random_count(random), .sum_max = random_count(random)};
    for (uint32_t index = 0; index < layout->record_count; index++) {
        const Record record = layout->records[index];
        if (record.kind == KIND_SUMMARY || g_rand_boolean(random)) // It has laws of its own.
            continue;
        const Block block = tally_block(tally, index);
        for (uint32_t i = 0; i < record.size; i++) {
            if (kinds[record.kind].rule == RULE_VALUES)
                fill_list(&block.lists[i], random);
            else
                block.counters[i] = random_count(random) | (i == 0); // no block is all zero
        }
    }
    return tally;
}

static Tally *sum_of(const Tally *a, const Tally *b)
{
    Tally *sum = tally_new(a->layout);
    tally_add(sum, a, 1);
    tally_add(sum, b, 1);
    return sum;
}

static void assert_same_file(const Tally *a, const Tally *b)
{
    g_autoptr(GBytes) first = format_write(a, 0);
    g_autoptr(GBytes) second = format_write(b, 0);
    assert_bytes_equal(first, second);
}

typedef void Law(const Tally *a, const Tally *b, const Tally *c);

static void check_law(Law *law)
{
    g_autoptr(GRand) random = seeded_random();
    g_autoptr(GPtrArray) cases = sample_cases("run-a.gcda");
    FOR_EACH (const char, name, cases) {
        g_autoptr(GBytes) image = sample_read("%s/run-a.gcda", name);
        g_auto(Counts) dump = parsed(image);
        for (int round = 0; round < ROUNDS; round++) {
            g_autoptr(Tally) a = random_tally(&dump.layout, random);
            g_autoptr(Tally) b = random_tally(&dump.layout, random);
            g_autoptr(Tally) c = random_tally(&dump.layout, random);
            law(a, b, c);
        }
    }
}

// Defines a test from the body of a Law.
#define LAW(name)                                                          \
    static Law name##_holds;                                               \
    static void name(void **state)                                         \
    {                                                                      \
        (void)state;                                                       \
        check_law(name##_holds);                                           \
    }                                                                      \
    static void name##_holds(const Tally *a, G_GNUC_UNUSED const Tally *b, \
                             G_GNUC_UNUSED const Tally *c)

LAW(a_written_file_reads_back_the_same)
{
    g_autoptr(GBytes) written = format_write(a, 7);
    g_autoptr(GBytes) rewritten = merge_images(&written, 1);
    assert_bytes_equal(written, rewritten);
}

LAW(addition_is_commutative)
{
    g_autoptr(Tally) ab = sum_of(a, b);
    g_autoptr(Tally) ba = sum_of(b, a);
    assert_same_file(ab, ba);
}

LAW(addition_is_associative)
{
    g_autoptr(Tally) ab = sum_of(a, b);
    g_autoptr(Tally) bc = sum_of(b, c);
    g_autoptr(Tally) left = sum_of(ab, c);
    g_autoptr(Tally) right = sum_of(a, bc);
    assert_same_file(left, right);
}

LAW(a_weight_is_repeated_addition_except_for_runs)
{
    g_autoptr(Tally) twice = sum_of(a, a);
    g_autoptr(Tally) thrice = sum_of(twice, a);
    g_autoptr(Tally) weighted = tally_new(a->layout);
    tally_add(weighted, a, 3);
    thrice->totals.runs = a->totals.runs;
    assert_same_file(weighted, thrice);
}

LAW(packing_loses_nothing)
{
    g_autoptr(GByteArray) packed = g_byte_array_new();
    tally_pack(a, packed);
    g_autoptr(Tally) direct = sum_of(b, c);
    g_autoptr(Tally) unpacked = sum_of(b, c);
    tally_add(direct, a, 5);
    assert_true(tally_add_packed(unpacked, span_of(packed), 5));
    assert_same_file(direct, unpacked);
}

LAW(a_packed_dump_adds_the_same_and_a_cut_one_is_refused)
{
    (void)c;
    g_autoptr(GBytes) image = format_write(a, 0);
    g_auto(Counts) dump = parsed(image);
    g_auto(Counts) unpacked = {0};
    g_autoptr(GByteArray) packed = g_byte_array_new();
    counts_pack(&dump, packed);
    assert_false(counts_unpack(&unpacked, &dump.layout, (Span){packed->data, packed->len - 1}));
    assert_true(counts_unpack(&unpacked, &dump.layout, span_of(packed)));
    assert_int_equal(unpacked.arcs, dump.arcs);
    g_autoptr(Tally) direct = sum_of(b, b);
    g_autoptr(Tally) replayed = sum_of(b, b);
    tally_add_counts(direct, &dump);
    tally_add_counts(replayed, &unpacked);
    assert_same_file(direct, replayed);
}

LAW(a_tally_reads_as_its_file_does)
{
    g_autoptr(GBytes) image = format_write(a, 7);
    g_auto(Counts) from_file = parsed(image);
    g_auto(Counts) direct = {0};
    counts_of_tally(&direct, a, 7);
    if (a->layout->dialect->summary) { // The writer has made one up, which covers the counts.
        assert_true(from_file.sum_max >= direct.sum_max);
        from_file.sum_max = direct.sum_max;
        from_file.payloads[0] = NULL;
    }
    assert_true(counts_are_identical(&direct, &from_file));
    counts_of_tally(&direct, a, 8);
    assert_false(counts_are_identical(&direct, &from_file));
}

static void a_summary_is_merged_by_its_dialect_on_every_path(void **state)
{
    (void)state;
    g_autoptr(GBytes) a = sample_read("gcc7/coverage/run-a.gcda");
    g_autoptr(GBytes) b = sample_read("gcc7/coverage/run-b.gcda");
    g_autoptr(GBytes) c = sample_read("gcc7/coverage/run-c.gcda");
    g_autoptr(GBytes) native = sample_read("gcc7/coverage/native-abc.gcda");
    g_auto(Counts) first = parsed(a);
    g_auto(Counts) second = parsed(b);
    g_auto(Counts) third = parsed(c);
    g_autoptr(GByteArray) packed = g_byte_array_new();

    g_autoptr(Tally) one = tally_new(&first.layout);
    tally_add_counts(one, &first);
    g_auto(Counts) replayed = {0};
    counts_pack(&second, packed);
    assert_true(counts_unpack(&replayed, &first.layout, span_of(packed)));
    tally_add_counts(one, &replayed);
    g_auto(Counts) read = {0};
    counts_of_tally(&read, one, 0);
    g_autoptr(Tally) two = tally_new(&first.layout);
    tally_add_counts(two, &read);
    g_byte_array_set_size(packed, 0);
    tally_pack(two, packed);
    g_autoptr(Tally) stored = tally_new(&first.layout);
    assert_true(tally_add_packed(stored, span_of(packed), 1));
    g_autoptr(Tally) last = tally_new(&first.layout);
    tally_add_counts(last, &third);
    g_autoptr(Tally) sum = sum_of(stored, last);
    g_autoptr(GBytes) written = format_write(sum, first.stamp);
    assert_bytes_equal(written, native);
}

// Returns the number of counters.
static size_t write_site(const ValueList *list, ListShape shape, uint64_t site[SITE_COUNTERS_MAX])
{
    uint8_t bytes[SITE_COUNTERS_MAX * sizeof(uint64_t)];
    const size_t count = (size_t)(value_list_write(list, shape, bytes) - bytes) / sizeof(uint64_t);
    for (size_t i = 0; i < count; i++)
        site[i] = payload_counter(bytes, i);
    return count;
}

static void sums_saturate_where_the_runtime_wraps(void **state)
{
    (void)state;
    g_autoptr(GBytes) image = sample_read("gcc12/coverage/run-a.gcda");
    for (int doubling = 0; doubling < 70; doubling++) {
        g_autoptr(GBytes) half = g_steal_pointer(&image);
        image = merge_images((GBytes *[]){half, half}, 2);
    }
    g_auto(Counts) dump = parsed(image);
    assert_int_equal(dump.runs, UINT32_MAX);
    assert_int_equal(dump.sum_max, UINT32_MAX);
    assert_int_equal(load_counter(dump.payloads[0]), INT64_MAX);
    assert_int_equal(count_times(UINT64_C(1) << 62, 2), INT64_MAX);
    assert_int_equal(count_times(UINT64_C(1) << 62, 4), INT64_MAX);
}

static void observe(ValueList *list, uint64_t value, uint64_t count)
{
    value_list_add(list, value, count);
    list->total += count;
}

static void a_list_is_exact_to_its_limit_and_marked_when_cut(void **state)
{
    (void)state;
    ValueList list = {0};
    uint64_t site[SITE_COUNTERS_MAX] = {0};
    for (uint64_t value = 1; value <= VALUES_EXACT_MAX; value++) {
        observe(&list, value, value);
        const size_t kept = MIN(value, SITE_PAIRS_MAX);
        assert_int_equal(write_site(&list, LIST_COUNTED, site), 2 + 2 * kept);
        assert_int_equal(site[0], value > SITE_PAIRS_MAX ? 0 - list.total : list.total);
        assert_int_equal(site[2], value);
    }
    observe(&list, 1, 5000);
    write_site(&list, LIST_COUNTED, site);
    assert_memory_equal(&site[2], ((uint64_t[]){1, 5001}), 2 * sizeof *site);
    assert_int_equal(list.length, VALUES_EXACT_MAX);
    assert_false(list.overflowed);
    value_list_clear(&list);
}

static void past_the_limit_heavy_values_survive_in_bounded_memory(void **state)
{
    (void)state;
    enum { HEAVY = 7, ROUNDS_OF_NOISE = 50000 };
    g_autoptr(GRand) random = seeded_random();
    ValueList list = {0};
    for (int round = 0; round < ROUNDS_OF_NOISE; round++) {
        observe(&list, (uint64_t)g_rand_int(random) + HEAVY + 1, 1);
        if (round % 10 == 0)
            observe(&list, HEAVY, 1);
        assert_true(list.length <= VALUES_EXACT_MAX);
    }
    uint64_t site[SITE_COUNTERS_MAX] = {0};
    write_site(&list, LIST_COUNTED, site);
    const uint64_t expected[] = {0 - list.total, SITE_PAIRS_MAX, HEAVY, ROUNDS_OF_NOISE / 10};
    assert_memory_equal(site, expected, sizeof expected);
    value_list_clear(&list);
}

// What one process after another would add, starting from process `first`.
static Tally *reproducible_training(const Layout *layout, uint64_t first)
{
    enum { PROCESSES = 3 * VALUES_EXACT_MAX };
    Tally *tally = tally_new(layout);
    for (uint32_t index = 0; index < layout->record_count; index++) {
        const Record record = layout->records[index];
        const Block block = tally_block(tally, index);
        for (uint64_t i = 0; record.size && record.kind == KIND_TOPN && i < PROCESSES; i++)
            observe(block.lists, (first + i) % PROCESSES % 2000, 1);
        if (record.size && record.kind == KIND_IOR)
            block.counters[0] = (first + 1) * 4096;
        if (record.size && record.kind == KIND_TIME)
            block.counters[0] = first + 1;
    }
    tally_make_reproducible(tally);
    return tally;
}

static void reproducible_hides_order_even_past_the_limit(void **state)
{
    (void)state;
    g_autoptr(GBytes) image = sample_read("gcc12/profile-generate/run-a.gcda");
    g_auto(Counts) dump = parsed(image);
    g_autoptr(Tally) one = reproducible_training(&dump.layout, 0);
    g_autoptr(Tally) other = reproducible_training(&dump.layout, 1501);
    assert_same_file(one, other);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_written_file_reads_back_the_same),
        cmocka_unit_test(addition_is_commutative),
        cmocka_unit_test(addition_is_associative),
        cmocka_unit_test(a_weight_is_repeated_addition_except_for_runs),
        cmocka_unit_test(packing_loses_nothing),
        cmocka_unit_test(a_packed_dump_adds_the_same_and_a_cut_one_is_refused),
        cmocka_unit_test(a_tally_reads_as_its_file_does),
        cmocka_unit_test(a_summary_is_merged_by_its_dialect_on_every_path),
        cmocka_unit_test(sums_saturate_where_the_runtime_wraps),
        cmocka_unit_test(a_list_is_exact_to_its_limit_and_marked_when_cut),
        cmocka_unit_test(past_the_limit_heavy_values_survive_in_bounded_memory),
        cmocka_unit_test(reproducible_hides_order_even_past_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
