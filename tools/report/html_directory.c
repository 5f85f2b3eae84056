#include "tools/report/html_directory.h"

#include "fs/base/log.h"
#include "fs/base/staged_file.h"
#include "merge/base/digest.h"

#include <inttypes.h>

#define PAGE "index.html"
#define PARTS "gcdafs-report"
#define OWN_MARK "<meta name=\"generator\" content=\"gcdafs\">"

static int check_page(const HtmlDirectory *directory)
{
    struct stat status;
    if (fstatat(directory->top, PAGE, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : fail_errno("cannot look at %s/" PAGE, directory->path);
    g_autoptr(GBytes) page = NULL;
    if (S_ISREG(status.st_mode)) {
        errno = -read_file_at(directory->top, PAGE, MIB, &page);
        if (errno && errno != EFBIG)
            return fail_errno("cannot read %s/" PAGE, directory->path);
    }
    if (page && g_bytes_get_size(page) && strstr(g_bytes_get_data(page, NULL), OWN_MARK))
        return 0;
    return fail(EEXIST,
                "%s/" PAGE " is not a report of gcdafs; remove it or name another directory",
                directory->path);
}

int html_directory_open(HtmlDirectory *directory, const char *path)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
    *directory = (HtmlDirectory){.path = path, .top = -1, .parts = -1};
    g_mutex_init(&directory->lock);
    directory->kept = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (!*path)
        return fail(EINVAL, "the directory for the HTML report has an empty name");
    if (g_mkdir_with_parents(path, 0777) < 0 || (directory->top = open(path, flags)) < 0)
        return fail_errno("cannot make the directory %s", path);
    TRY(check_page(directory));
    if ((mkdirat(directory->top, PARTS, 0777) < 0 && errno != EEXIST) ||
        (directory->parts = openat(directory->top, PARTS, flags | O_NOFOLLOW)) < 0)
        return fail_errno("cannot make the directory %s/" PARTS, path);
    return 0;
}

static int replace_file(int directory, const char *name, Span content)
{
    g_auto(StagedFile) file = {0};
    TRY(staged_file_write(&file, directory, name, 0666, content));
    return staged_file_commit(&file);
}

static bool is_there(int directory, const char *name, Span content)
{
    g_autoptr(GBytes) found = NULL;
    return read_file_at(directory, name, content.size, &found) == 0 &&
           g_bytes_get_size(found) == content.size &&
           memcmp(g_bytes_get_data(found, NULL), content.data, content.size) == 0;
}

PartLink html_directory_add(HtmlDirectory *directory, Span content, const char *suffix)
{
    PartLink link;
    g_snprintf(link.text, sizeof link.text, PARTS "/%016" PRIx64 "%s", fingerprint_of(content),
               suffix);
    const char *name = last_component(link.text);
    // Replacing a file makes some filesystems write it out at once, which is slower than reading.
    const int status = is_there(directory->parts, name, content)
                           ? 0
                           : replace_file(directory->parts, name, content);
    g_mutex_lock(&directory->lock);
    g_hash_table_add(directory->kept, g_strdup(name));
    if (status < 0 && !directory->status)
        directory->status =
            fail(-status, "cannot write %s/%s: %s", directory->path, link.text, strerror(-status));
    g_mutex_unlock(&directory->lock);
    return link;
}

static bool is_name_of_part(const char *name)
{
    enum { DIGITS = 16 };
    return strspn(name, "0123456789abcdef") == DIGITS &&
           (g_str_equal(name + DIGITS, ".js") || g_str_equal(name + DIGITS, ".css"));
}

int html_directory_finish(HtmlDirectory *directory, Span page)
{
    TRY(directory->status);
    if ((errno = -replace_file(directory->top, PAGE, page)))
        return fail_errno("cannot write %s/" PAGE, directory->path);
    g_autoptr(GPtrArray) entries = NULL;
    if ((errno = -list_directory(directory->parts, &entries)))
        return fail_errno("cannot list %s/" PARTS, directory->path);
    FOR_EACH (const DirectoryEntry, entry, entries)
        if (is_name_of_part(entry->name) && !g_hash_table_contains(directory->kept, entry->name) &&
            unlinkat(directory->parts, entry->name, 0) < 0 && errno != ENOENT)
            return fail_errno("cannot remove %s/" PARTS "/%s", directory->path, entry->name);
    return 0;
}

void html_directory_clear(HtmlDirectory *directory)
{
    if (!directory->kept)
        return;
    close_fd(&directory->top);
    close_fd(&directory->parts);
    g_mutex_clear(&directory->lock);
    g_clear_pointer(&directory->kept, g_hash_table_unref);
}
