#include "tools/profile/profile_archive.h"

#include "fs/base/log.h"
#include "fs/base/system.h"
#include "fs/control/settings_json.h"
#include "merge/model/balance.h"
#include "merge/model/staleness.h"
#include "merge/model/wraps.h"

typedef struct {
    Archive *archive;
    Balance *balance; // NULL unless some object is under `balanced`
    Staleness *staleness;
    Wraps *wraps;
} ArchivedProfile;

bool file_is_archive(const char *path)
{
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return false;
    char start[ARCHIVE_MAGIC_SIZE];
    auto_fd fd = open(path, O_RDONLY | O_CLOEXEC);
    return g_str_has_suffix(path, ARCHIVE_SUFFIX) ||
           (fd >= 0 && read(fd, start, sizeof start) == sizeof start &&
            memcmp(start, ARCHIVE_MAGIC, sizeof start) == 0);
}

int archive_file_open(const char *path)
{
    auto_fd fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno("cannot read %s", path);
    if ((uint64_t)status.st_size > ARCHIVE_SIZE_MAX)
        return fail(EFBIG, "cannot read %s: it is past the limit of %zu MiB", path,
                    ARCHIVE_SIZE_MAX / MIB);
    return steal_fd(&fd);
}

int archive_file_parse(const char *name, int fd, ArchiveKeeping keeping, Archive **archive)
{
    g_autofree char *problem = NULL;
    *archive = archive_open(fd, keeping, &problem);
    return *archive ? 0 : fail(EINVAL, "cannot use %s: %s", name, problem);
}

static int read_notes(void *state, const Digest *digest, GBytes **notes)
{
    *notes = archive_notes(((const ArchivedProfile *)state)->archive, digest);
    return *notes ? 0 : -EIO;
}

static void close_archived(void *state)
{
    ArchivedProfile *archived = state;
    g_clear_pointer(&archived->balance, balance_free);
    g_clear_pointer(&archived->staleness, staleness_free);
    g_clear_pointer(&archived->wraps, wraps_free);
    g_clear_pointer(&archived->archive, archive_free);
    g_free(archived);
}

static Balance *weigh_labels(const Archive *archive, const Viewpoint *viewpoint)
{
    Balance *balance = balance_new(labels_count(archive->labels));
    FOR_EACH (const ArchivedObject, one, archive->objects) {
        const Choice choice = policy_choose(viewpoint, one->object, one->path);
        balance_count(balance, &choice);
    }
    return balance;
}

static Staleness *find_stale_labels(const Archive *archive, const Viewpoint *viewpoint)
{
    Staleness *staleness = staleness_new();
    uint64_t number = 0;
    FOR_EACH (const ArchivedObject, one, archive->objects) {
        const Choice choice = policy_choose(viewpoint, one->object, one->path);
        staleness_update(staleness, number++, &choice);
    }
    return staleness;
}

int profile_archive_load(Profile *profile, const json_t *settings)
{
    ArchivedProfile *archived = g_new0(ArchivedProfile, 1);
    profile->source = (ProfileSource){archived, read_notes, close_archived};
    auto_fd fd = archive_file_open(profile->name);
    TRY(fd);
    TRY(archive_file_parse(profile->name, fd, ARCHIVE_IN_MEMORY, &archived->archive));
    const Archive *archive = archived->archive;
    TRY(settings_apply_list(archive->settings, settings));

    profile->viewpoint = (Viewpoint){archive->settings, archive->labels, NULL, NO_LABEL};
    profile->viewpoint.staleness = archived->staleness =
        find_stale_labels(archive, &profile->viewpoint);
    profile->viewpoint.wraps = archived->wraps = wraps_new();
    FOR_EACH (const ArchivedObject, one, archive->objects)
        wraps_update(archived->wraps, (uintptr_t)one, one->object);
    if (settings_use_balance(archive->settings))
        profile->viewpoint.balance = archived->balance = weigh_labels(archive, &profile->viewpoint);
    FOR_EACH (const ArchivedObject, one, archive->objects)
        profile_add_object(profile, one->path, one->object);
    return 0;
}
