// The engine against a model: undisturbed, crashed at each storage call, and with each call
// failing. With GCDAFS_SOAK set it tries every call, and otherwise a sample.
#include "fs/base/log.h"
#include "fs/engine/snapshots.h"
#include "tests/unit/model.h"
#include "tests/unit/seam.h"
#include "tests/unit/support.h"

#include <ftw.h>
#include <stdatomic.h>
#include <stdio.h>

enum { STEPS_AFTER_A_FAULT = 3 };

static struct {
    int steps, crash_steps, fault_steps;
    uint64_t crash_stride, fault_stride;
} effort = {300, 60, 40, 23, 37};

typedef struct {
    char *directory;
    Subject subject;
    GRand *random;
    Model *history; // after each step; the one under way is there already
    _Atomic int begun, acknowledged, durable;
} Trial;

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *where)
{
    (void)status, (void)type, (void)where;
    return remove(path);
}

static void remove_tree(const char *path)
{
    assert_int_equal(nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS), 0);
}

static void trial_start(Trial *trial, guint32 seed, int steps)
{
    *trial = (Trial){.directory = g_dir_make_tmp("gcdafs-XXXXXX", NULL),
                     .random = g_rand_new_with_seed(seed),
                     .history = g_new0(Model, (gsize)steps + 1)};
    trial->history[0].live.exists = true;
    g_autofree char *path = g_build_filename(trial->directory, "profiles", NULL);
    subject_init(&trial->subject, path);
}

static const Model *trial_model(const Trial *trial)
{
    return &trial->history[trial->begun];
}

// `kind` is NULL for a random step.
static int trial_step(Trial *trial, const StepKind *kind)
{
    Model *next = &trial->history[trial->begun + 1];
    *next = *trial_model(trial);
    const Step step = kind ? step_of(*kind, next) : step_choose(trial->random, next);
    trial->begun++;
    TRY(step_run(&trial->subject, step));
    trial->acknowledged = trial->begun;
    if (step_is_durable(step))
        trial->durable = trial->begun;
    return 0;
}

static void trial_end(Trial *trial)
{
    remove_tree(trial->directory);
    g_free(trial->directory);
    g_free(trial->history);
    g_rand_free(trial->random);
}

static void assert_holds(Subject *subject, const Model *model)
{
    const Model seen = subject_observe(subject);
    assert_memory_equal(&seen, model, sizeof seen);
}

// Returns what it holds, which must be the outcome of one of those steps.
static Model assert_holds_one_of(Subject *subject, const Trial *trial, int first, int last)
{
    const Model seen = subject_observe(subject);
    for (int i = first; i <= last; i++)
        if (memcmp(&seen, &trial->history[i], sizeof seen) == 0)
            return seen;
    fail_msg("%s holds the outcome of none of the steps %d to %d", subject->home.path, first, last);
    return seen;
}

typedef struct {
    char path[256];
    bool power_lost;
    int first, last; // steps
} Crash;

// `random` is NULL for `kill -9`.
static Crash crash_now(const Trial *trial, uint64_t call, GRand *random)
{
    Crash crash = {.power_lost = random, .first = random ? trial->durable : trial->acknowledged};
    g_snprintf(crash.path, sizeof crash.path, "%s/%s-%" G_GUINT64_FORMAT, trial->directory,
               random ? "power" : "kill", call);
    seam_copy(crash.path, random);
    crash.last = trial->begun;
    return crash;
}

static void assert_recovers(const Trial *trial, const Crash *crash)
{
    Subject subject;
    subject_init(&subject, crash->path);
    seam_pretend_reboot(crash->power_lost);
    assert_int_equal(subject_open(&subject), 0);
    seam_pretend_reboot(false);
    const Model seen = assert_holds_one_of(&subject, trial, crash->first, crash->last);
    subject_finish(&subject, &seen);
    remove_tree(crash->path);
}

static guint32 next_seed(void)
{
    g_autoptr(GRand) random = seeded_random();
    return g_rand_int(random);
}

static void random_operations_follow_the_model(void **state)
{
    (void)state;
    Trial trial;
    trial_start(&trial, next_seed(), effort.steps);
    assert_int_equal(subject_open(&trial.subject), 0);
    while (trial.begun < effort.steps) {
        assert_int_equal(trial_step(&trial, NULL), 0);
        assert_holds(&trial.subject, trial_model(&trial));
    }
    subject_finish(&trial.subject, trial_model(&trial));
    trial_end(&trial);
}

typedef struct {
    const Trial *trial;
    GRand *random;
    GArray *crashes;
} Crasher;

static int crash_at_call(uint64_t call, void *context)
{
    const Crasher *crasher = context;
    if (call % effort.crash_stride == 0) {
        const Crash both[] = {crash_now(crasher->trial, call, NULL),
                              crash_now(crasher->trial, call, crasher->random)};
        g_array_append_vals(crasher->crashes, both, G_N_ELEMENTS(both));
    }
    return 0;
}

static void a_crash_at_any_call_keeps_what_was_promised(void **state)
{
    (void)state;
    Trial trial;
    trial_start(&trial, next_seed(), effort.crash_steps);
    g_autoptr(GRand) random = g_rand_copy(trial.random);
    g_autoptr(GArray) crashes = g_array_new(FALSE, FALSE, sizeof(Crash));
    Crasher crasher = {&trial, random, crashes};
    seam_start(trial.subject.home.path, crash_at_call, &crasher);
    assert_int_equal(subject_open(&trial.subject), 0);
    while (trial.begun < effort.crash_steps)
        assert_int_equal(trial_step(&trial, NULL), 0);
    subject_finish(&trial.subject, trial_model(&trial));
    seam_stop();

    assert_true(crashes->len > 0);
    for (guint i = 0; i < crashes->len; i++)
        assert_recovers(&trial, &g_array_index(crashes, Crash, i));
    print_message("# %u kills and as many power losses\n", crashes->len / 2);
    trial_end(&trial);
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
    static const StepKind steps[] = {DUMP, REMOUNT, DUMP, WRITE_FILE};
    assert_int_equal(subject_open(&trial->subject), 0);
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++)
        assert_int_equal(trial_step(trial, &steps[i]), 0);
    seam_set_hook(fail_in_write_out, fault);
    subject_close(&trial->subject);
}

// Returns whether the run got as far as that call.
static bool survive_fault(guint32 seed, Failure *fault)
{
    Trial trial;
    Subject *subject = &trial.subject;
    trial_start(&trial, seed, effort.fault_steps + STEPS_AFTER_A_FAULT);
    seam_start(subject->home.path, NULL, NULL);
    if (fault->in_write_out)
        write_out_to_fault(&trial, fault);
    else
        run_to_fault(&trial, fault);
    seam_set_hook(NULL, NULL);
    const Crash at_once = crash_now(&trial, 0, NULL);

    // An operation that failed has happened wholly or not at all, and work goes on.
    assert_int_equal(subject_open(subject), 0);
    const Model outcome = assert_holds_one_of(subject, &trial, trial.acknowledged, trial.begun);
    const Model intended = *trial_model(&trial);
    const int failed_step = trial.begun;
    trial.history[failed_step] = outcome;
    for (int i = 0; i < STEPS_AFTER_A_FAULT; i++)
        assert_int_equal(trial_step(&trial, NULL), 0);
    const Crash later[] = {crash_now(&trial, 1, NULL), crash_now(&trial, 1, trial.random)};
    assert_holds(subject, trial_model(&trial));
    subject_finish(subject, trial_model(&trial));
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
    const guint32 seed = next_seed();
    const uint64_t stride = in_write_out ? 1 : effort.fault_stride;
    uint64_t tried = 0;
    while (survive_fault(seed, &(Failure){tried * stride + 1, error, lasts, in_write_out}))
        tried++;
    assert_true(tried > 0);
    print_message("# %" G_GUINT64_FORMAT " calls failed in turn\n", tried);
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
    trial_start(&trial, 0, 0);
    Subject *subject = &trial.subject;
    Model model = *trial_model(&trial);
    assert_int_equal(subject_open(subject), 0);
    assert_int_equal(step_run(subject, step_of(DUMP, &model)), 0);
    model.snapshots[0] = model.live;

    seam_hold_syncs(true);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, take_snapshot, subject->engine), 0);
    seam_await_held_sync();
    for (int i = 0; i < 1000; i++)
        assert_int_equal(step_run(subject, step_of(DUMP, &model)), 0);
    seam_hold_syncs(false);
    void *result = &model;
    pthread_join(thread, &result);
    assert_null(result);
    assert_holds(subject, &model);
    subject_finish(subject, &model);
    trial_end(&trial);
}

int main(void)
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
        cmocka_unit_test(a_crash_at_any_call_keeps_what_was_promised),
        cmocka_unit_test(any_one_call_may_fail),
        cmocka_unit_test(the_disk_may_fill_up_at_any_call),
        cmocka_unit_test(a_failed_write_out_never_passes_for_a_change),
        cmocka_unit_test(dumps_do_not_wait_for_a_snapshot),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
