// The engine takes counts that never were a file.
#include "tests/unit/support.h"

#include "fs/engine/intake.h"
#include "merge/counts/tally_counts.h"

#include <sys/wait.h>

static Engine *open_engine(Home *home, const char *path)
{
    Engine *engine = NULL;
    assert_int_equal(home_open(home, path, (HomeOptions){.create = true}), 0);
    assert_int_equal(home_lock(home), 0);
    assert_int_equal(engine_open(home, &engine), 0);
    return engine;
}

// Ends without saving, so only the journal knows the counts.
static void take_and_crash(const char *path, GBytes *const images[], size_t count)
{
    Home home;
    Engine *engine = open_engine(&home, path);
    int status = 0;
    for (size_t i = 0; i < count && status == 0; i++) {
        g_auto(Counts) dump = parsed(images[i]);
        g_autoptr(Tally) tally = tally_new(&dump.layout);
        tally_add_counts(tally, &dump);
        g_auto(Counts) counts = {0};
        counts_of_tally(&counts, tally, dump.stamp);
        engine_enter(engine);
        status =
            engine_leave(engine, intake_counts(engine, engine_self(engine), "x.gcda", &counts));
    }
    _exit(-status);
}

static void counts_without_an_image_survive_a_crash(void **state)
{
    (void)state;
    g_autofree char *path = g_dir_make_tmp(NULL, NULL);
    g_autoptr(GBytes) a = sample_read("gcc12/profile-generate/run-a.gcda");
    g_autoptr(GBytes) b = sample_read("gcc12/profile-generate/run-b.gcda");
    GBytes *const images[] = {a, b, a};
    const pid_t child = fork();
    if (child == 0)
        take_and_crash(path, images, G_N_ELEMENTS(images));
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);

    Home home;
    Engine *engine = open_engine(&home, path);
    engine_enter(engine);
    const Choice choice =
        view_choose(engine_state(engine)->live, tree_find(engine_tree(engine), "x.gcda"), NO_LABEL);
    g_autoptr(GBytes) shown = choice_render(&choice);
    g_autoptr(GBytes) expected = merge_images(images, G_N_ELEMENTS(images));
    assert_bytes_equal(shown, expected);
    assert_int_equal(engine_leave(engine, 0), 0);
    assert_int_equal(engine_close(engine, NULL), 0);
    home_close(&home);
    auto_fd directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    empty_directory(directory);
    assert_int_equal(rmdir(path), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(counts_without_an_image_survive_a_crash)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
