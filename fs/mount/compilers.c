#include "fs/mount/compilers.h"

#include "fs/engine/edit.h"
#include "fs/engine/profile_uses.h"
#include "fs/run/spool_compilers.h"

static void record(Mount *mount, const Caller *caller, const Inode *inode, const char *path,
                   bool found)
{
    g_autofree char *command = process_command(caller->pid);
    if (!command_uses_profiles(command, found) || profile_is_of_probe(path))
        return;
    const Snapshot *snapshot =
        state_snapshot_at(engine_state(mount->engine), inode->route.snapshot);
    g_autofree char *directory = process_link(caller->pid, "cwd");
    profile_use_record(mount->engine, &(ProfileUse){path, snapshot ? snapshot->name : NULL, command,
                                                    directory, now(), found});
}

void compilers_note_open(Mount *mount, const Caller *caller, const Inode *file)
{
    if (file->role != ROLE_NODE || !node_has_builds(file->node) ||
        !layout_is_for_pgo(((const Build *)file->node->object->builds->pdata[0])->layout))
        return;
    g_autofree char *path = node_path(file->node);
    record(mount, caller, file, path, true);
}

// A way to a profile can end at a missing directory. Among ordinary files, though, the compiler may
// as well be looking for a header. A large directory is judged by some of its entries.
static bool holds_only_profiles(const Node *directory)
{
    enum { SAMPLE = 100 };
    int seen = 0;
    FOR_EACH_VALUE (const Node, child, directory->children) {
        if (!child->object && !child->children)
            return false;
        if (++seen == SAMPLE)
            break;
    }
    return true;
}

void compilers_note_miss(Mount *mount, const Caller *caller, const Inode *directory,
                         const char *name)
{
    g_autofree char *path = NULL;
    if (directory->role == ROLE_SNAPSHOTS || directory->role == ROLE_LABELS)
        path = g_build_filename(directory->role == ROLE_LABELS ? LABELS_NAME : SNAPSHOTS_NAME, name,
                                NULL);
    else if (directory->role == ROLE_NODE &&
             (name_is_updated_in_place(name) || holds_only_profiles(directory->node)))
        path = node_child_path(directory->node, name);
    if (path)
        record(mount, caller, directory, path, false);
}
