#include "fs/mount/indexes.h"

#include "fs/engine/edit.h"
#include "fs/mount/access.h"
#include "fs/mount/module_files.h"
#include "fs/mount/mount_private.h"
#include "fs/tree/view_index.h"

static Blobs *blobs_of(const Mount *mount)
{
    return engine_state(mount->engine)->blobs;
}

bool index_is_visible(const Mount *mount, const Inode *index)
{
    return view_has_index(index->view, blobs_of(mount), index->node, index->route.label);
}

bool index_find(Mount *mount, const Inode *directory, const char *name, Inode *found)
{
    if (!g_str_equal(name, INDEX_NAME))
        return false;
    *found = inode_of_file(directory, directory->node);
    found->role = ROLE_INDEX;
    return index_is_visible(mount, found);
}

// Sources that turn out to be damaged leave an empty file, which no compiler takes for a profile.
GBytes *index_render(const Mount *mount, const Inode *index)
{
    GBytes *bytes =
        view_render_index_of(index->view, blobs_of(mount), index->node, index->route.label);
    return bytes || !index_is_visible(mount, index) ? bytes : g_bytes_new(NULL, 0);
}

int64_t index_modified(const Mount *mount, const Inode *index)
{
    g_autoptr(GPtrArray) sources =
        view_index_sources(index->view, blobs_of(mount), index->node, index->route.label);
    int64_t time = index->node->mtime;
    FOR_EACH (const Node, source, sources)
        time = MAX(time, source->mtime);
    return time;
}

static int check_may_edit(const Mount *mount, const Caller *caller, const Inode *index)
{
    const Inode directory = inode_at(index, ROLE_NODE, index->node);
    if (!inode_is_writable(&directory))
        return -EROFS;
    return access_is_owner(caller, mount) ? 0
                                          : access_inode(mount, caller, &directory, W_OK | X_OK);
}

int index_detach(Mount *mount, const Caller *caller, const Inode *index, bool with_content)
{
    TRY(check_may_edit(mount, caller, index));
    if (!index_is_visible(mount, index))
        return -ESTALE;
    g_autoptr(GBytes) bytes = with_content ? index_render(mount, index) : g_bytes_new(NULL, 0);
    TRY(engine_reserve(mount->engine, g_bytes_get_size(bytes)));
    Node *file = NULL;
    TRY(edit_make(mount->engine, &(Writer){.uid = caller->uid, .gid = caller->gid}, index->node,
                  INDEX_NAME, NODE_FILE, 0644, NULL, &file));
    if (with_content)
        TRY(edit_fill_file(mount->engine, file, span_of_bytes(bytes)));
    return -ESTALE;
}

int index_remove(Mount *mount, const Caller *caller, const Inode *index)
{
    TRY(check_may_edit(mount, caller, index));
    mount->removed_index.directory = index->node->id;
    mount->removed_index.by = caller->pid;
    mount->removed_index.frame = engine_next_frame(mount->engine);
    return 0;
}

bool index_is_hidden_from(const Mount *mount, const Inode *index, const Caller *caller)
{
    if (inode_is_in_snapshot(index) || index->route.label != NO_LABEL)
        return false;
    return copier_made_modules(mount->copiers, caller->pid) ||
           (mount->removed_index.directory == index->node->id &&
            mount->removed_index.by == caller->pid &&
            mount->removed_index.frame == engine_next_frame(mount->engine));
}
