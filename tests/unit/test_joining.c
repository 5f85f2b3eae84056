// Putting counts together from several inputs or shards, and telling what a file has gained.
#include "tests/unit/made_up.h"

#include "merge/model/balance.h"
#include "merge/model/combine.h"
#include "merge/model/growth.h"
#include "merge/model/shard.h"

static void add_input(Combined *combined, MadeObject object, uint64_t weight, int64_t time)
{
    g_auto(Counts) counts = made_up(object);
    combined_add(combined,
                 &(Contribution){&counts, .time = time, .weight = weight, .clue = &(CodeClue){0}});
    combined_end_input(combined, weight);
}

// The second input has the weight 3, and is the later one.
static GBytes *combination(Rules rules)
{
    Combined *combined = combined_new(rules, NULL);
    add_input(combined, (MadeObject){1, 1, 50, {{1, 0, {10, 0}}, {2, 0, {50, 1}}}}, 1, 100);
    add_input(combined, (MadeObject){2, 1, 4, {{1, 0, {0, 4}}, {2, 0, {2, 2}}}}, 3, 200);
    GBytes *image = combined_render(combined, combined_choose(combined));
    combined_free(combined);
    return image;
}

static void a_sum_weighs_all_but_the_runs(G_GNUC_UNUSED void **state)
{
    g_autoptr(GBytes) image = combination((Rules){POLICY_SUM});
    g_auto(Counts) sum = parsed(image);
    assert_true(sum.stamp == 2 && sum.runs == 2 && sum.sum_max == 62);
    assert_arcs(&sum, 0, 10, 12);
    assert_arcs(&sum, 1, 56, 7);
}

static void a_peak_takes_each_function_from_one_input(G_GNUC_UNUSED void **state)
{
    g_autoptr(GBytes) image = combination((Rules){POLICY_PEAK});
    g_auto(Counts) peak = parsed(image);
    assert_arcs(&peak, 0, 0, 12);
    assert_arcs(&peak, 1, 50, 1);
}

static void of_builds_that_stay_apart_the_setting_chooses_one(G_GNUC_UNUSED void **state)
{
    const uint64_t arcs[] = {[BUILD_CURRENT] = 24, [BUILD_OLDEST] = 61, [BUILD_BUSIEST] = 61};
    for (BuildChoice choice = 0; choice < G_N_ELEMENTS(arcs); choice++) {
        g_autoptr(GBytes) image = combination((Rules){POLICY_SUM, choice, REBUILD_FRESH});
        g_auto(Counts) shown = parsed(image);
        assert_int_equal(shown.arcs, arcs[choice]);
    }
}

static void growth_gives_back_the_run_that_a_runtime_added(G_GNUC_UNUSED void **state)
{
    const char *const compilers[] = {"gcc9", "gcc12", "gcc16"};
    for (size_t i = 0; i < G_N_ELEMENTS(compilers); i++) {
        g_autoptr(GBytes) a = sample_read("%s/coverage/run-a.gcda", compilers[i]);
        g_autoptr(GBytes) b = sample_read("%s/coverage/run-b.gcda", compilers[i]);
        g_autoptr(GBytes) c = sample_read("%s/coverage/run-c.gcda", compilers[i]);
        g_autoptr(GBytes) abc = sample_read("%s/coverage/native-abc.gcda", compilers[i]);
        g_autoptr(GBytes) ab = merge_images((GBytes *[]){a, b}, 2);
        g_auto(Counts) earlier = parsed(ab);
        g_auto(Counts) later = parsed(abc);
        g_autoptr(GBytes) growth = growth_between(&earlier, &later);
        // A function that gained nothing is written out, where a runtime would omit its zeros.
        g_autoptr(GBytes) shortened = merge_images(&growth, 1);
        assert_bytes_equal(shortened, c);
    }
}

static GBytes *growth_to(MadeObject object)
{
    g_auto(Counts) earlier = made_up((MadeObject){1, 2, UINT32_MAX - 1, {{1, 0, {5, 5}, 9, 3}}});
    g_auto(Counts) later = made_up(object);
    return growth_between(&earlier, &later);
}

static void a_file_has_grown_only_if_nothing_shrank(G_GNUC_UNUSED void **state)
{
    g_autoptr(GBytes) image = growth_to((MadeObject){7, 3, 2, {{1, 0, {9, 5}, 9, 4}}});
    g_auto(Counts) growth = parsed(image);
    assert_true(growth.stamp == 7 && growth.runs == 1 && growth.sum_max == 4); // It has wrapped.
    assert_arcs(&growth, 0, 4, 0);
    assert_null(growth_to((MadeObject){7, 3, 2, {{1, 0, {9, 4}, 9, 4}}}));          // an arc
    assert_null(growth_to((MadeObject){7, 3, 2, {{1, 0, {9, 5}, 8, 4}}}));          // the target
    assert_null(growth_to((MadeObject){7, 3, 2, {{1, 1, {9, 5}, 9, 4}}}));          // the layout
    assert_null(growth_to((MadeObject){7, 1, UINT32_MAX, {{1, 0, {9, 5}, 9, 4}}})); // the runs
}

static void balance_rounds_each_factor_to_the_nearest(G_GNUC_UNUSED void **state)
{
    const uint64_t arcs[] = {1000, 300, 280, 900, 0};
    const uint64_t factors[] = {1, 3, 4, 1, 1};
    g_autoptr(Balance) balance = balance_new(G_N_ELEMENTS(arcs));
    for (LabelId label = 0; label < G_N_ELEMENTS(arcs); label++) {
        balance_count_arcs(balance, label, arcs[label] / 2);
        balance_count_arcs(balance, label, arcs[label] / 2);
    }
    for (LabelId label = 0; label < G_N_ELEMENTS(arcs); label++)
        assert_int_equal(balance_factor(balance, label), factors[label]);
}

// Each dump has `arcs` arcs, and the n-th comes at time n.
static Object *shard(TallyKey key, int dumps, uint64_t arcs)
{
    g_auto(Counts) counts = made_up((MadeObject){1, 1, 1, {{1, 0, {arcs}}}});
    Object *object = object_new();
    Build *build = object_add_build(object, &counts.layout, counts.stamp, NULL);
    for (int dump = 1; dump <= dumps; dump++)
        build_add_counts(build, key, &counts, dump);
    return object;
}

static void shards_join_in_any_order_and_count_no_run_twice(G_GNUC_UNUSED void **state)
{
    g_autoptr(Object) early = shard((TallyKey){7}, 2, 10);
    g_autoptr(Object) late = shard((TallyKey){7}, 5, 10);
    g_autoptr(Object) other = shard((TallyKey){8}, 1, 3);
    const Build *builds[] = {early->builds->pdata[0], late->builds->pdata[0],
                             other->builds->pdata[0]};
    assert_true(build_gains_from(builds[0], builds[1]) && !build_gains_from(builds[1], builds[0]));
    const char *const orders[] = {"012", "021", "102", "120", "201", "210", "012210"};
    for (size_t i = 0; i < G_N_ELEMENTS(orders); i++) {
        g_autoptr(Object) joined = object_new();
        for (const char *next = orders[i]; *next; next++) {
            object_join(joined, builds[*next - '0']);
            if (i % 2)
                object_mark_written(joined);
        }
        assert_int_equal(joined->builds->len, 1);
        const Build *build = joined->builds->pdata[0];
        assert_true(build_totals(build).runs == 6 && build_totals(build).arcs == 53);
        assert_true(build->first_dump == 1 && build->last_dump == 5);
        assert_int_equal(build_sequence(build, (TallyKey){7}), 5);
    }
}

static void a_copy_of_a_build_takes_new_labels(G_GNUC_UNUSED void **state)
{
    g_autoptr(Object) source = shard((TallyKey){7, 1}, 2, 10);
    g_autoptr(Object) copy = object_new();
    assert_null(object_copy_build(copy, source->builds->pdata[0], (LabelId[]){0, NO_LABEL}));
    assert_int_equal(copy->builds->len, 0);
    const Build *build = object_copy_build(copy, source->builds->pdata[0], (LabelId[]){0, 4});
    assert_int_equal(build_sequence(build, (TallyKey){7, 4}), 2);
    assert_int_equal(build_totals(build).arcs, 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sum_weighs_all_but_the_runs),
        cmocka_unit_test(a_peak_takes_each_function_from_one_input),
        cmocka_unit_test(of_builds_that_stay_apart_the_setting_chooses_one),
        cmocka_unit_test(growth_gives_back_the_run_that_a_runtime_added),
        cmocka_unit_test(a_file_has_grown_only_if_nothing_shrank),
        cmocka_unit_test(balance_rounds_each_factor_to_the_nearest),
        cmocka_unit_test(shards_join_in_any_order_and_count_no_run_twice),
        cmocka_unit_test(a_copy_of_a_build_takes_new_labels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
