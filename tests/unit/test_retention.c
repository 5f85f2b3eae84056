// When automatic snapshots are taken and deleted, by a clock that the test moves.
#include "tests/unit/mounted.h"

#include "fs/engine/retention.h"
#include "fs/engine/snapshots.h"
#include "tests/unit/seam.h"

#define MINUTE (60 * NS_PER_SECOND)

static void pass(Mounted *mounted, int64_t time)
{
    seam_set_time(now() + time);
    retention_tick(mounted->engine);
    assert_int_equal(mounted_reply(mounted, 0), 0);
}

static void set(Mounted *mounted, const char *every, const char *keep)
{
    g_autoptr(Settings) settings = settings_new();
    assert_null(settings_set(settings, NULL, "snapshot-every", every));
    assert_null(settings_set(settings, NULL, "snapshot-keep", keep));
    g_autoptr(GBytes) bytes = settings_encode(settings);
    engine_apply(mounted->engine, (Change){.op = OP_SETTINGS, .data = span_of_bytes(bytes)});
    pass(mounted, 0);
}

static guint snapshots(const Mounted *mounted)
{
    return engine_state(mounted->engine)->snapshots->len;
}

static void assert_in_snapshot(Mounted *mounted, guint index, const char *name, Sum expected)
{
    const Snapshot *snapshot = engine_state(mounted->engine)->snapshots->pdata[index];
    g_autofree char *path = g_strdup_printf(".snapshots/%s/%s", snapshot->name, name);
    mounted_assert_counts(mounted, path, expected);
}

static void a_periodic_snapshot_comes_one_period_after_a_change(void **state)
{
    Mounted *mounted = *state;
    set(mounted, "5m", "10");
    for (uint32_t round = 0; round < 2; round++) {
        assert_int_equal(mounted_dump(mounted, "x.gcda", 1), 0);
        pass(mounted, 5 * MINUTE - 1);
        assert_int_equal(snapshots(mounted), round);
        pass(mounted, 1);
        assert_int_equal(snapshots(mounted), round + 1);
        pass(mounted, 60 * MINUTE);
        assert_int_equal(snapshots(mounted), round + 1);
    }
    assert_in_snapshot(mounted, 1, "x.gcda", (Sum){2, 2});
}

static void the_newest_periodic_snapshots_and_all_named_ones_stay(void **state)
{
    Mounted *mounted = *state;
    set(mounted, "1m", "2");
    assert_int_equal(mounted_mkdir(mounted, ".snapshots/named", 0755), 0);
    for (int round = 0; round < 5; round++) {
        assert_int_equal(mounted_dump(mounted, "x.gcda", 1), 0);
        pass(mounted, MINUTE);
    }
    assert_int_equal(snapshots(mounted), 3);
    assert_non_null(state_snapshot_named(engine_state(mounted->engine), "named"));
    assert_in_snapshot(mounted, 1, "x.gcda", (Sum){4, 4});
    assert_in_snapshot(mounted, 2, "x.gcda", (Sum){5, 5});
}

static void snapshots_before_resets_stay_ten_minutes_and_the_last_for_good(void **state)
{
    Mounted *mounted = *state;
    set(mounted, "0", "1");
    for (uint32_t value = 1; value <= 3; value++) {
        assert_int_equal(mounted_dump(mounted, "x.gcda", value), 0);
        assert_int_equal(mounted_unlink(mounted, "x.gcda"), 0);
    }
    snapshot_automatic(mounted->engine, "unmount");
    pass(mounted, 10 * MINUTE - 1);
    assert_int_equal(snapshots(mounted), 4);
    pass(mounted, 1);
    assert_int_equal(snapshots(mounted), 2);
    assert_in_snapshot(mounted, 0, "x.gcda", (Sum){1, 3});
}

static void removals_close_together_share_one_snapshot(void **state)
{
    Mounted *mounted = *state;
    static const char *const names[] = {"a.gcda", "b.gcda", "c.gcda", "d.gcda"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        assert_int_equal(mounted_dump(mounted, names[i], 1), 0);
    for (size_t i = 0; i < 3; i++) {
        pass(mounted, 2 * NS_PER_SECOND - 1);
        assert_int_equal(mounted_unlink(mounted, names[i]), 0);
    }
    assert_int_equal(snapshots(mounted), 1);
    pass(mounted, 2 * NS_PER_SECOND);
    assert_int_equal(mounted_unlink(mounted, names[3]), 0);
    assert_int_equal(snapshots(mounted), 2);
}

static void a_dump_between_two_removals_gets_a_snapshot_of_its_own(void **state)
{
    Mounted *mounted = *state;
    assert_int_equal(mounted_dump(mounted, "a.gcda", 1), 0);
    assert_int_equal(mounted_dump(mounted, "b.gcda", 1), 0);
    assert_int_equal(mounted_unlink(mounted, "a.gcda"), 0);
    assert_int_equal(mounted_dump(mounted, "b.gcda", 5), 0);
    assert_int_equal(mounted_unlink(mounted, "b.gcda"), 0);
    assert_int_equal(snapshots(mounted), 2);
    assert_in_snapshot(mounted, 1, "b.gcda", (Sum){2, 6});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        mounted_test(a_periodic_snapshot_comes_one_period_after_a_change),
        mounted_test(the_newest_periodic_snapshots_and_all_named_ones_stay),
        mounted_test(snapshots_before_resets_stay_ten_minutes_and_the_last_for_good),
        mounted_test(removals_close_together_share_one_snapshot),
        mounted_test(a_dump_between_two_removals_gets_a_snapshot_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
