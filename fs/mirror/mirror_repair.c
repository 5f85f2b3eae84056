// After a write-out that was cut short, tells our own half-done work from what others did since.
//
// If only the process died, the journal knows every .gcda file that is valid. If the machine went
// down, no file from before then can be trusted, nor its absence.
#include "fs/mirror/mirror_private.h"

#include "merge/base/names.h"

#include <sys/sysinfo.h>

typedef struct {
    Mirror *mirror;
    int64_t reboot;            // 0 if there was none since the write-out began
    bool journal_knows_counts; // 0.1.0 wrote a file first, and journaled that afterwards
} Repair;

static bool find_file(const Repair *repair, const char *path, bool shown, struct stat *status)
{
    if (fstatat(engine_home(repair->mirror->engine)->directory, path, status,
                AT_SYMLINK_NOFOLLOW) == 0)
        return true;
    if (repair->reboot || !shown)
        written_set(repair->mirror->files, path, (Written){0});
    return false;
}

static int repair_counts(const Repair *repair, const Node *node, const char *path)
{
    Engine *engine = repair->mirror->engine;
    g_autoptr(GBytes) rendered = node->damaged ? NULL : mirror_render(engine, node);
    const Written written = written_get(repair->mirror->files, path);
    struct stat status;
    if (!find_file(repair, path, rendered != NULL, &status) || !rendered ||
        !S_ISREG(status.st_mode) || repair->journal_knows_counts)
        return 0;
    const bool from_before = time_of(status.st_mtim) < repair->reboot;
    if (!from_before && written.version == fingerprint_of(span_of_bytes(rendered)))
        return 0;

    g_autoptr(GBytes) bytes = NULL;
    TRY(read_file_at(engine_home(engine)->directory, path, IMAGE_SIZE_MAX, &bytes));
    const bool finished = g_bytes_equal(bytes, rendered);
    if (finished)
        mirror_mark_written(engine, node);
    g_auto(Counts) counts = {0};
    if (finished || from_before || format_parse_dump(&counts, span_of_bytes(bytes)).kind)
        written_set_counts(repair->mirror->files, path, span_of_bytes(bytes),
                           fingerprint_of(span_of_bytes(bytes)), 0);
    return 0;
}

// These are put in place whole, with a time of our choosing.
static void repair_file(const Repair *repair, const char *path, WrittenKind kind, int64_t mtime)
{
    struct stat status;
    if (!find_file(repair, path, true, &status) || S_ISDIR(status.st_mode))
        return;
    const bool may_be_ours = written_get(repair->mirror->files, path).kind || status.st_size == 0;
    if (time_of(status.st_mtim) == mtime ||
        (may_be_ours && time_of(status.st_mtim) < repair->reboot))
        // With no version, the next write-out replaces it.
        written_set(repair->mirror->files, path, (Written){kind, written_signature(kind, &status)});
}

static int repair_node(const Repair *repair, const Node *node)
{
    g_autofree char *path = node_path(node);
    if (node->children)
        find_file(repair, path, true, &(struct stat){0});
    else if (!node->object && !node->damaged)
        repair_file(repair, path, WRITTEN_FILE, node->mtime);
    if (!node->object)
        return 0;
    const NotesId *notes = mirror_notes(repair->mirror->engine, node);
    if (notes) {
        g_autofree char *notes_path = name_of_notes(path);
        repair_file(repair, notes_path, WRITTEN_NOTES, notes->compiled);
    }
    return repair_counts(repair, node, path);
}

int mirror_repair(Mirror *mirror)
{
    Engine *engine = mirror->engine;
    Wire mark = wire_open(state_fact(engine_state(engine), FACT_WRITING));
    const int64_t began = (int64_t)wire_get(&mark);
    if (!began)
        return 0;
    struct sysinfo machine;
    if (sysinfo(&machine) < 0)
        return -errno;
    const int64_t boot = now() - machine.uptime * NS_PER_SECOND;
    const Repair repair = {mirror, began < boot ? boot : 0,
                           began >= boot && wire_get(&mark) == WRITES_INVALIDATE_FIRST};
    g_autoptr(GPtrArray) nodes = tree_walk(engine_tree(engine)->root);
    for (guint i = 1; i < nodes->len; i++)
        TRY(repair_node(&repair, nodes->pdata[i]));
    engine_set_fact_number(engine, FACT_WRITTEN_AT, 0);
    if (syncfs(engine_home(engine)->directory) < 0) // from here on the files are trusted again
        return -errno;
    mirror_end_writing(mirror);
    return 0;
}
