#include "tools/preload/watch.h"

#include "fs/run/spool_compilers.h"
#include "tools/preload/place.h"
#include "tools/preload/post.h"
#include "tools/preload/preload.h"

// What a path means to the engine.
typedef struct {
    const char *place;   // NULL if the engine has nothing to do with it
    const char *outside; // NULL below DIR
    Directory directory;
    char physical[PATH_MAX], moved[PATH_MAX];
    Workspace work;
} Meaning;

static size_t without_slashes(const char *path)
{
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    return length;
}

static bool find_physical(Meaning *meaning, int at, const char *path)
{
    const size_t length = without_slashes(path);
    size_t start = length;
    while (start > 0 && path[start - 1] != '/')
        start--;
    if (length - start >= PATH_MAX ||
        !place_resolve(&meaning->directory, at, path, start, &meaning->work))
        return false;
    *(char *)mempcpy(meaning->moved, path + start, length - start) = '\0';
    return place_join(meaning->physical, &meaning->directory, meaning->moved);
}

// A link may be called x.gcda too.
static bool follow_links(Meaning *meaning)
{
    for (int links = 0; links < FILE_LINKS_MAX; links++) {
        if ((setting()->flags[FLAG_MOUNTED] && place_of(meaning->physical)) ||
            system_readlink(meaning->physical, meaning->work.link) < 0)
            return true;
        if (*meaning->work.link == '/')
            stpcpy(meaning->physical, meaning->work.link);
        else if (!place_join(meaning->physical, &meaning->directory, meaning->work.link))
            return false;
        if (!find_physical(meaning, AT_FDCWD, meaning->physical))
            return false;
    }
    return false;
}

static void find_place(Meaning *meaning)
{
    meaning->place = place_of(meaning->physical);
    meaning->outside = meaning->place ? NULL : meaning->physical;
    if (meaning->outside && place_below_directory(meaning->moved, meaning->physical))
        meaning->place = place_of(meaning->moved);
}

static SpoolName *name_of(const Meaning *meaning, bool add)
{
    SpoolHeader *spool = post_spool();
    const char *name = meaning->outside ? meaning->outside : meaning->place;
    return spool && name ? spool_name(spool, spool_name_key(name, strlen(name)), add) : NULL;
}

// A mount keeps its own files up to date, and outside DIR only the names that dumps had count.
static bool concerns_engine(const Meaning *meaning)
{
    const SpoolName *name = meaning->outside ? name_of(meaning, false) : NULL;
    if (meaning->outside)
        return meaning->place && name && (name->flags & NAME_HAS_COUNTS);
    return !setting()->flags[FLAG_MOUNTED] && !meaning->directory.in_other_mount;
}

static bool may_lag(void)
{
    const SpoolHeader *spool = post_spool();
    return spool && (post_files_lag() || (spool->state & SPOOL_DIVERTED));
}

// The engine writes an object's notes along with its counts.
static void request_for_file(RecordKind kind, int at, const char *path, bool follows)
{
    auto_room room = room_take(sizeof(Meaning));
    Meaning *meaning = room.bytes;
    const bool found =
        meaning && find_physical(meaning, at, path) && (!follows || follow_links(meaning));
    if (!found && kind == REQUEST_WRITE)
        post_write_all();
    if (!found)
        return;
    if (has_extension(meaning->physical, ".gcno"))
        stpcpy(meaning->physical + strlen(meaning->physical) - strlen("no"), "da");
    find_place(meaning);
    if (has_extension(meaning->physical, ".gcda") && concerns_engine(meaning))
        post_request(kind, meaning->place, meaning->outside);
}

// An index holds the modules of many directories, so these files are only written all at once.
static bool is_of_modules(const char *path)
{
    return ends_in(path, ".profraw") || ends_in(path, ".profdata");
}

void watch_file(int at, const char *path, bool changes)
{
    if (is_of_modules(path))
        post_write_all();
    const bool is_notes = has_extension(path, ".gcno");
    if ((!is_notes && !has_extension(path, ".gcda")) || !may_lag())
        return;
    struct stat status;
    if (is_notes && !changes && system_stat(at, path, &status, 0) == 0)
        return;
    // The dumps of the old build must still find its notes, wherever they went.
    if (is_notes && changes && (post_spool()->state & SPOOL_NEWS))
        post_request(REQUEST_DRAIN, NULL, NULL);
    request_for_file(REQUEST_WRITE, at, path, true);
}

static void request_for_directory(RecordKind kind, int at, const char *path)
{
    const Setting *own = setting();
    auto_room room = room_take(sizeof(Meaning));
    Meaning *meaning = room.bytes;
    const bool found = meaning && find_physical(meaning, at, path);
    if (found)
        find_place(meaning);
    const size_t length = found ? strlen(meaning->physical) : 0;
    const bool holds_all = !found || (starts_with(own->directory, meaning->physical) &&
                                      (!own->directory[length] || own->directory[length] == '/'));
    if (holds_all && kind == REQUEST_WRITE_BELOW)
        post_request(kind, NULL, NULL);
    else if (!holds_all && meaning->place &&
             (meaning->outside ? kind == REQUEST_WRITE_BELOW : !own->flags[FLAG_MOUNTED]))
        post_request(kind, meaning->place, meaning->outside);
}

bool watch_entry(int at, const char *path, bool moves)
{
    struct stat status;
    if (!setting()->variable || !path)
        return false;
    if (is_of_modules(path)) {
        post_write_all();
        return starts_with(last_component(path), "module-");
    }
    if (has_extension(path, ".gcda") || has_extension(path, ".gcno")) {
        watch_file(at, path, true);
        return has_extension(path, ".gcda");
    }
    // A directory can only be removed when it is empty.
    if (!moves || system_stat(at, path, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        !S_ISDIR(status.st_mode))
        return false;
    if (may_lag())
        request_for_directory(REQUEST_WRITE_BELOW, at, path);
    return true;
}

void watch_changed(int at, const char *path)
{
    SpoolHeader *spool = post_spool();
    if (!spool)
        return;
    spool->modules_removed += !has_extension(path, ".gcda");
    if (has_extension(path, ".gcda"))
        request_for_file(REQUEST_LOOK, at, path, false);
    else if (is_of_modules(path))
        post_request(REQUEST_SYNC, NULL, NULL);
    else
        request_for_directory(REQUEST_LOOK_BELOW, at, path);
}

void watch_alias(int at, const char *path)
{
    SpoolHeader *spool = has_extension(path, ".gcda") ? post_spool() : NULL;
    if (!spool)
        return;
    auto_room room = room_take(sizeof(Meaning));
    Meaning *meaning = room.bytes;
    if (meaning && find_physical(meaning, at, path) && follow_links(meaning)) {
        find_place(meaning);
        SpoolName *name = name_of(meaning, true);
        if (name) {
            name->flags |= NAME_HAS_ALIAS;
            spool->aliases_made++;
        }
    }
    watch_file(at, path, false);
}

// With -fprofile-use=DIR, GCC asks for /b/../o/x.gcda as DIR/#b#^#o#x.gcda.
static void unmangle(const char *name, char path[PATH_MAX])
{
    for (const char *at = name; *at; at++) {
        if (*at == '^' && at[1] == '#' && at[-1] == '#')
            path = stpcpy(path, "..");
        else
            *path++ = (char)(*at == '#' ? '/' : *at);
    }
    *path = '\0';
}

bool watch_find_moved(int at, const char *path, char moved[PATH_MAX])
{
    auto_room room = room_take(sizeof(Meaning));
    Meaning *meaning = room.bytes;
    if (!meaning || !find_physical(meaning, at, path))
        return false;
    const char *name = last_component(meaning->physical);
    const bool is_mangled = *name == '#' && strlen(name) < PATH_MAX / 2 &&
                            strcmp(meaning->directory.path, setting()->directory) == 0;
    if (is_mangled) {
        unmangle(name, moved);
        if (!find_physical(meaning, AT_FDCWD, moved))
            return false;
    }
    find_place(meaning);
    stpcpy(moved, meaning->outside ? meaning->moved : meaning->physical);
    return meaning->place && (is_mangled || meaning->outside);
}

void watch_use(const char *path, bool found)
{
    if (!command_uses_profiles(setting()->command, found) || !post_spool())
        return;
    auto_room room = room_take(sizeof(Meaning));
    Meaning *meaning = room.bytes;
    if (!meaning || !find_physical(meaning, AT_FDCWD, path))
        return;
    find_place(meaning);
    if (!meaning->place)
        return;
    const bool is_elsewhere = meaning->outside && !concerns_engine(meaning);
    const UseResult result = !found ? USE_MISSED : is_elsewhere ? USE_FOUND_ELSEWHERE : USE_FOUND;
    Post message = {.record = {.kind = RECORD_USED, .number = result},
                    .texts = {[TEXT_COMMAND] = setting()->command, [TEXT_PATH] = meaning->place}};
    if (system_getcwd(meaning->work.link) > 0)
        message.texts[TEXT_DIRECTORY] = meaning->work.link;
    post(&message);
}

bool watch_is_store(int at, const char *path)
{
    const size_t length = path ? without_slashes(path) : 0;
    const size_t start = length - strlen(STORE_NAME);
    if (length < strlen(STORE_NAME) || !starts_with(path + start, STORE_NAME) ||
        (start > 0 && path[start - 1] != '/') || setting()->flags[FLAG_MOUNTED])
        return false;
    const SpoolHeader *spool = post_spool();
    struct stat status;
    return spool && system_stat(at, path, &status, 0) == 0 &&
           status.st_dev == spool->store.device && status.st_ino == spool->store.inode;
}
