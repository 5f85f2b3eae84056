#include "tests/unit/model_trial.h"

#include "tests/unit/model_files.h"
#include "tests/unit/seam.h"
#include "tests/unit/support.h"

void trial_start(Trial *trial, guint32 seed, int steps, StepKind kinds_end)
{
    *trial = (Trial){.directory = g_dir_make_tmp("gcdafs-XXXXXX", NULL),
                     .random = g_rand_new_with_seed(seed),
                     .kinds_end = kinds_end,
                     .steps = g_new0(Step, (gsize)steps + 1),
                     .history = g_new0(Model, (gsize)steps + 1)};
    model_init(&trial->history[0]);
    g_autofree char *path = g_build_filename(trial->directory, "profiles", NULL);
    subject_init(&trial->subject, path);
}

Model *trial_model(const Trial *trial)
{
    return &trial->history[trial->begun];
}

// What it must show after that step, once it has looked at the plain directory.
static Views trial_outcome(const Trial *trial, int step)
{
    Model model = trial->history[step];
    model_take_in(&model);
    return model_views(&model);
}

int trial_step(Trial *trial, const Step *wanted)
{
    Model *next = &trial->history[trial->begun + 1];
    *next = *trial_model(trial);
    const Step step =
        wanted ? step_of(*wanted, next) : step_choose(trial->random, trial->kinds_end, next);
    trial->steps[++trial->begun] = step;
    if (g_getenv("GCDAFS_VERBOSE"))
        print_message("# step %d: kind %d, object %u, label %u\n", trial->begun, step.kind,
                      step.object, step.label);
    const int status = step_run(&trial->subject, step);
    if (status == RUN_REFUSED && trial->had_fault)
        model_forget_last_run(next);
    else
        TRY(status);
    trial->acknowledged = trial->begun;
    if (step_is_durable(step))
        trial->durable = trial->begun;
    return 0;
}

void trial_finish(Trial *trial)
{
    const Views outcome = trial_outcome(trial, trial->begun);
    subject_finish(&trial->subject, &outcome.live);
}

void trial_end(Trial *trial)
{
    remove_tree(trial->directory);
    g_free(trial->directory);
    g_free(trial->steps);
    g_free(trial->history);
    g_rand_free(trial->random);
}

void assert_holds(Subject *subject, const Model *model)
{
    const Views seen = subject_observe(subject);
    const Views expected = model_views(model);
    assert_memory_equal(&seen, &expected, sizeof seen);
}

void trial_checked_step(Trial *trial, const Step *wanted)
{
    assert_int_equal(trial_step(trial, wanted), 0);
    assert_holds(&trial->subject, trial_model(trial));
    const Step step = trial->steps[trial->begun];
    const Views views = model_views(trial_model(trial));
    for (uint32_t o = 0; o < MODEL_OBJECTS; o++)
        if (step.kind == WRITE_COUNTS || (step.kind == WRITE_OBJECT && step.object == o))
            subject_assert_written(&trial->subject, &views.live, o);
}

// An import that is cut short has taken each object wholly or not at all.
static bool is_outcome(const Views *seen, const Trial *trial, int step)
{
    Views expected = trial_outcome(trial, step);
    if (trial->steps[step].kind == IMPORT) {
        const ViewModel before = trial_outcome(trial, step - 1).live;
        for (uint32_t o = 0; o < MODEL_OBJECTS; o++)
            if (memcmp(seen->live.sums[o], before.sums[o], sizeof before.sums[o]) == 0)
                memcpy(expected.live.sums[o], before.sums[o], sizeof before.sums[o]);
    }
    return memcmp(seen, &expected, sizeof expected) == 0;
}

int step_that_left(const Views *seen, const Trial *trial, int first, int last)
{
    for (int step = last; step >= first; step--)
        if (is_outcome(seen, trial, step))
            return step;
    fail_msg("the outcome is that of none of the steps %d to %d", first, last);
    return last;
}

Crash crash_now(const Trial *trial, uint64_t call, GRand *random)
{
    Crash crash = {.power_lost = random, .first = random ? trial->durable : trial->acknowledged};
    g_snprintf(crash.path, sizeof crash.path, "%s/%s-%" G_GUINT64_FORMAT, trial->directory,
               random ? "power" : "kill", call);
    seam_copy(crash.path, random);
    crash.last = trial->begun;
    return crash;
}

void assert_recovers(const Trial *trial, const Crash *crash)
{
    Subject subject;
    subject_init(&subject, crash->path);
    seam_pretend_reboot(crash->power_lost);
    assert_int_equal(subject_open(&subject), 0);
    seam_pretend_reboot(false);
    const Views seen = subject_observe(&subject);
    step_that_left(&seen, trial, crash->first, crash->last);
    subject_finish(&subject, &seen.live);
    remove_tree(crash->path);
}
