// One file of a patch, set against the text that the profile's objects were compiled from. That may
// be the text before the patch or after it, and so may the file on disk.
#pragma once

#include "tools/affected/compiled_sources.h"
#include "tools/affected/definitions.h"
#include "tools/patch/patch.h"

// The two texts of a file, one of which some objects were compiled from.
typedef struct {
    GBytes *compiled, *other;
    uint64_t hash, other_hash;
    bool is_built;      // The compiled one is the text after the patch.
    char *directory;    // where the patch's paths start
    char *compiled_in;  // the same in the checkout that was compiled, if that is another
    GPtrArray *sources; // of CompiledSource

    // These are set by patched_file_compare.
    SourceKind kind;
    bool is_included;
    bool is_mapped_rust;
    bool reaches_objects; // The change concerns any run of an object that holds the file.
    GArray *tokens, *other_tokens;
    GArray *changed; // of ChangedDefinition; for NOT_C, of PatchLines
    bool *confirmed; // for each of those, whether some notes agree that it is in a function
} Revision;

typedef struct {
    const PatchFile *file;
    GPtrArray *revisions;
    Reach reach;
    char *witness; // another file that the reason ends with, or NULL
} PatchedFile;

// Finds its revisions. If there are none, it reaches all.
PatchedFile *patched_file_new(const PatchFile *file, const CompiledSources *sources);
void patched_file_free(void *data);

// Finds what differs. `tree` is the one around the revision's directory.
void patched_file_compare(PatchedFile *patched, Revision *revision, const SourceTree *tree);
