#include "tools/shards/remote.h"

#include "fs/base/json.h"
#include "fs/base/log.h"
#include "fs/base/system.h"
#include "fs/shards/archive.h"
#include "fs/tree/node.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define LISTING_SIZE_MAX (256 * MIB)

// `input` may be -1. rclone's own messages go to our stderr.
static int run_rclone(const char *const *argv, int input, int output, const char *remote)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (input >= 0)
        posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    pid_t child;
    const int error = posix_spawnp(&child, argv[0], &actions, NULL, (char **)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error)
        return fail(error, "cannot run rclone: %s; push and pull need it installed",
                    g_strerror(error));
    int status;
    if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return fail_errno("cannot wait for rclone");
    return status == 0 ? 0 : fail(EIO, "'rclone %s' failed on %s", argv[1], remote);
}

char *remote_path(const char *remote, const char *name)
{
    const bool is_open_ended = g_str_has_suffix(remote, ":") || g_str_has_suffix(remote, "/");
    return g_strconcat(remote, is_open_ended ? "" : "/", name, NULL);
}

// One step, where the backend can rename onto a file. Failure is no news, so it says nothing.
static bool rename_at_once(const char *from, const char *to)
{
    const char *argv[] = {"rclone", "moveto", "--no-check-dest", "--retries=1", "--", from,
                          to,       NULL};
    int status = -1;
    g_spawn_sync(NULL, (char **)argv, NULL,
                 G_SPAWN_SEARCH_PATH | G_SPAWN_CHILD_INHERITS_STDIN | G_SPAWN_STDOUT_TO_DEV_NULL |
                     G_SPAWN_STDERR_TO_DEV_NULL,
                 NULL, NULL, NULL, NULL, &status, NULL);
    return status == 0;
}

static int delete_and_rename(const char *from, const char *to, const char *remote)
{
    return run_rclone((const char *[]){"rclone", "moveto", "--ignore-times", "--", from, to, NULL},
                      -1, STDERR_FILENO, remote);
}

int remote_put(const char *remote, const char *name, int fd)
{
    g_autofree char *path = remote_path(remote, name);
    // Some backends show an upload before it is whole.
    g_autofree char *partial = g_strconcat(path, ".partial", NULL);
    TRY(run_rclone((const char *[]){"rclone", "rcat", "--", partial, NULL}, fd, STDERR_FILENO,
                   remote));
    if (rename_at_once(partial, path))
        return 0;
    // SFTP renames only onto a free name. While the old shard is gone, a pull finds the new one
    // under this name, and to find both does no harm.
    g_autofree char *next = g_strconcat(path, ".next" ARCHIVE_SUFFIX, NULL);
    TRY(delete_and_rename(partial, next, remote));
    return delete_and_rename(next, path, remote);
}

static int by_name(gconstpointer a, gconstpointer b)
{
    return strcmp((*(RemoteShard *const *)a)->name, (*(RemoteShard *const *)b)->name);
}

static GPtrArray *shards_in(const json_t *listing)
{
    GPtrArray *shards = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < json_array_size(listing); i++) {
        const json_t *file = json_array_get(listing, i);
        const char *name = json_text_at(file, "Name");
        if (!node_name_is_valid(name) || !g_str_has_suffix(name, ARCHIVE_SUFFIX))
            continue;
        RemoteShard *shard = g_malloc(sizeof *shard + strlen(name) + 1);
        shard->size = json_count_at(file, "Size");
        memcpy(shard->name, name, strlen(name) + 1);
        g_ptr_array_add(shards, shard);
    }
    g_ptr_array_sort(shards, by_name);
    return shards;
}

int remote_list(const char *remote, GPtrArray **shards)
{
    auto_fd output = memfd_create("listing", MFD_CLOEXEC);
    if (output < 0)
        return fail_errno("cannot list %s", remote);
    TRY(run_rclone((const char *[]){"rclone", "lsjson", "--files-only", "--no-modtime",
                                    "--no-mimetype", "--", remote, NULL},
                   -1, output, remote));
    g_autoptr(GBytes) text = NULL;
    g_autoptr(json_t) listing = read_all(output, LISTING_SIZE_MAX, &text) == 0
                                    ? json_loads(g_bytes_get_data(text, NULL), 0, NULL)
                                    : NULL;
    if (!json_is_array(listing))
        return fail(EIO, "cannot read rclone's listing of %s", remote);
    *shards = shards_in(listing);
    return 0;
}

int remote_fetch(const char *remote, const GPtrArray *shards, const char *directory)
{
    g_autoptr(GString) names = g_string_new(NULL);
    FOR_EACH (const RemoteShard, shard, shards)
        g_string_append_printf(names, "%s\n", shard->name);
    auto_fd input = memfd_create("names", MFD_CLOEXEC);
    if (input < 0 || write_all(input, span_of_text(names->str), 0) < 0)
        return fail_errno("cannot fetch from %s", remote);
    return run_rclone((const char *[]){"rclone", "copy", "--no-traverse", "--files-from-raw", "-",
                                       "--", remote, directory, NULL},
                      input, STDERR_FILENO, remote);
}
