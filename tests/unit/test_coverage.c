// Flow graphs, the counts of lines, and moving counts from one build to the next.
#include "tests/unit/made_up.h"

#include "merge/coverage/carry.h"
#include "merge/coverage/lines.h"
#include "merge/coverage/pairing.h"

// 10  int f(int n) {                          block 2
// 11      while (more(n)) step();             blocks 3 and 4
// 12      if (rare(n))                        block 5
// 13          warn();                         block 6
// 14  }                                       block 7
static const Arc arcs[] = {{0, 2, true}, {2, 3}, {3, 4, true}, {4, 3}, {3, 5},
                           {5, 6, true}, {5, 7}, {6, 7},       {7, 1}};

static bool read_graph(G_GNUC_UNUSED const Notes *notes, G_GNUC_UNUSED const NotesFunction *named,
                       Graph *graph)
{
    g_free(graph->arcs);
    *graph = (Graph){g_memdup2(arcs, sizeof arcs), G_N_ELEMENTS(arcs), 8, 3, G_N_ELEMENTS(arcs)};
    return true;
}

static const NotesFormat notes_format = {.read_graph = read_graph};
static const Format format = {.notes = &notes_format};
static const Dialect dialect = {&format, .flow_is_exact = true};
static const Notes notes = {&dialect};
static const NotesFunction function = {.name = "f", .source = "f.c", .line = 10, .last_line = 14};

static Flow solved(uint64_t calls, uint64_t steps, uint64_t warnings)
{
    Flow flow = {0};
    assert_true(flow_build(&flow, &notes, &function));
    assert_false(flow_solve_tallied(&flow, (uint64_t[]){calls, steps}, 2));
    assert_true(flow_solve_tallied(&flow, (uint64_t[]){calls, steps, warnings}, 3));
    return flow;
}

static void three_counters_give_every_arc(G_GNUC_UNUSED void **state)
{
    g_auto(Flow) flow = solved(5, 40, 2);
    const uint64_t expected[] = {5, 5, 40, 40, 5, 2, 3, 2, 5};
    for (size_t i = 0; i < G_N_ELEMENTS(arcs); i++)
        assert_true(flow.arc_counts[i] == expected[i]);
    assert_int_equal(flow_calls(&flow), 5);
    assert_false(flow_is_negative(&flow));
}

static void a_branch_taken_more_often_than_reached_is_negative(G_GNUC_UNUSED void **state)
{
    g_auto(Flow) flow = solved(5, 40, 6);
    assert_true(flow.arc_counts[6] == -1 && flow_is_negative(&flow));
}

static void a_line_counts_its_entries_and_the_turns_of_its_loops(G_GNUC_UNUSED void **state)
{
    g_auto(Flow) flow = solved(5, 40, 0);
    const uint32_t loop[] = {3, 4};
    assert_int_equal(line_count_of_owners(&flow, (uint32_t[]){2}, 1), 5);
    assert_int_equal(line_count_of_owners(&flow, loop, 2), 45);
    assert_int_equal(line_count_of_touching(&flow, loop, 2), 85);
    assert_int_equal(line_count_of_owners(&flow, (uint32_t[]){6}, 1), 0);
}

static void functions_pair_by_key_and_agree_by_their_flow(G_GNUC_UNUSED void **state)
{
    g_auto(Counts) old = made_up((MadeObject){.functions = {{1, 10}, {2, 20}}});
    g_auto(Counts) new = made_up((MadeObject){.functions = {{3, 20}, {2, 21}, {1, 10}}});
    g_auto(FunctionNames) old_names = function_names_new(&old.layout);
    g_auto(FunctionNames) new_names = function_names_new(&new.layout);
    g_autofree uint32_t *partners = pair_functions(&old_names, &new_names);
    assert_memory_equal(partners, ((uint32_t[]){UNPAIRED, 1, 0}), 3 * sizeof(uint32_t));
    const Function *was = old.layout.functions;
    assert_true(functions_agree(&old.layout, &was[0], &new.layout, &new.layout.functions[2]));
    assert_false(functions_agree(&old.layout, &was[1], &new.layout, &new.layout.functions[1]));
}

static GBytes *carried(GHashTable *keys)
{
    g_auto(Counts) old = made_up((MadeObject){1, 9, 90, {{1, 10, {7, 8}, .target = 1, 6}}});
    g_auto(Counts) new = made_up((MadeObject){2, 1, 1, {{4, 40, {1, 1}}, {5, 10, {1, 1}, 4, 1}}});
    return carry_write(
        &(Carry){&old, &new, (uint32_t[]){UNPAIRED, 0}, 9, 90, keys, (bool[]){false, false}});
}

static void old_arcs_go_into_the_new_layout(G_GNUC_UNUSED void **state)
{
    g_autoptr(GBytes) image = carried(NULL);
    g_auto(Counts) counts = parsed(image);
    assert_true(counts.stamp == 2 && counts.runs == 9 && counts.sum_max == 90);
    assert_true(counts.layout.functions[0].placeholder);
    assert_int_equal(counts.layout.functions[1].key, 5);
    assert_int_equal(counts.layout.functions[1].record_count, 1);
    assert_arcs(&counts, 1, 7, 8);
}

static void carried_calls_name_their_target_by_its_new_key(G_GNUC_UNUSED void **state)
{
    g_autoptr(GHashTable) keys = g_hash_table_new(NULL, NULL);
    g_hash_table_insert(keys, GSIZE_TO_POINTER(1), GSIZE_TO_POINTER(5));
    g_autoptr(GBytes) image = carried(keys);
    g_auto(Counts) counts = parsed(image);
    const uint64_t site[] = {6, 1, 5, 6}; // total, length, target, calls
    for (size_t i = 0; i < G_N_ELEMENTS(site); i++)
        assert_int_equal(payload_counter(counts.payloads[1], i), site[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(three_counters_give_every_arc),
        cmocka_unit_test(a_branch_taken_more_often_than_reached_is_negative),
        cmocka_unit_test(a_line_counts_its_entries_and_the_turns_of_its_loops),
        cmocka_unit_test(functions_pair_by_key_and_agree_by_their_flow),
        cmocka_unit_test(old_arcs_go_into_the_new_layout),
        cmocka_unit_test(carried_calls_name_their_target_by_its_new_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
