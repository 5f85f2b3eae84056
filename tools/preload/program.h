// Tells, before an exec, whether the library will be part of the new program.
#pragma once

#include <stddef.h>

typedef enum {
    PROGRAM_WATCHED,
    PROGRAM_STATIC,      // it ignores the library, but can pass it on to its children
    PROGRAM_CANNOT_LOAD, // setuid, for another processor, or the library is out of its reach
    PROGRAM_MISSING,     // the exec will fail
} ProgramKind;

#pragma GCC visibility push(hidden)

// `path` is relative to the directory `at`, or empty for `at` itself. A script counts as its
// interpreter.
ProgramKind program_kind(int at, const char *path);

// The bytes that program_search needs.
size_t program_search_room(const char *name);

// The file that execvp would start for `name`, in `room`, or NULL if there is none.
const char *program_search(const char *name, char *room);

#pragma GCC visibility pop
