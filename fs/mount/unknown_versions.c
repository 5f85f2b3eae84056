#include "fs/mount/unknown_versions.h"

#include "fs/engine/edit.h"
#include "fs/engine/intake.h"

enum { WAIT_STEP_US = 200, WAIT_STEPS = 2000 };

// The node keeps its id, and so the kernel its inode and the runtimes' locks on that.
static int make_file(Engine *engine, const Handle *handle, Node *node, Span image)
{
    TRY(engine_reserve(engine, image.size));
    edit_drop_counts(engine, &handle->process->writer, node, EVENT_REPLACE, 0);
    g_autofree char *name = g_strdup(node->name);
    TRY(engine_try(engine, (Change){.op = OP_MOVE,
                                    .node = node->id,
                                    .parent = node->parent->id,
                                    .name = name,
                                    .kind = NODE_FILE}));
    return edit_fill_file(engine, node, image);
}

int unknown_version_convert(Mount *mount, Handle *handle, Span image)
{
    const ParseError error = format_check_version(image);
    Node *node = error.kind ? tree_find(engine_tree(mount->engine), handle->path) : NULL;
    // In a plain directory, too, a runtime would not write over the file of another version.
    if (!node || !node->object || node->id != inode_node_id(handle->ino) ||
        (handle_is_dump(handle) && node_has_builds(node)))
        return 0;
    TRY(make_file(mount->engine, handle, node, image));
    const Writer writer = handle_writer(handle);
    intake_leave_out(mount->engine, &writer, handle->path, error.word);
    for (const GList *link = handles_on(mount->handles, handle->ino); link; link = link->next) {
        Handle *other = link->data;
        if (other == handle || (other->kind == HANDLE_DUMP && !other->image && !other->finished)) {
            handles_make_ordinary(mount->handles, other);
            other->writes_directly = other != handle;
        }
    }
    return 1;
}

bool unknown_version_needs_direct(const Mount *mount, Ino ino)
{
    for (const GList *link = handles_on(mount->handles, ino); link; link = link->next)
        if (((const Handle *)link->data)->writes_directly)
            return true;
    return false;
}

static bool awaits_first_dump(Mount *mount, Ino parent, const char *name)
{
    Inode directory;
    const Node *node = inode_resolve_lightly(mount, parent, &directory) == 0
                           ? node_child(directory.node, name)
                           : NULL;
    if (!node || !node->object || node_has_builds(node))
        return false;
    g_autoptr(GList) all = handles_all(mount->handles);
    for (const GList *link = all; link; link = link->next) {
        const Handle *handle = link->data;
        if (handle->kind == HANDLE_DUMP && inode_node_id(handle->ino) == node->id &&
            handle->is_pending && !handle->image)
            return true;
    }
    return false;
}

void unknown_version_await(Mount *mount, Ino parent, const char *name)
{
    for (int step = 0; step < WAIT_STEPS && awaits_first_dump(mount, parent, name); step++) {
        engine_step_out(mount->engine);
        g_usleep(WAIT_STEP_US);
        engine_step_in(mount->engine);
    }
}
