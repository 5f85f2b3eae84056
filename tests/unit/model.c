#include "tests/unit/model.h"

#include "fs/engine/edit.h"
#include "fs/engine/frozen.h"
#include "fs/engine/intake.h"
#include "fs/engine/snapshots.h"
#include "fs/mirror/mirror.h"
#include "fs/store/verify.h"
#include "tests/unit/support.h"

enum { FILE_SIZE_MAX = 80000 }; // more than one chunk

static const char *const objects[MODEL_OBJECTS] = {"a.gcda", "b.gcda", "d/c.gcda", "d/e/f.gcda"};
static const uint32_t counters[MODEL_OBJECTS] = {1, 1500, 40, 700};
static const char *const labels[MODEL_LABELS] = {"default", "unit", "system"};
static const char *const files[MODEL_FILES] = {"report", "d/log"};
static const char *const snapshots[MODEL_SNAPSHOTS] = {"one", "two", "three"};

// What GCC 12 would write after that many equal runs.
static GBytes *image_of(uint32_t object, uint32_t runs)
{
    const uint32_t size = counters[object] * (uint32_t)sizeof(uint64_t);
    const uint32_t head[] = {
        GCDA_MAGIC, 0x4232322a, 7, 9, TAG_OBJECT_SUMMARY, 8,   runs, runs, TAG_FUNCTION,
        12,         1,          2, 3, TAG_FIRST_COUNTER,  size};
    GByteArray *image = g_byte_array_new();
    wire_put_raw(image, head, sizeof head);
    for (uint32_t i = 1; i <= counters[object]; i++)
        wire_put_raw(image, (const uint32_t[]){i * runs, 0}, sizeof(uint64_t));
    wire_put_raw(image, &(uint32_t){0}, sizeof(uint32_t));
    return g_byte_array_free_to_bytes(image);
}

static GBytes *bytes_of(FileModel file)
{
    uint32_t *words = g_new(uint32_t, file.size / sizeof *words + 1);
    for (uint32_t i = 0; i <= file.size / sizeof *words; i++)
        words[i] = file.seed + i / 64;
    return g_bytes_new_take(words, file.size);
}

void subject_init(Subject *subject, const char *directory)
{
    *subject = (Subject){0};
    assert_int_equal(home_open(&subject->home, directory, (HomeOptions){.create = true}), 0);
    assert_int_equal(home_lock(&subject->home), 0);
}

int subject_open(Subject *subject)
{
    if (!subject->engine) {
        TRY(mirror_check_mountable(&subject->home));
        TRY(engine_open(&subject->home, &subject->engine));
    }
    engine_enter(subject->engine);
    return engine_leave(subject->engine, mirror_take_in(subject->engine, MIRROR_ALL));
}

int subject_close(Subject *subject)
{
    Engine *engine = g_steal_pointer(&subject->engine);
    engine_enter(engine);
    const int written = engine_leave(engine, mirror_sync(engine, MIRROR_ALL));
    const int saved = engine_close(engine);
    return written < 0 ? written : saved;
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

void subject_finish(Subject *subject, const Model *model)
{
    Home *home = &subject->home;
    assert_int_equal(subject_close(subject), 0);
    for (uint32_t o = 0; o < MODEL_OBJECTS; o++) {
        uint32_t runs = 0;
        for (uint32_t l = 0; l < MODEL_LABELS; l++)
            runs += model->live.dumps[o][l];
        assert_on_disk(home, objects[o], runs ? image_of(o, runs) : NULL);
    }
    for (uint32_t f = 0; f < MODEL_FILES; f++)
        assert_on_disk(home, files[f],
                       model->live.files[f].size ? bytes_of(model->live.files[f]) : NULL);
    close_fd(&home->lock);
    g_auto(Verdict) verdict = {0};
    assert_int_equal(verify_store(home, &verdict), 0);
    FOR_EACH (const Damage, damage, verdict.damage)
        fail_msg("%s", damage->cause);
    home_close(home);
}

static uint32_t observe_dumps(View *view, uint32_t object, const char *label)
{
    const Node *node = tree_find(view->tree, objects[object]);
    const LabelId id = labels_find(view->labels, label);
    assert_false(node && node->damaged);
    if (!node || id == NO_LABEL || !object_has_label(node->object, id))
        return 0;
    assert_int_equal(node->object->builds->len, 1);
    const Choice choice = view_choose(view, node, id);
    g_autoptr(GBytes) image = choice_render(&choice);
    g_auto(Counts) dump = parsed(image);
    g_autoptr(GBytes) expected = image_of(object, (uint32_t)dump.runs);
    assert_bytes_equal(image, expected);
    return (uint32_t)dump.runs;
}

static FileModel observe_file(Engine *engine, View *view, const char *path)
{
    const Node *node = tree_find(view->tree, path);
    if (!node)
        return (FileModel){0};
    g_autoptr(GBytes) bytes = NULL;
    assert_int_equal(content_read_all(node->content, engine->state.blobs, MIB, &bytes), 0);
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
            seen.dumps[o][l] = observe_dumps(view, o, labels[l]);
    for (uint32_t f = 0; f < MODEL_FILES; f++)
        seen.files[f] = observe_file(engine, view, files[f]);
    return seen;
}

Model subject_observe(Subject *subject)
{
    Engine *engine = subject->engine;
    engine_enter(engine);
    Model seen = {.live = observe_view(engine, engine->state.live)};
    for (uint32_t s = 0; s < MODEL_SNAPSHOTS; s++) {
        const Snapshot *snapshot = state_snapshot_named(&engine->state, snapshots[s]);
        View *view = NULL;
        if (snapshot) {
            assert_int_equal(frozen_view(engine, snapshot->generation, &view), 0);
            seen.snapshots[s] = observe_view(engine, view);
        }
    }
    assert_int_equal(engine_leave(engine, 0), 0);
    return seen;
}

// Returns false, with nothing changed, if the step is not possible.
static bool predict(Model *model, Step *step)
{
    uint32_t *dumps = model->live.dumps[step->object];
    FileModel *file = &model->live.files[step->file];
    ViewModel *snapshot = &model->snapshots[step->snapshot];
    switch (step->kind) {
    case DUMP:
        dumps[step->label]++;
        return true;
    case REPLACE:
    case REMOVE:
        memset(dumps, 0, MODEL_LABELS * sizeof *dumps);
        dumps[0] = step->kind == REPLACE;
        return true;
    case RESET_LABEL:
        if (!dumps[step->label])
            return false;
        for (uint32_t o = 0; o < MODEL_OBJECTS; o++)
            model->live.dumps[o][step->label] = 0;
        return true;
    case WRITE_FILE:
        *file = step->content;
        return true;
    case RESIZE_FILE:
    case REMOVE_FILE:
        if (!file->size)
            return false;
        step->content.seed = file->seed;
        *file = step->kind == RESIZE_FILE ? step->content : (FileModel){0};
        return true;
    case SNAPSHOT:
        if (snapshot->exists)
            return false;
        *snapshot = model->live;
        return true;
    case RESTORE:
    case PRUNE:
        if (!snapshot->exists)
            return false;
        if (step->kind == RESTORE)
            model->live = *snapshot;
        else
            *snapshot = (ViewModel){0};
        return true;
    default:
        return true;
    }
}

Step step_choose(GRand *random, Model *model)
{
    for (;;) {
        Step step;
        step.kind = g_rand_int(random) % 3 ? g_rand_int(random) % STEP_KINDS : DUMP;
        step.object = g_rand_int(random) % MODEL_OBJECTS;
        step.label = g_rand_int(random) % MODEL_LABELS;
        step.file = g_rand_int(random) % MODEL_FILES;
        step.snapshot = g_rand_int(random) % MODEL_SNAPSHOTS;
        step.content.seed = g_rand_int(random) % 4; // so that files share chunks
        step.content.size = (uint32_t)g_rand_int_range(random, sizeof(uint32_t), FILE_SIZE_MAX);
        if (predict(model, &step))
            return step;
    }
}

Step step_of(StepKind kind, Model *model)
{
    Step step = {.kind = kind, .content = {1, sizeof(uint32_t)}};
    assert_true(predict(model, &step));
    return step;
}

static int resize_file(Engine *engine, const Node *node, Span wanted)
{
    const size_t kept = MIN(content_size(node->content), wanted.size);
    TRY(content_prepare(node->content, engine->state.blobs, kept, wanted.size - kept));
    return engine_apply(engine, (Change){.op = kept == wanted.size ? OP_RESIZE : OP_WRITE,
                                         .node = node->id,
                                         .number = kept,
                                         .data = {wanted.data + kept, wanted.size - kept}});
}

static int change_file(Engine *engine, Step step)
{
    g_autoptr(GBytes) bytes = bytes_of(step.content);
    Node *node = NULL;
    TRY(engine_reserve(engine, step.content.size));
    TRY(edit_node_at(engine, &engine->self, files[step.file], NODE_FILE, &node));
    if (step.kind == REMOVE_FILE)
        return engine_apply(engine, (Change){.op = OP_REMOVE, .node = node->id});
    return step.kind == WRITE_FILE ? edit_fill_file(engine, node, span_of_bytes(bytes))
                                   : resize_file(engine, node, span_of_bytes(bytes));
}

static int perform(Engine *engine, Step step)
{
    Writer writer = engine->self;
    writer.label = labels[step.label];
    const char *path = objects[step.object];
    const char *snapshot = snapshots[step.snapshot];
    Node *node = tree_find(engine_tree(engine), path);
    g_autoptr(GBytes) image = image_of(step.object, 1);
    g_autofree char *name = NULL;
    switch (step.kind) {
    case DUMP:
        return intake_dump(engine, &writer, path, span_of_bytes(image));
    case REPLACE:
        return intake_replace(engine, &writer, path, span_of_bytes(image), false, 0);
    case REMOVE:
        TRY(engine_reserve(engine, 0));
        if (node)
            edit_reset(engine, &writer, node, 0);
        return 0;
    case RESET_LABEL:
        return edit_reset_all(engine, &writer, writer.label, &(uint64_t){0});
    case SNAPSHOT:
        return snapshot_take(engine, &writer, snapshot, &name);
    case RESTORE:
        return snapshot_restore(engine, &writer, snapshot, &name);
    case PRUNE:
        TRY(snapshot_delete(engine, state_snapshot_named(&engine->state, snapshot)));
        return engine_save(engine);
    case SYNC:
        return engine_save(engine);
    default:
        return change_file(engine, step);
    }
}

int step_run(Subject *subject, Step step)
{
    if (step.kind == REMOUNT) {
        TRY(subject_close(subject));
        return subject_open(subject);
    }
    engine_enter(subject->engine);
    return engine_leave(subject->engine, perform(subject->engine, step));
}

bool step_is_durable(Step step)
{
    return step.kind >= SNAPSHOT;
}
