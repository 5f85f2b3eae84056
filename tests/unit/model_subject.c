#include "tests/unit/model_subject.h"

#include "fs/engine/snapshot_cache.h"
#include "fs/mirror/mirror.h"
#include "fs/store/verify.h"
#include "tests/unit/model_files.h"
#include "tests/unit/support.h"

void subject_init(Subject *subject, const char *directory)
{
    *subject = (Subject){0};
    assert_int_equal(home_open(&subject->home, directory, (HomeOptions){.create = true}), 0);
}

int subject_open(Subject *subject)
{
    if (subject->home.lock < 0)
        TRY(home_lock(&subject->home));
    if (!subject->service.engine) {
        subject->service.home = &subject->home;
        TRY(mirror_check_mountable(&subject->home));
        TRY(service_open(&subject->service));
    }
    return service_take_in(&subject->service, MIRROR_ALL);
}

static int close_after(Subject *subject, int (*finish)(Mirror *mirror))
{
    const int status = service_stop(&subject->service, finish, NULL);
    close_fd(&subject->home.lock);
    return status;
}

static int write_all_files(Mirror *mirror)
{
    return mirror_sync(mirror, MIRROR_ALL);
}

static int take_in_all_files(Mirror *mirror)
{
    return mirror_take_in(mirror, MIRROR_ALL);
}

int subject_close(Subject *subject)
{
    return close_after(subject, write_all_files);
}

int subject_close_unwritten(Subject *subject)
{
    return close_after(subject, take_in_all_files);
}

// Takes `expected`, which is NULL for no file.
static void assert_on_disk(const Home *home, const char *path, GBytes *expected)
{
    g_autoptr(GBytes) found = NULL;
    assert_int_equal(read_file_at(home->directory, path, MIB, &found), expected ? 0 : -ENOENT);
    if (expected)
        assert_bytes_equal(found, expected);
    g_bytes_unref(expected);
}

// NULL if the view shows no file.
static GBytes *weighted_image(const ViewModel *view, uint32_t object)
{
    Sum total = {0};
    for (uint32_t l = 0; l < MODEL_LABELS; l++) {
        total.runs += view->weights[l] ? view->sums[object][l].runs : 0;
        total.value += view->weights[l] * view->sums[object][l].value;
    }
    return total.runs ? image_of(object, total) : NULL;
}

void subject_assert_written(const Subject *subject, const ViewModel *live, uint32_t object)
{
    GBytes *expected = weighted_image(live, object);
    if (expected)
        assert_on_disk(&subject->home, model_objects[object], expected);
}

void subject_finish(Subject *subject, const ViewModel *live)
{
    Home *home = &subject->home;
    assert_int_equal(subject_close(subject), 0);
    for (uint32_t o = 0; o < MODEL_OBJECTS; o++)
        assert_on_disk(home, model_objects[o], weighted_image(live, o));
    for (uint32_t f = 0; f < MODEL_FILES; f++)
        assert_on_disk(home, model_files[f], live->files[f].size ? bytes_of(live->files[f]) : NULL);
    g_auto(Verdict) verdict = {0};
    assert_int_equal(verify_store(home, &verdict), 0);
    FOR_EACH (const Damage, damage, verdict.damage)
        fail_msg("%s", damage->cause);
    home_close(home);
}

static Sum observe_sum(View *view, uint32_t object, const char *label)
{
    const Node *node = tree_find(view->tree, model_objects[object]);
    const LabelId id = labels_find(view->labels, label);
    Sum sum = {0};
    assert_false(node && node->damaged);
    if (!node || id == NO_LABEL || !object_has_label(node->object, id))
        return sum;
    assert_int_equal(node->object->builds->len, 1);
    const Choice choice = view_choose(view, node, id);
    g_autoptr(GBytes) image = choice_render(&choice);
    assert_true(image_read(object, image, &sum));
    return sum;
}

static FileModel observe_file(Engine *engine, View *view, const char *path)
{
    const Node *node = tree_find(view->tree, path);
    if (!node)
        return (FileModel){0};
    g_autoptr(GBytes) bytes = NULL;
    assert_int_equal(content_read_all(node->content, engine_state(engine)->blobs, MIB, &bytes), 0);
    const Span found = span_of_bytes(bytes);
    assert_true(found.size >= sizeof(uint32_t));
    const FileModel file = {load_u32(found.data), (uint32_t)found.size};
    g_autoptr(GBytes) expected = bytes_of(file);
    assert_bytes_equal(bytes, expected);
    return file;
}

static ViewModel observe_view(Engine *engine, View *view)
{
    ViewModel seen = {.exists = true};
    for (uint32_t o = 0; o < MODEL_OBJECTS; o++)
        for (uint32_t l = 0; l < MODEL_LABELS; l++)
            seen.sums[o][l] = observe_sum(view, o, model_labels[l]);
    const Rules rules = settings_rules(view->settings, model_objects[0]);
    for (uint32_t l = 0; l < MODEL_LABELS; l++)
        seen.weights[l] = (uint32_t)rules_weight(&rules, model_labels[l]);
    for (uint32_t f = 0; f < MODEL_FILES; f++)
        seen.files[f] = observe_file(engine, view, model_files[f]);
    return seen;
}

Views subject_observe(Subject *subject)
{
    Engine *engine = subject->service.engine;
    engine_enter(engine);
    Views seen = {.live = observe_view(engine, engine_state(engine)->live)};
    for (uint32_t s = 0; s < MODEL_SNAPSHOTS; s++) {
        const Snapshot *snapshot = state_snapshot_named(engine_state(engine), model_snapshots[s]);
        View *view = NULL;
        if (snapshot) {
            assert_int_equal(snapshot_cache_view(engine, snapshot->generation, &view), 0);
            seen.snapshots[s] = observe_view(engine, view);
        }
    }
    assert_int_equal(engine_leave(engine, 0), 0);
    return seen;
}
