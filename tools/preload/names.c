#include "tools/preload/names.h"

#include "tools/preload/place.h"
#include "tools/preload/post.h"
#include "tools/preload/preload.h"
#include "tools/preload/process.h"

#define LABELS_DIRECTORY ".labels/"

typedef enum { FILE_THERE, FILE_MADE, FILE_FORBIDDEN, FILE_LINK, FILE_UNUSABLE } FileState;

typedef struct {
    Directory directory;
    size_t length;
    char file[PATH_MAX];
} Side;

static uid_t own_user FOR_COUNTS;

static struct {
    bool resolved, is_outside, is_moved, has_label, directory_checked;
    size_t spelled_length;
    char label[NAME_MAX + 1];
    char spelled[PATH_MAX]; // the directory that `aimed` was resolved from
    char link[PATH_MAX];
    Side aimed, moved;
    Workspace work;
} names LARGE;

void names_prepare(void)
{
    own_user = system_confined ? (uid_t)-1 : (uid_t)SYSTEM_CALL(geteuid);
}

void names_begin_round(void)
{
    names.resolved = names.directory_checked = false;
    names.aimed.directory.exists = names.moved.directory.exists = false;
}

static Side *target(void)
{
    return names.is_moved ? &names.moved : &names.aimed;
}

static bool is_reserved(const char *place)
{
    static const char *const reserved[] = {STORE_NAME, ".snapshots", ".labels", ".builds"};
    for (size_t i = 0; *place == '.' && i < sizeof reserved / sizeof *reserved; i++)
        if (starts_with(place, reserved[i]) && strchrnul(place, '/') == place + strlen(reserved[i]))
            return true;
    return false;
}

// Writes the directory that takes the dumps in the place of the one aimed at, if there is one.
static bool find_other_directory(char other[PATH_MAX])
{
    const Setting *own = setting();
    const char *aimed = names.aimed.directory.path;
    const char *place = place_of(aimed);
    names.is_outside = !place;
    names.has_label = place && starts_with(place, LABELS_DIRECTORY);
    if (!place && !place_below_directory(other, aimed))
        *other = '\0';
    if (!place)
        return true;
    const char *rest = aimed + own->home_length;
    if (names.has_label) {
        const char *label = place + strlen(LABELS_DIRECTORY);
        rest = strchrnul(label, '/');
        const size_t length = (size_t)(rest - label);
        *(char *)mempcpy(names.label, label, length < NAME_MAX ? length : NAME_MAX) = '\0';
    }
    // GCOV_PREFIX=DIR on top of -fprofile-dir=DIR names DIR twice.
    const bool twice = place_of(rest) != NULL;
    stpcpy(twice ? other : mempcpy(other, aimed, own->home_length), rest);
    return twice || names.has_label;
}

static bool resolve(const char *path, size_t length)
{
    if (names.resolved && length == names.spelled_length && *path == '/' &&
        memcmp(names.spelled, path, length) == 0)
        return true;
    names.resolved = false;
    if (length >= PATH_MAX ||
        !place_resolve(&names.aimed.directory, AT_FDCWD, path, length, &names.work))
        return false;
    // Whoever made such a link wants the files where it leads, and the engine writes only in DIR.
    if (names.aimed.directory.by_own_link && !place_of(names.aimed.directory.path))
        return false;
    char *other = names.moved.file;
    names.is_moved = find_other_directory(other);
    if (names.is_moved && (!*other || !place_resolve(&names.moved.directory, AT_FDCWD, other,
                                                     strlen(other), &names.work)))
        return false;
    const char *place = place_of(target()->directory.path);
    memcpy(names.spelled, path, length);
    names.spelled_length = length;
    return names.resolved = place && !is_reserved(place) && !target()->directory.in_other_mount;
}

static bool join(Side *side, const char *name)
{
    return (side->length = place_join(side->file, &side->directory, name)) > 0;
}

bool names_find(const char *path, Aim *aim)
{
    const char *name = last_component(path);
    if (!resolve(path, (size_t)(name - path)) || !join(&names.aimed, name) ||
        (names.is_moved && !join(&names.moved, name)))
        return false;
    *aim = (Aim){target()->file + setting()->home_length + 1,
                 names.is_outside ? names.aimed.file : NULL, names.has_label ? names.label : NULL,
                 target()->length - setting()->home_length - 1};
    return true;
}

uint64_t names_mix_directory_state(uint64_t state)
{
    const uint64_t own = setting()->flags[FLAG_MOUNTED] ? 1 : target()->directory.signature;
    const uint64_t outside = names.is_outside ? names.aimed.directory.signature : 1;
    return own && outside ? spool_mix(state, own << 32 | outside) | 1 : 0;
}

static int open_like_runtime(Side *side, bool from_clang)
{
    const mode_t mode = from_clang ? 0644 : 0666;
    int fd = system_open(side->file, O_RDWR | O_CREAT, mode);
    if (fd == -ENOENT &&
        place_make_directories(&side->directory, from_clang ? 0755 : 0777, &(uint32_t){0}))
        fd = system_open(side->file, O_RDWR | O_CREAT, mode);
    return fd < 0 ? -1 : fd;
}

int names_open_in_mount(void)
{
    return open_like_runtime(target(), false);
}

int names_open_plain(const Aim *aim, bool from_clang)
{
    if (names.is_moved && aim->made_file && !system_confined)
        SYSTEM_CALL(unlinkat, AT_FDCWD, names.moved.file, 0);
    return open_like_runtime(&names.aimed, from_clang);
}

static SpoolName *add_name(SpoolHeader *spool, const char *name, size_t length)
{
    const uint64_t key = spool_name_key(name, length);
    SpoolName *entry = spool_name(spool, key, true);
    return entry || !post_request(REQUEST_MORE_NAMES, NULL, NULL) ? entry
                                                                  : spool_name(spool, key, true);
}

SpoolName *names_entry(const Aim *aim)
{
    SpoolHeader *spool = post_spool();
    return spool ? add_name(spool, aim->place, aim->place_length) : NULL;
}

static void set_flags(SpoolName *name, uint32_t flags)
{
    if ((name->flags & flags) != flags)
        name->flags |= flags;
}

static bool was_seen(const SpoolName *name, const Side *side)
{
    return side->directory.signature && name->seen_in == side->directory.signature;
}

static FileState make_file(Side *side, bool from_clang, uint32_t *directories_made)
{
    if (!side->directory.exists)
        place_make_directories(&side->directory, from_clang ? 0755 : 0777, directories_made);
    const int fd = system_open(side->file, O_RDWR | O_CREAT | O_EXCL, from_clang ? 0644 : 0666);
    if (fd >= 0)
        SYSTEM_CALL(close, fd);
    if (fd >= 0 || fd == -EEXIST)
        return fd >= 0 ? FILE_MADE : FILE_THERE;
    // The store holds a name that is too long for the disk.
    return fd == -ENAMETOOLONG ? FILE_THERE : FILE_FORBIDDEN;
}

static void make_stand_in(SpoolHeader *spool, Aim *aim, bool from_clang)
{
    Side *side = &names.aimed;
    SpoolName *name = add_name(spool, side->file, side->length);
    if (!name)
        return;
    set_flags(name, NAME_HAS_COUNTS);
    if (!(spool->state & SPOOL_DIVERTED))
        spool->state |= SPOOL_DIVERTED;
    aim->has_alias |= name->flags & NAME_HAS_ALIAS;
    aim->is_provisional |= process_ends_command();
    if (was_seen(name, side) || side->directory.in_other_mount || process_ends_command())
        return;
    uint32_t directories_made = 0;
    if (make_file(side, from_clang, &directories_made) == FILE_MADE)
        post(&(Post){{.kind = RECORD_STAND_IN, .number = directories_made},
                     {[TEXT_PATH] = aim->place, [TEXT_OUTSIDE] = side->file}});
    else
        name->seen_in = side->directory.signature;
}

// The command may have removed DIR and made it again, or this process may see other files.
static bool is_engines_directory(const SpoolHeader *spool)
{
    struct stat status;
    return system_stat(AT_FDCWD, setting()->directory, &status, 0) == 0 &&
           status.st_dev == spool->directory.device && status.st_ino == spool->directory.inode;
}

static bool check_directory(const SpoolHeader *spool, Side *side, bool from_clang)
{
    if (names.directory_checked || is_engines_directory(spool))
        return names.directory_checked = true;
    place_make_directories(&side->directory, from_clang ? 0755 : 0777, &(uint32_t){0});
    return names.directory_checked =
               post_request(REQUEST_FIND_DIRECTORY, NULL, NULL) && is_engines_directory(spool);
}

static FileState examine_file(Side *side, SpoolName *name, Aim *aim, bool from_clang)
{
    struct stat status;
    const int error = system_stat(AT_FDCWD, side->file, &status, AT_SYMLINK_NOFOLLOW);
    if (error == -ENOENT && (name->flags & NAME_HAS_COUNTS)) // so someone has reset it
        post_request(REQUEST_LOOK, aim->place, NULL);
    if (error < 0)
        return make_file(side, from_clang, &(uint32_t){0});
    if (!S_ISREG(status.st_mode))
        return S_ISLNK(status.st_mode) ? FILE_LINK : FILE_UNUSABLE;
    if ((status.st_uid != own_user || !(status.st_mode & S_IWUSR)) &&
        system_access(side->file, W_OK) < 0)
        return FILE_FORBIDDEN;
    if (status.st_nlink > 1)
        aim->has_alias = true;
    else
        name->seen_in = side->directory.signature;
    return FILE_THERE;
}

static FileState make_own_file(SpoolHeader *spool, Aim *aim, bool from_clang)
{
    Side *side = target();
    if (!check_directory(spool, side, from_clang))
        return FILE_UNUSABLE;
    SpoolName *name = aim->name = add_name(spool, aim->place, aim->place_length);
    if (!name)
        return FILE_UNUSABLE;
    const FileState state =
        was_seen(name, side) ? FILE_THERE : examine_file(side, name, aim, from_clang);
    if (state == FILE_LINK)
        return state;
    // A server's worker that has given up its rights leaves the file to the engine.
    if (state == FILE_UNUSABLE || (state == FILE_FORBIDDEN && post_has_engines_rights()))
        return FILE_UNUSABLE;
    set_flags(name, NAME_HAS_COUNTS);
    aim->made_file = state == FILE_MADE;
    aim->is_provisional = state == FILE_FORBIDDEN;
    aim->has_alias |= name->flags & NAME_HAS_ALIAS;
    return FILE_THERE;
}

// GCC's runtime makes the file that a symlink leads to, and clang's does not.
static bool follow_link(Aim *aim, bool from_clang)
{
    char *link = names.work.link;
    if ((from_clang && system_access(target()->file, F_OK) < 0) ||
        system_readlink(target()->file, link) < 0 || !has_extension(link, ".gcda"))
        return false;
    if (*link == '/')
        stpcpy(names.link, link);
    else if (!place_join(names.link, &target()->directory, link))
        return false;
    return names_find(names.link, aim) && !names.is_moved && names.aimed.directory.exists;
}

static bool make_file_behind_links(SpoolHeader *spool, Aim *aim, bool from_clang)
{
    FileState state = make_own_file(spool, aim, from_clang);
    const bool is_link = state == FILE_LINK;
    for (int links = 0;
         state == FILE_LINK && links < FILE_LINKS_MAX && follow_link(aim, from_clang); links++)
        state = make_own_file(spool, aim, from_clang);
    aim->is_provisional |= is_link;
    return state == FILE_THERE;
}

bool names_make(Aim *aim, bool from_clang)
{
    SpoolHeader *spool = post_spool();
    if (!spool ||
        (!setting()->flags[FLAG_MOUNTED] && !make_file_behind_links(spool, aim, from_clang)))
        return false;
    if (setting()->flags[FLAG_MOUNTED])
        aim->name = names_entry(aim);
    if (aim->outside)
        make_stand_in(spool, aim, from_clang);
    return true;
}
