// Settings, and how labels combine.
#include "tests/unit/support.h"

#include "merge/model/balance.h"
#include "merge/model/build_rules.h"
#include "merge/model/layout_codec.h"
#include "merge/model/object_codec.h"

// One object, in which the labels a, b and c hold the sample runs of those names.
typedef struct {
    Settings *settings;
    Labels *labels;
    Object *object;
} Fixture;

static int set_up(void **state)
{
    Fixture *fixture = *state = g_new(Fixture, 1);
    *fixture = (Fixture){settings_new(), labels_new(), object_new()};
    Build *build = NULL;
    for (char name[] = "a"; name[0] <= 'c'; name[0]++) {
        g_autoptr(GBytes) image = sample_read("gcc12/coverage/run-%s.gcda", name);
        g_auto(Counts) dump = parsed(image);
        build = build ? build : object_add_build(fixture->object, &dump.layout, dump.stamp, NULL);
        build_add_counts(build, (TallyKey){.label = labels_intern(fixture->labels, name)}, &dump,
                         1);
    }
    return 0;
}

static int tear_down(void **state)
{
    g_autofree Fixture *fixture = *state;
    settings_free(fixture->settings);
    labels_free(fixture->labels);
    object_free(fixture->object);
    return 0;
}

static void set(const Fixture *fixture, const char *glob, const char *key, const char *value)
{
    assert_null(settings_set(fixture->settings, glob, key, value));
}

static Choice choose(const Fixture *fixture, const Object *object)
{
    return policy_choose(&(Viewpoint){fixture->settings, fixture->labels, NULL, NO_LABEL}, object,
                         "lib/x.gcda");
}

static void an_object_survives_encoding(void **state)
{
    const Fixture *fixture = *state;
    g_autoptr(GByteArray) encoded = g_byte_array_new();
    object_encode(fixture->object, encoded);
    for (size_t size = 0; size <= encoded->len; size++) {
        Wire in = wire_open((Span){encoded->data, size});
        g_autoptr(Object) decoded = object_decode(&in, labels_count(fixture->labels));
        assert_int_equal(in.failed, size < encoded->len);
        if (in.failed)
            continue;
        const Choice choice = choose(fixture, decoded);
        g_autoptr(GBytes) shown = choice_render(&choice);
        g_autoptr(GBytes) native = sample_read("gcc12/coverage/native-abc.gcda");
        assert_bytes_equal(shown, native);
    }
}

static void weight_zero_leaves_a_label_out(void **state)
{
    const Fixture *fixture = *state;
    set(fixture, NULL, "weight.a", "0");
    set(fixture, "lib/*", "weight.c", "0");
    Choice choice = choose(fixture, fixture->object);
    g_autoptr(GBytes) shown = choice_render(&choice);
    g_autoptr(GBytes) alone = sample_read("gcc12/coverage/run-b.gcda");
    assert_bytes_equal(shown, alone);

    set(fixture, NULL, "weight.b", "0");
    choice = choose(fixture, fixture->object);
    assert_false(choice_has_counts(&choice));
}

static Balance *balanced(const Fixture *fixture)
{
    set(fixture, NULL, "policy", "balanced");
    Balance *balance = balance_new(labels_count(fixture->labels));
    const Choice choice = choose(fixture, fixture->object);
    balance_count(balance, &choice);
    return balance;
}

static void balance_brings_each_label_nearest_to_the_largest(void **state)
{
    const Fixture *fixture = *state;
    Build *build = fixture->object->builds->pdata[0];
    g_autoptr(GBytes) image = sample_read("gcc12/coverage/run-a.gcda");
    g_auto(Counts) dump = parsed(image);
    for (int run = 1; run < 1000; run++)
        build_add_counts(build, (TallyKey){.label = labels_find(fixture->labels, "a")}, &dump, 1);

    g_autoptr(Balance) balance = balanced(fixture);
    FOR_EACH (const StoredTally, stored, build->tallies) {
        const uint64_t arcs = build_tally_totals(build, stored).arcs;
        assert_in_range(arcs * balance_factor(balance, stored->key.label),
                        1000 * dump.arcs - arcs / 2, 1000 * dump.arcs + arcs / 2);
    }
}

static void a_later_glob_wins_in_either_spelling(void **state)
{
    const Fixture *fixture = *state;
    set(fixture, "src/*", "policy", "peak");
    set(fixture, "src/hot/*", "policy", "balanced");
    g_autoptr(GBytes) encoded = settings_encode(fixture->settings);
    g_autoptr(Settings) stored = settings_decode(span_of_bytes(encoded));
    assert_int_equal(settings_rules(stored, "b/src/x.gcda").policy, POLICY_PEAK);
    assert_int_equal(settings_rules(stored, "#b#src#hot#x.gcda").policy, POLICY_BALANCED);
    assert_int_equal(settings_rules(stored, "b/othersrc/x.gcda").policy, POLICY_SUM);
}

static void a_key_keeps_its_64_bits_in_the_store(void **state)
{
    const Build *build = ((const Fixture *)*state)->object->builds->pdata[0];
    g_autoptr(Layout) layout = layout_copy(build->layout);
    layout->functions[0].key |= UINT64_C(1) << 63;
    g_autoptr(GByteArray) encoded = g_byte_array_new();
    layout_encode(layout, encoded);
    Wire in = wire_open(span_of(encoded));
    g_autoptr(Layout) decoded = layout_decode(&in);
    assert_true(!in.failed && layout_matches(decoded, layout));
    assert_false(layout_matches(decoded, build->layout));
    assert_false(format_can_hold(decoded));
}

static void builds_add_unless_something_speaks_against_it(void **state)
{
    const Layout *layout =
        ((const Build *)((const Fixture *)*state)->object->builds->pdata[0])->layout;
    const uint32_t fixed = UINT32_MAX; // the stamp under -frandom-seed
    const NotesId none = {0};
    const NotesId unseen = NOTES_UNSEEN;
    const NotesId hashed = {{{1}}, 1, .shape = 1, .sources = 7};
    const NotesId edited = {{{1}}, 1, .shape = 1, .sources = 8};
    const NotesId copied = {{{1}}, 1, .shape = 1, .sources = SOURCES_UNSEEN};
    const NotesId moved = {{{2}}, 1, .shape = 2, .sources = SOURCES_UNSEEN};
    const struct {
        Compilation a, b;
        bool under_auto, under_fresh;
    } cases[] = {
        {{layout, 1, &hashed}, {layout, 1, &none}, true, true},
        {{layout, 1, &hashed}, {layout, 2, &hashed}, true, false},
        {{layout, 1, &hashed}, {layout, 2, &copied}, true, false},
        {{layout, 1, &hashed}, {layout, 2, &edited}, false, false},
        {{layout, 1, &hashed}, {layout, 2, &none}, false, false},
        {{layout, 1, &hashed}, {layout, 2, &unseen}, true, false},
        {{layout, 1, &none}, {layout, 2, &none}, true, false},
        {{layout, fixed, &copied}, {layout, fixed, &copied}, true, true},
        {{layout, fixed, &copied}, {layout, fixed, &unseen}, true, true},
        {{layout, fixed, &copied}, {layout, fixed, &moved}, false, false},
        {{layout, fixed, &hashed}, {layout, fixed, &edited}, false, false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_int_equal(builds_may_add(REBUILD_AUTO, cases[i].a, cases[i].b), cases[i].under_auto);
        assert_int_equal(builds_may_add(REBUILD_AUTO, cases[i].b, cases[i].a), cases[i].under_auto);
        assert_int_equal(builds_may_add(REBUILD_FRESH, cases[i].a, cases[i].b),
                         cases[i].under_fresh);
        assert_true(builds_may_add(REBUILD_ADD, cases[i].a, cases[i].b));
    }
}

#define with_fixture(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        with_fixture(an_object_survives_encoding),
        with_fixture(weight_zero_leaves_a_label_out),
        with_fixture(balance_brings_each_label_nearest_to_the_largest),
        with_fixture(a_later_glob_wins_in_either_spelling),
        with_fixture(a_key_keeps_its_64_bits_in_the_store),
        with_fixture(builds_add_unless_something_speaks_against_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
