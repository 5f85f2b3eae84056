// Reads an ELF object file: its named pieces of code and data, and what each refers to.
#pragma once

#include "merge/base/base.h"

// A named function or variable.
typedef struct {
    const char *name;
    bool is_code;
    bool is_weak;
    bool is_in_list; // Its section is the program's own, so code may find it without naming it.
    Span bytes;      // empty for a variable that starts as zeros
    uint64_t size;
    size_t section;
    uint64_t offset; // Pieces with the same section and offset are one piece under several names.
} Piece;

typedef struct MachineCode MachineCode;

// `file` must outlive the result. NULL unless it is an ELF object whose references can be followed.
// That rules out bytecode for LTO, and targets that keep addends in the code, such as 32-bit x86.
MachineCode *machine_code_open(Span file);
void machine_code_free(MachineCode *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MachineCode, machine_code_free)

// Of Piece, sorted by section and offset.
const GArray *machine_code_pieces(const MachineCode *code);

// The length of a name without the number that compilers append to tell local symbols apart.
size_t symbol_length_unnumbered(const char *name);
