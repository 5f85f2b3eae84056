// A *binary* is a linked program or shared library. This reads what modules need of one.
#pragma once

#include "merge/formats/mapping.h"

#include <libelf.h>

// Start from {0}.
typedef struct {
    Elf *elf;                        // NULL for any other kind of file
    Span sections[MAPPING_SECTIONS]; // They last as long as this does.
    GPtrArray *needed, *directories; // the names of its libraries, and where they may be
} BinaryFile;

// `fd` must stay open while `elf` is used.
void binary_file_read(BinaryFile *file, int fd, const char *path);
void binary_file_clear(BinaryFile *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BinaryFile, binary_file_clear)

static inline bool binary_file_has_mapping(const BinaryFile *file)
{
    return file->sections[MAPPING_FUNCTIONS].size > 0;
}

// Offers places for each of its libraries until one is taken: in its run path, in LD_LIBRARY_PATH
// and beside it.
typedef bool LibraryTaker(const char *path, void *context);
void binary_file_each_library(const BinaryFile *file, LibraryTaker *take, void *context);
