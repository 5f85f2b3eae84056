// Hashes the code and data of an object file, piece by piece, so that each hash depends on what the
// piece does and not on where it lies. References count by the name of their target, or by its
// content if it has no name.
#pragma once

#include "merge/coverage/machine_code.h"

// What differs between two compilations of the same code.
typedef struct {
    // Gives 0, or what stands for a number in the code if that is the number of a source line.
    uint64_t (*line)(uint32_t number, void *context);
    // Gives how many bytes at the start of a text are the path of the checkout.
    size_t (*path)(const char *text, void *context);
    void *context;
} Disguises;

// `line` may be NULL.
uint64_t machine_code_hash(const MachineCode *code, const Piece *piece, const Disguises *disguises);

// The data that counts for no piece, such as a table that is indexed from before its start.
uint64_t machine_code_hash_rest(const MachineCode *code);

// The names that the sections whose names start like this refer to, but for those of `is_ignored`.
uint64_t machine_code_hash_targets(const MachineCode *code, const char *section_prefix,
                                   bool (*is_ignored)(const char *name));
