// Where the compiler may have put an object's files, going by the object's name in a profile. This
// is the one rule for finding notes. The caller looks at each place in its own way.
#pragma once

#include "merge/base/base.h"

// Any but the name may be NULL.
typedef struct {
    const char *name;      // the file's path within the profile
    const char *top;       // the profile's directory
    bool top_may_be_tree;  // The compiler may have written the file into the profile itself.
    const char *directory; // the working directory of the program that dumped
    const char *program;
    const char *chosen; // the build directory that the user named
    bool quick;         // Leave out the tails of the name, which cost many lookups.
} PlaceClues;

typedef enum {
    PLACE_NAMED,   // The name spells this path.
    PLACE_IN_TREE, // The profile's directory is the build tree.
    PLACE_GUESSED, // A file here may be another object's, so it must prove that it fits.
} PlaceKind;

// Returns true to end the search.
typedef bool PlaceVisitor(const char *path, PlaceKind kind, void *context);

// Visits absolute paths, the likeliest first. Returns whether the visitor ended the search.
bool places_each(const PlaceClues *clues, PlaceVisitor *visit, void *context);

// The path that the name spells. The caller frees it.
char *place_named(const char *name);
