// The engine against a model: undisturbed, crashed at each storage call, and with each call
// failing. With GCDAFS_SOAK set it tries every call, and otherwise a sample. An argument is a
// glob for the tests to run.
#include "fs/base/log.h"
#include "fs/engine/snapshots.h"
#include "tests/unit/model_trial.h"
#include "tests/unit/seam.h"
#include "tests/unit/support.h"

#include <stdatomic.h>

enum { STEPS_AFTER_A_FAULT = 4 };

static struct {
    int steps, crash_steps, fault_steps;
    uint64_t crash_stride, fault_stride;
} effort = {300, 60, 40, 23, 61};

static guint32 next_seed(void)
{
    g_autoptr(GRand) random = seeded_random();
    return g_rand_int(random);
}

static void random_operations_follow_the_model(void **state)
{
    (void)state;
    Trial trial;
    trial_start(&trial, next_seed(), effort.steps, STEP_KINDS);
    assert_int_equal(subject_open(&trial.subject), 0);
    while (trial.begun < effort.steps)
        trial_checked_step(&trial, NULL);
    trial_finish(&trial);
    trial_end(&trial);
}

static void follow_steps(const Step *steps, size_t count)
{
    Trial trial;
    trial_start(&trial, 0, (int)count, STEP_KINDS);
    assert_int_equal(subject_open(&trial.subject), 0);
    for (size_t i = 0; i < count; i++)
        trial_checked_step(&trial, &steps[i]);
    trial_finish(&trial);
    trial_end(&trial);
}

static void a_new_file_adds_to_counts_that_were_once_written(void **state)
{
    (void)state;
    static const Step steps[] = {{DUMP, .label = 1}, {REMOUNT}, {SNAPSHOT},  {REMOVE},
                                 {REMOUNT},          {RESTORE}, {PLAIN_RUN}, {LOOK_AT_OBJECT}};
    follow_steps(steps, G_N_ELEMENTS(steps));
}

static void a_file_that_outlived_its_counts_is_not_exported(void **state)
{
    (void)state;
    static const Step steps[] = {{DUMP, .label = 1}, {DUMP, .object = 1},         {REMOUNT},
                                 {REMOVE},           {EXPORT, .unwritten = true}, {IMPORT}};
    follow_steps(steps, G_N_ELEMENTS(steps));
}

static void restored_counts_stay_out_once_they_are_reset(void **state)
{
    (void)state;
    static const Step steps[] = {{SNAPSHOT}, {DUMP},  {EXPORT}, {SNAPSHOT, .snapshot = 1},
                                 {RESTORE},  {DUMP},  {REMOVE}, {RESTORE, .snapshot = 1},
                                 {REMOVE},   {IMPORT}};
    follow_steps(steps, G_N_ELEMENTS(steps));
}

typedef struct {
    const Trial *trial;
    GRand *random; // NULL for kills
    GArray *crashes;
} Crasher;

static int crash_at_call(uint64_t call, void *context)
{
    const Crasher *crasher = context;
    if (call % effort.crash_stride == 0) {
        const Crash crash = crash_now(crasher->trial, call, crasher->random);
        g_array_append_val(crasher->crashes, crash);
    }
    return 0;
}

static void crash_at_each_call(bool power_lost)
{
    Trial trial;
    trial_start(&trial, next_seed(), effort.crash_steps, power_lost ? SYNCED_KINDS : STEP_KINDS);
    g_autoptr(GRand) random = g_rand_copy(trial.random);
    g_autoptr(GArray) crashes = g_array_new(FALSE, FALSE, sizeof(Crash));
    Crasher crasher = {&trial, power_lost ? random : NULL, crashes};
    seam_start(trial.subject.home.path, crash_at_call, &crasher);
    assert_int_equal(subject_open(&trial.subject), 0);
    while (trial.begun < effort.crash_steps)
        assert_int_equal(trial_step(&trial, NULL), 0);
    trial_finish(&trial);
    seam_stop();

    assert_true(crashes->len > 0);
    for (guint i = 0; i < crashes->len; i++)
        assert_recovers(&trial, &g_array_index(crashes, Crash, i));
    print_message("# %u crashes\n", crashes->len);
    trial_end(&trial);
}

static void a_kill_at_any_call_keeps_what_was_promised(void **state)
{
    (void)state;
    crash_at_each_call(false);
}

static void a_power_loss_at_any_call_keeps_what_was_promised(void **state)
{
    (void)state;
    crash_at_each_call(true);
}

typedef struct {
    uint64_t call;
    int error;
    bool lasts;        // until an operation fails
    bool in_write_out; // count only the calls of one, which overwrites an object and adds a file
    uint64_t own_calls;
    atomic_bool struck;
} Failure;

static int fail_at_call(uint64_t call, void *context)
{
    Failure *fault = context;
    if (call < fault->call || (call > fault->call && !fault->lasts))
        return 0;
    fault->struck = true;
    return fault->error;
}

static int run_to_fault(Trial *trial, Failure *fault)
{
    seam_set_hook(fail_at_call, fault);
    TRY(subject_open(&trial->subject));
    while (trial->begun < effort.fault_steps && (fault->lasts || !fault->struck))
        TRY(trial_step(trial, NULL));
    return 0;
}

// The write-out runs on the main thread, and the checkpoints do not.
static int fail_in_write_out(uint64_t call, void *context)
{
    (void)call;
    Failure *fault = context;
    if (gettid() != getpid())
        return fault->struck && fault->lasts ? fault->error : 0;
    return fail_at_call(++fault->own_calls, fault);
}

static void write_out_to_fault(Trial *trial, Failure *fault)
{
    static const Step steps[] = {{DUMP}, {PLAIN_RUN_CLOSED}, {DUMP, .label = 1}, {WRITE_FILE}};
    assert_int_equal(subject_open(&trial->subject), 0);
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++)
        assert_int_equal(trial_step(trial, &steps[i]), 0);
    seam_set_hook(fail_in_write_out, fault);
    subject_close(&trial->subject);
}

// An operation that failed has happened wholly or not at all, or doing it again completes it.
static void go_on_after_fault(Trial *trial)
{
    Subject *subject = &trial->subject;
    const Step last = trial->steps[trial->begun];
    assert_int_equal(subject_open(subject), 0);
    const Views seen = subject_observe(subject);
    const int reached = step_that_left(&seen, trial, trial->acknowledged, trial->begun);
    if (trial->acknowledged < trial->begun && step_is_repeatable(last))
        assert_int_equal(step_run(subject, last), 0);
    else
        *trial_model(trial) = trial->history[reached];
    model_take_in(trial_model(trial));
    for (int i = 0; i < STEPS_AFTER_A_FAULT; i++)
        trial_checked_step(trial, NULL);
}

// Returns whether the run got as far as that call.
static bool survive_fault(guint32 seed, StepKind kinds_end, Failure *fault)
{
    Trial trial;
    Subject *subject = &trial.subject;
    trial_start(&trial, seed, effort.fault_steps + STEPS_AFTER_A_FAULT, kinds_end);
    seam_start(subject->home.path, NULL, NULL);
    if (fault->in_write_out)
        write_out_to_fault(&trial, fault);
    else
        run_to_fault(&trial, fault);
    seam_set_hook(NULL, NULL);
    trial.had_fault = true;
    if (fault->in_write_out && kinds_end > PLAIN_RUN) // onto whatever that has left
        assert_int_equal(trial_step(&trial, &(Step){PLAIN_RUN}), 0);
    const Crash at_once = crash_now(&trial, 0, NULL);
    const Model intended = *trial_model(&trial);
    const int failed_step = trial.begun;
    go_on_after_fault(&trial);
    const Crash later[] = {crash_now(&trial, 1, NULL),
                           crash_now(&trial, 2, kinds_end == SYNCED_KINDS ? trial.random : NULL)};
    trial_finish(&trial);
    seam_stop();
    assert_recovers(&trial, &later[0]);
    assert_recovers(&trial, &later[1]);
    trial.history[failed_step] = intended;
    assert_recovers(&trial, &at_once);
    trial_end(&trial);
    return fault->struck;
}

static void fail_each_call(int error, bool lasts, bool in_write_out)
{
    static const StepKind ends[] = {SYNCED_KINDS, STEP_KINDS};
    const guint32 seed = next_seed();
    const uint64_t stride = in_write_out ? 1 : effort.fault_stride;
    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
        uint64_t tried = 0;
        while (survive_fault(seed, ends[i],
                             &(Failure){tried * stride + 1, error, lasts, in_write_out}))
            tried++;
        assert_true(tried > 0);
        print_message("# %" G_GUINT64_FORMAT " calls failed in turn\n", tried);
    }
}

static void any_one_call_may_fail(void **state)
{
    (void)state;
    fail_each_call(EIO, false, false);
}

static void the_disk_may_fill_up_at_any_call(void **state)
{
    (void)state;
    fail_each_call(ENOSPC, true, false);
}

static void a_failed_write_out_never_passes_for_a_change(void **state)
{
    (void)state;
    fail_each_call(EIO, false, true);
    fail_each_call(ENOSPC, true, true);
}

static void *take_snapshot(void *context)
{
    Engine *engine = context;
    g_autofree char *name = NULL;
    engine_enter(engine);
    return GINT_TO_POINTER(
        engine_leave(engine, snapshot_take(engine, &engine->self, "one", &name)));
}

static void dumps_do_not_wait_for_a_snapshot(void **state)
{
    (void)state;
    Trial trial;
    trial_start(&trial, 0, 0, STEP_KINDS);
    Subject *subject = &trial.subject;
    Model model = *trial_model(&trial);
    assert_int_equal(subject_open(subject), 0);
    assert_int_equal(step_run(subject, step_of((Step){DUMP}, &model)), 0);
    step_of((Step){SNAPSHOT}, &model);

    seam_hold_syncs(true);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, take_snapshot, subject->engine), 0);
    seam_await_held_sync();
    for (int i = 0; i < 1000; i++)
        assert_int_equal(step_run(subject, step_of((Step){DUMP}, &model)), 0);
    seam_hold_syncs(false);
    void *result = &model;
    pthread_join(thread, &result);
    assert_null(result);
    assert_holds(subject, &model);
    const Views views = model_views(&model);
    subject_finish(subject, &views.live);
    trial_end(&trial);
}

int main(int argc, char **argv)
{
    if (g_getenv("GCDAFS_SOAK")) {
        effort.steps = 2000;
        effort.crash_stride = effort.fault_stride = 1;
    }
    // The messages are those of the faults that the tests cause.
    g_autoptr(GPtrArray) messages = g_ptr_array_new_with_free_func(g_free);
    log_capture(g_getenv("GCDAFS_VERBOSE") ? NULL : messages);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_operations_follow_the_model),
        cmocka_unit_test(a_new_file_adds_to_counts_that_were_once_written),
        cmocka_unit_test(a_file_that_outlived_its_counts_is_not_exported),
        cmocka_unit_test(restored_counts_stay_out_once_they_are_reset),
        cmocka_unit_test(a_kill_at_any_call_keeps_what_was_promised),
        cmocka_unit_test(a_power_loss_at_any_call_keeps_what_was_promised),
        cmocka_unit_test(any_one_call_may_fail),
        cmocka_unit_test(the_disk_may_fill_up_at_any_call),
        cmocka_unit_test(a_failed_write_out_never_passes_for_a_change),
        cmocka_unit_test(dumps_do_not_wait_for_a_snapshot),
    };
    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
