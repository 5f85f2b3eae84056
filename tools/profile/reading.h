// One object of a profile, parsed, with the notes that name its functions.
#pragma once

#include "fs/base/json.h"
#include "merge/coverage/flow.h"
#include "merge/coverage/function_names.h"
#include "tools/cli/command.h"
#include "tools/cli/parallel.h"
#include "tools/profile/profile.h"

#define NOTES_OPTION                                                      \
    {                                                                     \
        "notes", 0, "DIR", "also look for .gcno files below DIR", ADDS_UP \
    }

#define BINARY_OPTION                                                                 \
    {                                                                                 \
        "binary", 0, "FILE", "a program or library that the counts are from", ADDS_UP \
    }

// The .gcno files below the directories of --notes, and the names in the files of --binary.
typedef struct NotesIndex NotesIndex;

int notes_index_open(const Arguments *arguments, NotesIndex **index);
void notes_index_free(NotesIndex *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NotesIndex, notes_index_free)

// How well notes go with counts, worst first.
typedef enum {
    FIT_NO_NOTES,
    FIT_DAMAGED,
    FIT_OTHER_CODE,  // Some functions may still be in them.
    FIT_OTHER_STAMP, // the same functions, compiled at another time
    FIT_EXACT,
} Fit;

// Start from {0}. Loading again reuses the memory.
typedef struct {
    const Profile *profile;
    const ProfileEntry *entry;
    char *problem;              // why the counts could not be read
    bool is_of_unknown_version; // That is the problem, so the file may well be sound.
    GBytes *image; // the plain file that `counts` point into; NULL for an entry with an object
    int64_t time;
    Counts counts;
    bool has_layout; // If not, `counts` has no functions, and any notes fit it.

    bool is_thorough; // Set it to look for notes in every place, whatever that costs.
    Fit fit;          // of the best notes found
    Fit own_fit;      // of those in the profile itself
    char *notes_path; // NULL if they are the profile's own
    GBytes *notes_file;
    Notes notes;
    Flow flow;
    GStrv names; // see reading_module_symbol
    const NotesIndex *index;
    FunctionNames function_names; // see reading_names
} Reading;

// False if it sets `problem`.
bool reading_load(Reading *reading, const Profile *profile, const ProfileEntry *entry);

// As reading_load, but it may leave the counts zero where merging them would take time.
bool reading_load_layout(Reading *reading, const Profile *profile, const ProfileEntry *entry);

// Counts that are put aside, so that their reading can go on to another entry.
typedef struct {
    GBytes *image; // A plain file is kept as it is, which takes less room.
    Counts *counts;
} HeldCounts;

// Takes them out of the reading.
HeldCounts reading_hold(Reading *reading);
void held_counts_clear(HeldCounts *held);

// As reading_load, from what an earlier reading of the entry held. It empties `held`.
void reading_resume(Reading *reading, const Profile *profile, const ProfileEntry *entry,
                    HeldCounts *held);

// Says "NAME: PROBLEM".
void reading_complain(const Reading *reading);

// After loading: looks in the profile, where the object was compiled, and in `index`, which may be
// NULL. Returns reading_notes.
const Notes *reading_find_notes(Reading *reading, const NotesIndex *index);

// The same with only this file, which is what profile_read_notes gave for the entry.
void reading_take_notes(Reading *reading, GBytes *file);

static inline const Notes *reading_notes(const Reading *reading)
{
    return reading->fit >= FIT_OTHER_CODE ? &reading->notes : NULL;
}

// The absolute path of the notes found, if they fit exactly and are a file. The caller frees it.
char *reading_notes_on_disk(const Reading *reading);

// sources_directory, among the files that this process can read.
char *sources_directory_on_disk(const Notes *notes, const char *object);

// Where the compiler ran, or the best guess at it. The reading has notes. The caller frees it.
char *reading_sources_directory(const Reading *reading);

// Solves `reading->flow` for a function, and returns its notes. NULL if there are none that fit.
const NotesFunction *reading_solve(Reading *reading, const Function *function);

// After reading_find_notes: what the notes, the store or --binary call the functions.
const FunctionNames *reading_names(Reading *reading);

// The symbol of a function of a module, by its index.
const char *reading_module_symbol(Reading *reading, uint32_t function);

// {"function", "source", "line", "calls", "ident", "object"}; null where only notes could tell.
// Without notes it may have "file": the object's path, with the name of its source at the end.
json_t *reading_function_json(Reading *reading, const Function *function);
bool function_json_has_name(const json_t *function);

void reading_clear(Reading *reading);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reading, reading_clear)

// One for each worker of parallel_each. Start from {0}.
typedef struct {
    Reading of[WORKERS_MAX];
} Readings;

void readings_clear(Readings *readings);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Readings, readings_clear)
