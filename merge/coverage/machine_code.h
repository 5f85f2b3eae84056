// Hashes the code and data of an object file, piece by piece, so that each hash depends on what the
// piece does and not on where it lies. References count by the name of their target, or by its
// content if it has no name.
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

// What differs between two compilations of the same code.
typedef struct {
    // Gives 0, or what stands for a number in the code if that is the number of a source line.
    uint64_t (*line)(uint32_t number, void *context);
    // Gives how many bytes at the start of a text are the path of the checkout.
    size_t (*path)(const char *text, void *context);
    void *context;
} Disguises;

typedef struct MachineCode MachineCode;

// `file` must outlive the result. NULL unless it is an ELF object whose references can be followed.
// That rules out bytecode for LTO, and targets that keep addends in the code, such as 32-bit x86.
MachineCode *machine_code_open(Span file);
void machine_code_free(MachineCode *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MachineCode, machine_code_free)

// Of Piece, sorted by section and offset.
const GArray *machine_code_pieces(const MachineCode *code);

// `line` may be NULL.
uint64_t machine_code_hash(const MachineCode *code, const Piece *piece, const Disguises *disguises);

// The data that counts for no piece, such as a table that is indexed from before its start.
uint64_t machine_code_hash_rest(const MachineCode *code);

// The names that the sections whose names start like this refer to, but for those of `is_ignored`.
uint64_t machine_code_hash_targets(const MachineCode *code, const char *section_prefix,
                                   bool (*is_ignored)(const char *name));

// The length of a name without the number that compilers append to tell local symbols apart.
size_t symbol_length_unnumbered(const char *name);
