// One source tree may be checked out and built under many paths. This learns which directories
// stand for each other, and picks one name for each file.
#pragma once

#include "merge/base/path_map.h"
#include "merge/formats/notes.h"

// Two absolute paths under which the same files were seen.
typedef struct {
    char *from, *to;
} TreeMove;

void tree_move_free(void *data);

// The TreeMoves between two compilations of the same code: that of the sources, and that of the
// compiler's directory. There are none if both read the very same files.
GPtrArray *tree_moves_between(const Notes *from, const Notes *to);

typedef struct Checkouts Checkouts;

typedef bool DirectoryProbe(const char *directory, const void *context);

// Of a directory's names, it takes one that `exists`, and the nearest to `home` if several do.
Checkouts *checkouts_new(const char *home, DirectoryProbe *exists, const void *context);
void checkouts_free(Checkouts *checkouts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Checkouts, checkouts_free)

void checkouts_add(Checkouts *checkouts, const char *one, const char *other);

// The notes with the names that `map` gives, or else with the best ones. NULL if all stay. It sets
// `mapped` if a rule applies. Add no directories afterwards.
GBytes *checkouts_rename(Checkouts *checkouts, const PathMap *map, GBytes *notes, bool *mapped);
