#include "fs/shards/archive.h"
#include "tools/cli/map_option.h"
#include "tools/cli/parallel.h"
#include "tools/commands/all.h"
#include "tools/shards/importer.h"
#include "tools/shards/remote.h"

// Starting rclone takes longer than importing a shard, so it fetches several to disk at a time.
#define BATCH_SIZE (64 * MIB)
enum { BATCH_SHARDS = 256 };

static GPtrArray *batch_from(const GPtrArray *shards, guint first)
{
    GPtrArray *batch = g_ptr_array_new();
    uint64_t size = 0;
    for (guint i = first; i < shards->len && batch->len < BATCH_SHARDS && size < BATCH_SIZE; i++) {
        size += ((const RemoteShard *)shards->pdata[i])->size;
        g_ptr_array_add(batch, shards->pdata[i]);
    }
    return batch;
}

static int pull_batch(Importer *importer, const char *remote, const GPtrArray *batch,
                      const char *scratch)
{
    int status = remote_fetch(remote, batch, scratch);
    FOR_EACH (const RemoteShard, shard, batch) {
        g_autofree char *path = g_build_filename(scratch, shard->name, NULL);
        g_autofree char *name = remote_path(remote, shard->name);
        if (status == 0)
            status = importer_add_archive(importer, path, name);
        unlink(path);
    }
    return status;
}

static int pull_all(Importer *importer, const char *remote, const GPtrArray *shards,
                    const char *scratch)
{
    g_auto(Progress) progress = {"pulling shards"};
    for (guint done = 0; done < shards->len;) {
        progress_show(&progress, done, shards->len);
        g_autoptr(GPtrArray) batch = batch_from(shards, done);
        TRY(pull_batch(importer, remote, batch, scratch));
        done += batch->len;
    }
    return 0;
}

static int pull(const Arguments *arguments)
{
    const char *remote = arguments->operands[1];
    g_autoptr(GPtrArray) shards = NULL;
    TRY(remote_list(remote, &shards));
    if (shards->len == 0)
        return fail(ENOENT, "%s holds no shards; 'gcdafs push' puts them there", remote);
    FOR_EACH (const RemoteShard, shard, shards)
        if (shard->size > ARCHIVE_SIZE_MAX)
            return fail(EFBIG, "%s in %s is past the limit of %zu MiB", shard->name, remote,
                        ARCHIVE_SIZE_MAX / MIB);

    g_autoptr(GError) error = NULL;
    g_autofree char *scratch = g_dir_make_tmp("gcdafs-pull-XXXXXX", &error);
    if (!scratch)
        return fail(EIO, "%s", error->message);
    g_auto(Importer) importer = IMPORTER_INIT(arguments);
    const int status = pull_all(&importer, remote, shards, scratch);
    rmdir(scratch);
    return status < 0 ? status : importer_finish(&importer);
}

static int run(const Arguments *arguments)
{
    if (!*arguments->operands[1])
        return usage_error(arguments->command, "REMOTE is empty");
    g_autoptr(PathMap) map = map_option_read(arguments);
    return map ? exit_status(pull(arguments)) : EXIT_USAGE;
}

const Command pull_command = {
    .name = "pull",
    .operands = "DIR REMOTE",
    .fewest = 2,
    .most = 2,
    .summary = "download and add up all that was pushed to REMOTE",
    .details = "Imports each file in REMOTE whose name ends in " ARCHIVE_SUFFIX ", as 'gcdafs "
               "import' does, so pulling again adds only what is new.\n\n" REMOTE_DETAILS,
    .options = (const Option[]){MAP_OPTION, REVIVE_OPTION, JSON_OPTION, {0}},
    .run = run,
};
