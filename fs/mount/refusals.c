#include "fs/mount/refusals.h"

#include "fs/base/log.h"
#include "fs/engine/edit.h"
#include "fs/engine/intake.h"
#include "fs/mount/access.h"
#include "fs/mount/mount_private.h"

int refusal_of_entry(Mount *mount, const Caller *caller, int status)
{
    if (status == -EACCES &&
        g_hash_table_add(mount->shut_out, g_memdup2(&caller->uid, sizeof caller->uid)))
        say("user %u may not enter %s, so any dumps of that user are refused", caller->uid,
            engine_home(mount->engine)->path);
    return status;
}

int refusal_of_dump(Mount *mount, const Caller *caller, Ino ino, const char *name, int status)
{
    if (status != -EACCES && status != -EROFS && status != -EMLINK)
        return status;
    if (refusal_of_entry(mount, caller, access_top(mount, caller, 0)) < 0)
        return status;
    g_autoptr(Process) process = caller_process(mount, caller);
    Inode inode;
    if (process->logged.refusal || process->is_gcov_tool || inode_resolve(mount, ino, &inode) < 0)
        return status;
    process->logged.refusal = true;
    g_autofree char *path = inode.role == ROLE_LABELS ? g_strconcat(LABELS_NAME "/", name, NULL)
                            : name                    ? node_child_path(inode.node, name)
                                                      : node_path(inode.node);
    g_autofree char *cause =
        status == -EACCES  ? g_strdup_printf("user %u may not write there", caller->uid)
        : status == -EROFS ? g_strdup("that view is read-only")
                           : g_strdup_printf("it is past the limit of %u labels", LABELS_MAX);
    intake_reject(mount->engine, &process->writer, path, (Span){NULL, 0}, cause);
    return status;
}

int refusal_for_lack_of_room(Mount *mount, int status)
{
    if (status != -ENOSPC && status != -EDQUOT && status != -EIO && status != -ENOMEM)
        return status;
    mount->refusals.last = now();
    if (!mount->refusals.error)
        mount->refusals.first = mount->refusals.last;
    mount->refusals.error = status;
    return status;
}

void refusals_log(Mount *mount, bool at_once)
{
    if (!mount->refusals.error ||
        (!at_once && llabs(now() - mount->refusals.first) < NS_PER_SECOND) ||
        engine_reserve(mount->engine, 0) < 0)
        return;
    g_autofree char *cause = g_strdup_printf(
        "dumps were refused from %s to %s: %s", time_text(mount->refusals.first).text,
        time_text(mount->refusals.last).text, strerror(-mount->refusals.error));
    Writer writers = *engine_self(mount->engine);
    writers.command = "programs";
    intake_reject(mount->engine, &writers, "*", (Span){NULL, 0}, cause);
    mount->refusals.error = 0;
}
