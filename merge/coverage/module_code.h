// Makes the Code of a program or library, from its coverage mapping, machine code and sources.
#pragma once

#include "merge/coverage/code.h"
#include "merge/formats/mapping.h"

#include <libelf.h>

typedef struct {
    GBytes *text;  // a new reference; NULL if it cannot be read
    bool is_newer; // than the binary, so it may not be what was compiled
} FoundSource;

// It is asked only for the project's own sources, and once for each.
typedef FoundSource SourceFinder(const char *path, void *context);

Code *module_code_describe(const Mapping *mapping, Elf *elf, SourceFinder *find, void *context);

// Whether it is of the binary that dumps this layout, or of one that cannot be told from it.
bool module_code_fits(const Code *code, const Layout *layout);
