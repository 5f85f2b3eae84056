// Where an object that never ran would have dumped, going by the objects that did run.
#pragma once

#include "fs/tree/view.h"

// With more, they are one per process or per test, and the tree has such objects under only one.
enum { PREFIXES_MAX = 8 };

// How the path of an object follows from that of its notes: `stripped` is exchanged for `prefix`.
typedef struct {
    char *prefix; // "" or with a leading slash
    char *stripped;
    bool mangled;
} Naming;

Naming *naming_of(const char *path, const char *notes);
void naming_free(void *data);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Naming, naming_free)

// The path that the object of these notes would dump to. `home` is DIR.
char *naming_path_for(const Naming *naming, const char *home, const char *notes);

// The objects that a directory of the view lacks because of PREFIXES_MAX. `directory` ends in a
// slash. The caller frees the table, which gives for each path a Node with the same notes.
GHashTable *naming_find_lacking(const View *view, const char *home, const char *directory);
