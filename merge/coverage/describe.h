// Makes the Code of a compilation from its notes, its object file and its sources.
#pragma once

#include "merge/coverage/code.h"

#define OBJECT_FILE_SIZE_MAX (1024 * MIB)

typedef struct {
    const Notes *notes;
    Span object_file;      // empty if there is none
    const char *directory; // where the compiler ran
    // Gives a new reference to one of Notes.sources as it was compiled, or NULL. It is asked only
    // for the project's own sources, and at most once for each.
    GBytes *(*read_source)(const char *source, void *context);
    const uint64_t *source_hashes; // for Code.sources, or NULL
    void *context;
    Span program;  // what a compilation without an object file has linked; may be empty
    bool is_older; // The object file or program was written before the notes.
} CompilerOutput;

Code *code_describe(const CompilerOutput *output);

// x.o for x.gcno. The caller frees it.
char *name_of_object_file(const char *notes);

// A command that both compiles and links leaves no object file. GCC then names the notes after the
// program: p.gcno, or p-x.gcno for x.c. Gives the paths that the program may have.
GPtrArray *names_of_program(const char *notes);
