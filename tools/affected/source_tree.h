// What the C and C++ files below a directory include and define. Notes tell neither, and know
// nothing of the files that were compiled without counters.
#pragma once

#include "tools/affected/tokens.h"

#define SOURCE_SIZE_MAX (64 * MIB)

typedef enum { NOT_C, C_SOURCE, CXX_SOURCE, C_HEADER } SourceKind;

// By the ending of its name.
SourceKind source_kind(const char *path);

typedef struct SourceTree SourceTree;

// Leaves out hidden directories, and follows no symlink to a directory.
SourceTree *source_tree_scan(const char *root);
void source_tree_free(SourceTree *tree);

// The paths of the files that include one of this name, or include such a file, and so on. The
// caller frees the array.
GPtrArray *source_tree_includers(const SourceTree *tree, const char *path);

// Sets the traits of each word in the file of this name. A macro has those of all the definitions
// that the file may see.
void source_tree_mark_traits(const SourceTree *tree, const char *path, GArray *tokens);
