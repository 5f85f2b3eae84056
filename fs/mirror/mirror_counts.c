// One .gcda file: taking in what others did to it, and writing it.
#include "fs/mirror/mirror_private.h"

#include "fs/base/log.h"
#include "fs/engine/edit.h"
#include "fs/engine/intake.h"
#include "fs/engine/snapshots.h"
#include "merge/base/names.h"
#include "merge/model/shard.h"

#include <inttypes.h>

enum { MAGIC_SIZE = sizeof(uint32_t), STAMP_OFFSET = 8 };

void mirror_report(const Engine *engine, const MirrorNews *news)
{
    const char *directory = engine_home(engine)->path;
    const Snapshot *before =
        state_snapshot_at(engine_state(engine), state_fact_number(engine_state(engine), FACT_UNDO));
    if (news->replaced)
        say("%" PRIu64 " .gcda file%s in %s changed outside gcdafs and replaced what was there; "
            "snapshot %s has the counts from before",
            news->replaced, plural(news->replaced), directory, before ? before->name : "?");
    if (news->restamped)
        say("restamped %" PRIu64
            " .gcda file%s in %s, with the counts of the code that has not changed",
            news->restamped, plural(news->restamped), directory);
    if (news->removed)
        say("removed %" PRIu64 " file%s from %s, whose counts are from an earlier build or "
            "are hidden by a setting; the store keeps them",
            news->removed, plural(news->removed), directory);
}

// What the file would hold if it had been written just before the unwritten tallies came.
static GBytes *render_as_written(Engine *engine, const Node *node, const char *path)
{
    g_autoptr(Object) as_written = object_new();
    as_written->on_disk = node->object->on_disk;
    object_set_code(as_written, node->object->code);
    FOR_EACH (const Build, build, node->object->builds)
        object_copy_build(as_written, build, NULL);
    object_drop(as_written, tally_is_unwritten, NULL);
    const Viewpoint viewpoint = view_choose(engine_state(engine)->live, node, NO_LABEL).viewpoint;
    const Choice choice = policy_choose(&viewpoint, as_written, path);
    return choice_has_counts(&choice) ? choice_render_for_runtime(&choice) : g_bytes_new(NULL, 0);
}

// What the file held, as far as is known; NULL if nothing is.
static GBytes *earlier_content(Engine *engine, const char *path, Written written)
{
    const Node *node = tree_find(engine_tree(engine), path);
    if (!name_is_updated_in_place(path) || (node && (node->damaged || !node->object)))
        return NULL;
    // A file without a record is all new, even if the store has counts that were once there.
    if (written.kind != WRITTEN_COUNTS)
        return g_bytes_new(NULL, 0);
    if (written.has_base)
        return written_content(written);
    g_autoptr(GBytes) as_written =
        node ? render_as_written(engine, node, path) : g_bytes_new(NULL, 0);
    const bool fits = written.version == fingerprint_of(span_of_bytes(as_written));
    return fits ? g_steal_pointer(&as_written) : NULL;
}

static FileTimes times_of(int fd, const struct stat *status)
{
    struct statx extended;
    const bool knows_birth = statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &extended) == 0 &&
                             (extended.stx_mask & STATX_BTIME);
    return (FileTimes){knows_birth ? time_of((struct timespec){extended.stx_btime.tv_sec,
                                                               extended.stx_btime.tv_nsec})
                                   : 0,
                       time_of(status->st_mtim)};
}

static int take_valid_or_reject(Mirror *mirror, const char *path, Span image, FileTimes times,
                                MirrorNews *news)
{
    Engine *engine = mirror->engine;
    const Written written = written_get(mirror->files, path);
    g_autoptr(GBytes) earlier = earlier_content(engine, path, written);
    const int grown = earlier ? intake_growth(engine, path, span_of_bytes(earlier), image, times)
                              : INTAKE_NOT_GROWN;
    if (grown != INTAKE_NOT_GROWN)
        return grown;
    const Node *node = tree_find(engine_tree(engine), path);
    const bool was_damaged = node && node->damaged;
    const Origin before =
        engine_state(engine)->progress.origin; // it changes when counts are dropped
    TRY(intake_replace(engine, engine_self(engine), path, image, true, times.written));
    if (was_damaged)
        say("%s is mended from its file in %s, which lacks any dumps since it was written", path,
            engine_home(engine)->path);
    else
        news->replaced += engine_state(engine)->progress.origin != before;
    return 0;
}

// A runtime takes an empty file for a new one. So emptying is a reset, and otherwise the file is
// one that a runtime or the library has just made.
static void take_empty(Mirror *mirror, const char *path, Written written)
{
    Engine *engine = mirror->engine;
    Node *node = tree_find(engine_tree(engine), path);
    if (written.kind != WRITTEN_COUNTS || (written.has_base && written.base_size == 0))
        return;
    written_set(mirror->files, path, (Written){0});
    if (!node || !node->object)
        return;
    edit_reset(engine, engine_self(engine), node, KEEP_UNWRITTEN);
    if (!mirror->names_made_at_once)
        say("%s/%s was emptied, which resets its counts; 'gcdafs restore %s --undo' brings them "
            "back",
            engine_home(engine)->path, path, shell_word(engine_home(engine)->path).text);
}

// It takes the place of the counts that were written there, like any other file.
static void leave_to_runtime(Mirror *mirror, const char *path, uint32_t version, Written found)
{
    Engine *engine = mirror->engine;
    Node *node = tree_find(engine_tree(engine), path);
    const WrittenKind before = written_get(mirror->files, path).kind;
    if (node && node->object) {
        edit_drop_counts(engine, engine_self(engine), node, EVENT_REPLACE, KEEP_UNWRITTEN);
        edit_remove_if_empty(engine, node);
    }
    if (before != WRITTEN_FILE)
        intake_leave_out(engine, engine_self(engine), path, version);
    written_set(mirror->files, path, found);
}

static bool is_being_written(Span image)
{
    return image.size >= MAGIC_SIZE && load_u32(image.data) == 0;
}

int mirror_take_counts(Mirror *mirror, const char *path, int fd, MirrorNews *news)
{
    Engine *engine = mirror->engine;
    Written written = written_get(mirror->files, path);
    const Node *node = tree_find(engine_tree(engine), path);
    const bool damaged = node && node->damaged;
    const int64_t before = now();
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -errno;
    if (!S_ISREG(status.st_mode))
        return -EEXIST;
    if (!damaged && written_is_as_left(written, &status))
        return 0;
    g_autoptr(GBytes) bytes = NULL;
    TRY(read_all(fd, IMAGE_SIZE_MAX, &bytes));
    const Span image = span_of_bytes(bytes);
    const uint64_t version = fingerprint_of(image);
    const uint64_t signature = written_trusted_signature(&status, before);
    const bool is_ours = written.kind == WRITTEN_COUNTS;
    const bool unchanged = written.kind && written.version == version && !damaged;
    if (unchanged && written.signature == signature)
        return 0;

    TRY(engine_reserve(engine, image.size));
    if (written.kind == WRITTEN_FILE && node && !node->object && !node->children)
        engine_apply(engine, (Change){.op = OP_REMOVE, .node = node->id});
    const ParseError unknown = unchanged ? NO_PARSE_ERROR : format_check_version(image);
    if (unknown.kind) {
        leave_to_runtime(mirror, path, unknown.word,
                         (Written){WRITTEN_UNKNOWN, signature, version});
        return 0;
    }
    if (!unchanged && image.size == 0) {
        take_empty(mirror, path, written);
        return 0;
    }
    if (unchanged && is_ours && !written.has_base) {
        written_set_counts(mirror->files, path, image, version, signature);
        return 0;
    }
    if (!unchanged && !(is_ours && is_being_written(image))) {
        const int taken = take_valid_or_reject(mirror, path, image, times_of(fd, &status), news);
        if (taken == 0)
            written_set_counts(mirror->files, path, image, version, signature);
        if (taken != -EINVAL)
            return taken;
        if (is_ours)
            say("%s/%s is damaged; the store still has its counts", engine_home(engine)->path,
                path);
    }
    if (!unchanged && is_ours)
        engine_set_fact_number(engine, FACT_WRITTEN_AT, 0);
    if (!unchanged)
        written.kind = is_ours ? WRITTEN_COUNTS : WRITTEN_UNREADABLE;
    written.signature = signature;
    written.version = version;
    written_set(mirror->files, path, written);
    return 0;
}

// In place and under the runtimes' lock, since one that waits for the lock has this very file open.
// The file is invalid from before the journal has its new content until all of that is written. So
// whenever the engine is killed, a valid file has grown from what the journal says.
static int overwrite(Mirror *mirror, const char *path, int fd, Span image, uint64_t version)
{
    Engine *engine = mirror->engine;
    static const uint8_t no_magic[MAGIC_SIZE];
    const off_t old_size = lseek(fd, 0, SEEK_END);
    if (old_size < 0)
        return -errno;
    TRY(engine_reserve(engine, image.size));
    TRY(write_all(fd, (Span){no_magic, MAGIC_SIZE}, 0));
    written_set_counts(mirror->files, path, image, version, 0);
    mirror_mark_written(engine, tree_find(engine_tree(engine), path));
    TRY(engine_flush(engine));
    TRY(write_all(fd, (Span){image.data + MAGIC_SIZE, image.size - MAGIC_SIZE}, MAGIC_SIZE));
    if ((size_t)old_size > image.size && ftruncate(fd, (off_t)image.size) < 0)
        return -errno;
    return write_all(fd, (Span){image.data, MAGIC_SIZE}, 0);
}

// A file that was just written could change again and keep its times, so the next look would have
// to read it. Not so once it has a time that the clock has passed, if its filesystem keeps all
// digits.
static void remember_signature(Mirror *mirror, const char *path, int fd)
{
    struct timespec clock;
    clock_gettime(CLOCK_REALTIME_COARSE, &clock);
    const int64_t time = time_of(clock) - 1;
    struct stat status;
    if (futimens(fd, (const struct timespec[]){{.tv_nsec = UTIME_OMIT}, timespec_of(time)}) < 0 ||
        fstat(fd, &status) < 0 || time_of(status.st_mtim) != time)
        return;
    Written written = written_get(mirror->files, path);
    written.signature = file_signature(&status);
    written_set(mirror->files, path, written);
}

static bool changes_only_stamp(const Node *node, int fd, Span image)
{
    uint8_t stamp[sizeof(uint32_t)];
    return node->object->on_disk.size && !object_has_unwritten(node->object) &&
           pread(fd, stamp, sizeof stamp, STAMP_OFFSET) == sizeof stamp &&
           memcmp(stamp, image.data + STAMP_OFFSET, sizeof stamp) != 0;
}

// Whether a view may have changed since the frame that was open then.
static bool has_changed_since(const Engine *engine, uint64_t frame)
{
    return engine_state(engine)->progress.last_change >= frame;
}

// A file whose last label has gone cannot be removed under a reader, so it gets zeros.
static GBytes *render_for_reader(Mirror *mirror, const Node *node, const char *path)
{
    Engine *engine = mirror->engine;
    const Choice choice = view_choose_unbalanced(engine_state(engine)->live, node, NO_LABEL);
    const Written written = written_get(mirror->files, path);
    const bool is_emptied = !choice.build && !object_has_unwritten(node->object) &&
                            written.kind == WRITTEN_COUNTS && written.base_size;
    g_autoptr(GBytes) earlier = is_emptied ? written_content(written) : NULL;
    g_auto(Counts) counts = {0};
    if (!earlier || format_parse(&counts, span_of_bytes(earlier)).kind ||
        (node_has_builds(node) && counts.stamp != choice.stamp))
        return mirror_render_for_reader(engine, node);
    g_autoptr(Tally) zeros = tally_new(&counts.layout);
    return format_write(zeros, counts.stamp);
}

int mirror_put_counts(Mirror *mirror, const char *path, GBytes *rendered, PutPurpose purpose,
                      MirrorNews *news)
{
    Engine *engine = mirror->engine;
    g_autoptr(GBytes) bytes = rendered;
    uint64_t rendered_at = engine_next_frame(engine);
    auto_fd fd = mirror_open_locked(engine, path, O_RDWR);
    TRY(fd == -ENOENT ? mirror_take_missing_counts(mirror, path)
        : fd < 0      ? fd
                      : mirror_take_counts(mirror, path, fd, news));
    const Node *node = tree_find(engine_tree(engine), path);
    if (!node || !node->object || node->damaged)
        return 0;
    if (written_get(mirror->files, path).kind == WRITTEN_UNKNOWN) {
        if (node_has_builds(node))
            say("%s/%s is of an unknown version and stays; only the store has the new counts",
                engine_home(engine)->path, path);
        return 0;
    }
    if (!bytes || has_changed_since(engine, rendered_at)) {
        TRY(engine_flush(engine));
        rendered_at = engine_next_frame(engine);
        g_bytes_unref(bytes);
        bytes = purpose == PUT_FOR_READER ? render_for_reader(mirror, node, path)
                                          : mirror_render(engine, node);
    }
    const Span image = bytes ? span_of_bytes(bytes) : (Span){NULL, 0};
    const uint64_t version = bytes ? fingerprint_of(image) : 0;
    if (!bytes || written_get(mirror->files, path).version == version) {
        mirror_mark_written(engine, node);
        return 0;
    }
    if (fd < 0) {
        fd = mirror_open_locked(engine, path, O_RDWR | O_CREAT);
        TRY(fd);
        // A runtime was quicker, or a dump came while this waited for the file.
        if (lseek(fd, 0, SEEK_END) > 0 || has_changed_since(engine, rendered_at)) {
            close_fd(&fd);
            return mirror_put_counts(mirror, path, NULL, purpose, news);
        }
    }
    const bool restamps = changes_only_stamp(node, fd, image);
    if (purpose == PUT_FOR_READER && mirror_is_settled(engine, node))
        engine_set_fact_number(engine, FACT_WRITTEN_AT, 0);
    TRY(overwrite(mirror, path, fd, image, version));
    news->restamped += restamps;
    if (purpose == PUT_AS_MOUNTED)
        mirror_give_to_owner(fd, node);
    if (purpose != PUT_FOR_READER)
        remember_signature(mirror, path, fd);
    return 0;
}

int mirror_remove_counts(Mirror *mirror, const char *path, MirrorNews *news)
{
    Engine *engine = mirror->engine;
    const uint64_t known = written_get(mirror->files, path).version;
    auto_fd fd = mirror_open_locked(engine, path, O_RDONLY);
    if (fd == -ENOENT || fd == -ENOTDIR || fd == -ELOOP)
        return 0;
    g_autoptr(GBytes) bytes = NULL;
    TRY(fd < 0 ? fd : read_all(fd, IMAGE_SIZE_MAX, &bytes));
    if (fingerprint_of(span_of_bytes(bytes)) != known) {
        TRY(mirror_take_counts(mirror, path, fd, news));
        return -ESTALE;
    }
    const Node *node = tree_find(engine_tree(engine), path);
    if (node && node->object && object_has_unwritten(node->object)) // It has had a dump meanwhile.
        return -ESTALE;
    auto_fd parent = open_parent(engine_home(engine)->directory, path, false);
    TRY(parent);
    if (unlinkat(parent, last_component(path), 0) < 0)
        return -errno;
    news->removed += node && node_has_builds(node);
    return 0;
}
