// The names of an object's functions, for counts that have no notes. They come from the symbols of
// a program that links the object. A function is found by its key and both checksums, and one of
// those covers its name, so no program can give a wrong one.
#pragma once

#include "merge/coverage/elf_symbols.h"
#include "merge/formats/notes.h"

// All the counted functions of one program or library. It does not need the file afterwards.
typedef struct ProgramNames ProgramNames;

ProgramNames *program_names_read(Elf *elf);
void program_names_free(ProgramNames *program);
bool program_names_is_empty(const ProgramNames *program);

// The strings belong to whatever they were taken from.
typedef struct {
    const Layout *layout;
    const char **symbols; // for each function, or NULL
    const char *file;     // the name of the source that was compiled, without directories, or NULL
    uint32_t missing;
} FunctionNames;

FunctionNames function_names_new(const Layout *layout);
void function_names_clear(FunctionNames *names);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FunctionNames, function_names_clear)

// These fill in those that are missing. The last takes what function_names_encode gave for a
// matching layout, and ignores anything else.
void function_names_take(FunctionNames *names, const ProgramNames *program);
void function_names_take_notes(FunctionNames *names, const Notes *notes);
void function_names_decode(FunctionNames *names, Span encoded);

// NULL if no name is known. It holds no path and no stamp.
GBytes *function_names_encode(const FunctionNames *names);
