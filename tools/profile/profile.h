// A PROFILE as commands take it: a directory of .gcda files, one file, a gcdafs directory (mounted
// or not) or a view in it, DIR@SNAPSHOT, an archive, or a stream. It is only read, and any thread
// may read it.
#pragma once

#include "fs/base/json.h"
#include "merge/formats/modules.h"
#include "merge/model/policy.h"

// File times come from a clock that ticks coarsely.
#define FILE_CLOCK_LAG (NS_PER_SECOND / 50)

typedef struct {
    char *path;           // of the object's file, relative to the profile
    const Object *object; // its builds and labels; NULL for a plain file
    GBytes *image;        // its file, if it came in a stream
    bool has_counts;      // It is false for code that has notes but never ran.
    bool has_notes;       // The notes are in the profile itself.
    bool has_notes_file;  // They are a plain file, which goes before the object's own.
    // These are for what profile_modules.h makes.
    bool is_unmergeable; // That is its problem, so the file may well be sound.
    char *problem;
    Module *module;
} ProfileEntry;

// Where the objects of a profile come from, unless they are plain files.
typedef struct {
    void *state;
    // The content of the notes with this digest. Returns 0 or -errno; called from any thread.
    int (*read_notes)(void *state, const Digest *digest, GBytes **notes);
    void (*close)(void *state);
} ProfileSource;

typedef struct {
    char *name;           // as typed
    GPtrArray *entries;   // of ProfileEntry, sorted by path
    bool is_file;         // The name is that of one file.
    char *directory;      // The paths are relative to it, if they are on disk.
    char *real_directory; // the same, resolved; for a view, where a mount would show it
    int directory_fd;     // or -1
    const char *prefix;   // what the paths lack of those in the store
    Viewpoint viewpoint;  // for entries with an object; all NULL if there are none
    ProfileSource source;
    GHashTable *with_notes_file; // see profile_entries_with_notes_file
    int64_t stream_time;         // when it was written, if the profile is a stream
    uint64_t stream_id;          // the fingerprint of that stream, or 0
    GArray *earlier_stream_ids;  // those that it may have had while it was shorter, or NULL
} Profile;

// Returns 0, or says why not and returns -errno. A profile may have no entries.
int profile_open(const char *name, Profile **profile);

// The same, with a list of settings laid over those of a gcdafs directory. See settings_apply_list.
int profile_open_with(const char *name, const json_t *settings, Profile **profile);

// Only the files that a directory shows, whatever may be behind them. None are folded.
int profile_open_files(const char *directory, Profile **profile);

// Many files of modules as one profile, which is much quicker than one for each.
Profile *profile_of_module_files(const GPtrArray *paths);

void profile_free(Profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)

uint32_t profile_count_objects(const Profile *profile); // that have counts

// Says so and returns -errno if there are none. The second opens the profile first.
int profile_require_counts(const Profile *profile);
int profile_open_counts(const char *name, Profile **profile);

// These are for a ProfileSource. The first adds an object as `profile->viewpoint` shows it, and
// keeps `object`. The second adds a plain file below `directory`, if it has the name of counts or
// notes. The third adds a file of a stream.
void profile_add_object(Profile *profile, const char *path, const Object *object);
void profile_add_file(Profile *profile, const char *path);
void profile_add_image(Profile *profile, const char *path, GBytes *image);

// Takes all that the entry owns.
void profile_add_entry(Profile *profile, ProfileEntry entry);

// What an entry with an object shows.
Choice profile_choose(const Profile *profile, const ProfileEntry *entry);

// The entries with `has_notes_file` whose paths end in this name, or NULL. Any thread may ask.
const GPtrArray *profile_entries_with_notes_file(const Profile *profile, const char *name);

// The entry with this path, or NULL.
const ProfileEntry *profile_find(const Profile *profile, const char *path);

// The files of an entry that has them. These return 0 or -errno and say nothing. `time` is that of
// the last dump, and may be NULL. The first has to make the file of an object, so to look at
// counts, use reading_load.
int profile_read_file(const Profile *profile, const ProfileEntry *entry, GBytes **file,
                      int64_t *time);
int profile_read_notes(const Profile *profile, const ProfileEntry *entry, GBytes **notes);

// The absolute path of the entry's own notes, or NULL if they are no file. The caller frees it.
char *profile_notes_on_disk(const Profile *profile, const ProfileEntry *entry);

// How messages name an entry: "prof/x.gcda". The caller frees it.
char *profile_entry_name(const Profile *profile, const ProfileEntry *entry);
