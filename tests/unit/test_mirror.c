// Writing the plain directory beside other users of the engine.
#include "tests/unit/mounted.h"

#include "fs/mirror/mirror.h"

#include <pthread.h>
#include <semaphore.h>

static sem_t waiting;

static void announce_long_wait(WaitKind kind)
{
    if (kind == WAIT_LONG)
        sem_post(&waiting);
}

static void *write_out(void *mirror)
{
    Engine *engine = mirror_engine(mirror);
    engine_enter(engine);
    return GINT_TO_POINTER(engine_leave(engine, mirror_sync(mirror, MIRROR_COUNTS)));
}

// The clock stands still, so the mirror never loses patience with the file's reader.
static void a_dump_that_comes_while_a_file_is_locked_is_taken_and_written(void **state)
{
    Mounted *mounted = *state;
    Engine *engine = mounted->engine;
    Mirror *mirror = mirror_new(engine);
    assert_int_equal(mounted_dump(mounted, "x.gcda", 1), 0);
    assert_int_equal(mirror_write_file(mirror, "x.gcda"), 0);
    assert_int_equal(mounted_dump(mounted, "x.gcda", 10), 0);
    auto_fd reader = openat(mounted->home.directory, "x.gcda", O_RDONLY | O_CLOEXEC);
    assert_int_equal(fcntl(reader, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK}), 0);

    pthread_t thread;
    sem_init(&waiting, 0, 0);
    engine_before_waiting(engine, announce_long_wait);
    assert_int_equal(pthread_create(&thread, NULL, write_out, mirror), 0);
    engine_leave(engine, 0);
    sem_wait(&waiting);
    engine_enter(engine);
    assert_int_equal(mounted_dump(mounted, "x.gcda", 100), 0);
    engine_leave(engine, 0);
    close_fd(&reader);
    void *status = NULL;
    pthread_join(thread, &status);
    engine_enter(engine);
    mirror_free(mirror);

    assert_int_equal(GPOINTER_TO_INT(status), 0);
    g_autoptr(GBytes) written = NULL;
    g_autoptr(GBytes) expected = image_of(0, (Sum){3, 111});
    assert_int_equal(read_file_at(mounted->home.directory, "x.gcda", MIB, &written), 0);
    assert_bytes_equal(written, expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        mounted_test(a_dump_that_comes_while_a_file_is_locked_is_taken_and_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
