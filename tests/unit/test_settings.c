// Reading, refusing and storing settings.
#include "tests/unit/support.h"

#include "merge/model/settings.h"

static void durations_have_a_unit(G_GNUC_UNUSED void **state)
{
    const struct {
        const char *text;
        uint64_t seconds;
    } good[] = {{"0", 0}, {"90s", 90}, {"5 M", 300}, {"2h", 7200}, {"7d", 604800}, {"3w", 1814400}};
    uint64_t seconds;
    for (size_t i = 0; i < G_N_ELEMENTS(good); i++) {
        assert_true(duration_parse(good[i].text, &seconds));
        assert_int_equal(seconds, good[i].seconds);
    }
    const char *const bad[] = {"", "5", "m", "-1s", "1.5h", "5ms", "999999999w"};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_false(duration_parse(bad[i], &seconds));
}

static void a_bad_setting_names_its_cause_and_changes_nothing(G_GNUC_UNUSED void **state)
{
    const char *const cases[][4] = {
        {NULL, "policy", "max", "one of sum, balanced, peak"},
        {NULL, "polcy", "sum", "unknown setting 'polcy'"},
        {NULL, "weight.", "1", "unknown setting"},
        {NULL, "weight.a", "1000000001", "from 0 to 1000000000"},
        {NULL, "notes", "build", "an absolute path"},
        {"lib/*", "snapshot-keep", "3", "not for a glob"},
    };
    g_autoptr(Settings) settings = settings_new();
    assert_null(settings_set(settings, NULL, "policy", "peak"));
    g_autoptr(GBytes) before = settings_encode(settings);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *problem = settings_set(settings, cases[i][0], cases[i][1], cases[i][2]);
        assert_true(problem && strstr(problem, cases[i][3]));
    }
    g_autoptr(GBytes) after = settings_encode(settings);
    assert_bytes_equal(before, after);
}

static uint64_t weight_at(const Settings *settings, const char *path, const char *label)
{
    const Rules rules = settings_rules(settings, path);
    return rules_weight(&rules, label);
}

static void a_glob_overrides_only_the_weights_that_it_names(G_GNUC_UNUSED void **state)
{
    g_autoptr(Settings) typed = settings_new();
    assert_null(settings_set(typed, "lib/*", "Weight.a", "0"));
    assert_null(settings_set(typed, "*", "weight.a", "5"));
    assert_null(settings_set(typed, NULL, "weight.b", "7"));
    g_autoptr(GBytes) encoded = settings_encode(typed);
    g_autoptr(Settings) settings = settings_decode(span_of_bytes(encoded));
    assert_int_equal(weight_at(settings, "b/lib/x.gcda", "a"), 0);
    assert_int_equal(weight_at(settings, "b/lib/x.gcda", "b"), 7);
    assert_int_equal(weight_at(settings, "b/x.gcda", "a"), 5);
    assert_int_equal(weight_at(settings, "b/x.gcda", "A"), 1);
    assert_null(
        settings_decode((Span){span_of_bytes(encoded).data, g_bytes_get_size(encoded) - 1}));
}

static void an_empty_value_brings_back_the_default(G_GNUC_UNUSED void **state)
{
    g_autoptr(Settings) settings = settings_new();
    assert_null(settings_set(settings, NULL, "snapshot-every", "1h"));
    assert_int_equal(settings_snapshot_every(settings), 3600);
    assert_null(settings_set(settings, NULL, "snapshot-every", ""));
    assert_int_equal(settings_snapshot_every(settings), 300);
    assert_int_equal(settings_snapshot_keep(settings), 24);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_have_a_unit),
        cmocka_unit_test(a_bad_setting_names_its_cause_and_changes_nothing),
        cmocka_unit_test(a_glob_overrides_only_the_weights_that_it_names),
        cmocka_unit_test(an_empty_value_brings_back_the_default),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
