#include "fs/base/system.h"
#include "fs/shards/archive.h"
#include "tools/cli/output.h"
#include "tools/commands/all.h"
#include "tools/profile/profile_store.h"
#include "tools/shards/exporter.h"
#include "tools/shards/remote.h"

#include <inttypes.h>

// The name of an object that a later push may replace: that push has all that this one has.
static int name_shard(const Exporter *exporter, char **name)
{
    const Profile *profile = exporter->profile;
    const StoredProfile *stored = profile_stored(profile);
    if (!exporter->plain && (!stored || stored->snapshot || *profile->prefix ||
                             profile->viewpoint.only_label != NO_LABEL))
        return fail(EINVAL,
                    "push takes a whole directory; to share %s, export it to NAME" ARCHIVE_SUFFIX
                    " and copy that with rclone",
                    profile->name);
    *name = exporter->plain ? g_strdup_printf("%016" PRIx64 ARCHIVE_SUFFIX, exporter->origin)
                            : g_strconcat(exporter->shard, ARCHIVE_SUFFIX, NULL);
    return 0;
}

static int push(const Arguments *arguments)
{
    const char *remote = arguments->operands[1];
    g_auto(Exporter) exporter = {0};
    g_autofree char *name = NULL;
    TRY(exporter_open(&exporter, arguments->operands[0], option_value(arguments, "as")));
    TRY(name_shard(&exporter, &name));
    auto_fd archive = exporter_write_to_scratch(&exporter);
    TRY(archive);
    const uint64_t objects = profile_count_objects(exporter.profile);
    g_clear_pointer(&exporter.profile, profile_free);
    TRY(remote_put(remote, name, archive));

    g_autofree char *path = remote_path(remote, name);
    g_autoptr(json_t) json =
        json_pack("{so so}", "objects", json_count(objects), "shard", json_text(path));
    print_answer(arguments, json, "Pushed %" PRIu64 " object%s to %s.", objects, plural(objects),
                 path);
    return 0;
}

static int run(const Arguments *arguments)
{
    if (!*arguments->operands[1])
        return usage_error(arguments->command, "REMOTE is empty");
    return exit_status(push(arguments));
}

const Command push_command = {
    .name = "push",
    .operands = "DIR REMOTE",
    .fewest = 2,
    .most = 2,
    .summary = "upload the counts of DIR, for 'gcdafs pull' to add up",
    .details = "Each DIR is uploaded as one archive with a name of its own, so any number of "
               "machines can push at once. Pushing again replaces that archive. After a reset or "
               "restore, DIR gets a new name, and the old archive stays. A push that is cut short "
               "loses nothing.\n\n" REMOTE_DETAILS,
    .options = (const Option[]){AS_OPTION, JSON_OPTION, {0}},
    .run = run,
};
