#include "tests/unit/model_steps.h"

#include "fs/control/request.h"
#include "fs/engine/edit.h"
#include "fs/engine/intake.h"
#include "fs/engine/snapshots.h"
#include "fs/mirror/mirror.h"
#include "fs/shards/import.h"
#include "tests/unit/model_files.h"
#include "tests/unit/seam.h"
#include "tests/unit/support.h"
#include "tools/shards/exporter.h"

static char *beside(const Home *home, const char *name)
{
    g_autofree char *parent = g_path_get_dirname(home->path);
    return g_build_filename(parent, name, NULL);
}

static char *archive_path(const Home *home, ArchiveKind kind)
{
    return beside(home, kind == OWN_ARCHIVE ? "own.gcdafs" : "copy.gcdafs");
}

static int resize_file(Engine *engine, const Node *node, Span wanted)
{
    const size_t kept = MIN(content_size(node->content), wanted.size);
    TRY(content_prepare(node->content, engine_state(engine)->blobs, kept, wanted.size - kept));
    return engine_try(engine, (Change){.op = kept == wanted.size ? OP_RESIZE : OP_WRITE,
                                       .node = node->id,
                                       .offset = kept,
                                       .data = {wanted.data + kept, wanted.size - kept}});
}

static int change_file(Engine *engine, Step step)
{
    g_autoptr(GBytes) bytes = bytes_of(step.content);
    Node *node = NULL;
    TRY(engine_reserve(engine, step.content.size));
    TRY(edit_node_at(engine, engine_self(engine), model_files[step.file], NODE_FILE, &node));
    if (step.kind == REMOVE_FILE)
        return engine_try(engine, (Change){.op = OP_REMOVE, .node = node->id});
    return step.kind == WRITE_FILE ? edit_fill_file(engine, node, span_of_bytes(bytes))
                                   : resize_file(engine, node, span_of_bytes(bytes));
}

static int import_file(Engine *engine, Step step)
{
    g_autofree char *path = archive_path(engine_home(engine), step.archive);
    auto_fd file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return -errno;
    g_autofree char *problem = NULL;
    g_autoptr(Archive) archive = archive_open(file, ARCHIVE_ON_DISK, &problem);
    if (!archive) {
        assert_true(g_str_has_prefix(problem, "it cannot be read"));
        return -EIO;
    }
    g_autoptr(PathMap) map = path_map_new();
    const ImportPlan plan = {.name = path, .map = map, .revive = step.revive};
    return import_archive(engine, engine_self(engine), archive, &plan, &(ImportOutcome){0});
}

// As the command does it, with an engine of its own.
static int export_closed(const Home *home, ArchiveKind kind)
{
    g_autofree char *path = archive_path(home, kind);
    g_auto(Exporter) exporter = {0};
    TRY(exporter_open(&exporter, home->path, NULL));
    auto_fd fd = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return fd < 0 ? -errno : exporter_write(&exporter, fd, path);
}

static int set_weight(Service *service, Step step)
{
    g_autofree char *key = g_strconcat(WEIGHT_PREFIX, model_labels[step.label], NULL);
    g_autofree char *value = g_strdup_printf("%u", step.weight);
    g_autoptr(json_t) request = json_pack("{ss s[[nss]]}", "verb", "set", "settings", key, value);
    g_autoptr(json_t) reply = service_answer(service, request);
    return reply_report(reply);
}

static int perform(const Service *service, Step step)
{
    Engine *engine = service->engine;
    Writer writer = *engine_self(engine);
    writer.label = model_labels[step.label];
    const char *path = model_objects[step.object];
    const char *snapshot = model_snapshots[step.snapshot];
    Node *node = tree_find(engine_tree(engine), path);
    g_autoptr(GBytes) image = image_of(step.object, (Sum){1, step.value});
    g_autofree char *name = NULL;
    switch (step.kind) {
    case DUMP:
    case COPY_DUMP:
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
    case LOOK_AT_OBJECT: {
        const int status = mirror_look_at_file(service->mirror, path);
        return status == -ENOENT ? 0 : status;
    }
    case WRITE_OBJECT:
        return mirror_write_file(service->mirror, path);
    case WRITE_COUNTS:
        TRY(engine_save(engine)); // in a host, ordinary files change only by a restore, which saves
        return mirror_sync(service->mirror, MIRROR_COUNTS);
    case IMPORT:
    case COPY_IMPORT:
        return import_file(engine, step);
    case SNAPSHOT:
        return snapshot_take(engine, &writer, snapshot, &name);
    case RESTORE:
        return snapshot_restore(engine, &writer, snapshot, &name);
    case PRUNE:
        TRY(snapshot_delete(engine, state_snapshot_named(engine_state(engine), snapshot)));
        return engine_save(engine);
    case SYNC:
        return engine_save(engine);
    default:
        return change_file(engine, step);
    }
}

static int request(const Service *service, Step step)
{
    engine_enter(service->engine);
    return engine_leave(service->engine, perform(service, step));
}

static int close_for(Subject *subject, Step step)
{
    return step.unwritten ? subject_close_unwritten(subject) : subject_close(subject);
}

static int run_beside_engine(const Home *home, Step step)
{
    seam_pause(true);
    const int status = run_plainly(home->path, step.object, step.value);
    syncfs(home->directory);
    seam_pause(false);
    return status;
}

static void make_copy(const Home *home)
{
    g_autofree char *path = beside(home, "copy");
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        remove_tree(path);
    const char *command[] = {"cp", "-a", home->path, path, NULL};
    int status = -1;
    seam_pause(true);
    g_spawn_sync(NULL, (char **)command, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_LEAVE_DESCRIPTORS_OPEN,
                 NULL, NULL, NULL, NULL, &status, NULL);
    seam_pause(false);
    assert_int_equal(status, 0);
}

// No call fails there. But it may have inherited a damaged file.
static int run_in_copy(const Home *original, Step step)
{
    g_autofree char *path = beside(original, "copy");
    Subject copy;
    int status = 0;
    seam_pause(true);
    subject_init(&copy, path);
    if (step.kind == COPY_PLAIN_RUN) {
        status = run_plainly(path, step.object, step.value);
    } else if (step.kind == COPY_EXPORT) {
        assert_int_equal(export_closed(&copy.home, COPY_ARCHIVE), 0);
    } else {
        assert_int_equal(subject_open(&copy), 0);
        assert_int_equal(request(&copy.service, step), 0);
        assert_int_equal(close_for(&copy, step), 0);
    }
    home_close(&copy.home);
    seam_pause(false);
    return status;
}

static int run_while_closed(Subject *subject, Step step)
{
    int status = 0;
    TRY(close_for(subject, step));
    if (step.kind == PLAIN_RUN_CLOSED)
        status = run_beside_engine(&subject->home, step);
    else if (step.kind == COPY)
        make_copy(&subject->home);
    else if (step.kind == EXPORT)
        TRY(export_closed(&subject->home, OWN_ARCHIVE));
    TRY(subject_open(subject));
    return status;
}

int step_run(Subject *subject, Step step)
{
    switch (step.kind) {
    case SET_WEIGHT:
        return set_weight(&subject->service, step);
    case PLAIN_RUN:
        return run_beside_engine(&subject->home, step);
    case COPY_DUMP:
    case COPY_PLAIN_RUN:
    case COPY_IMPORT:
    case COPY_EXPORT:
        return run_in_copy(&subject->home, step);
    case PLAIN_RUN_CLOSED:
    case REMOUNT:
    case COPY:
    case EXPORT:
        return run_while_closed(subject, step);
    default:
        return request(&subject->service, step);
    }
}
