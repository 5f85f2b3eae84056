// Hashes the code and data of a linked program or library. It has lost the references that
// machine_hash.h goes by, so whatever looks like an address is left out.
#pragma once

#include "merge/coverage/source_text.h"

#include <libelf.h>

typedef struct LinkedCode LinkedCode;

// `elf` must outlive the result.
LinkedCode *linked_code_open(Elf *elf);
void linked_code_free(LinkedCode *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LinkedCode, linked_code_free)

// Of all that is loaded, with its addresses.
uint64_t linked_code_hash_whole(const LinkedCode *code);

// Of the functions with this symbol, which has these lines of `text`; that may be NULL. It is 0 for
// a stripped file, for one with fixed addresses, and for any processor but x86-64.
uint32_t linked_code_hash_function(const LinkedCode *code, const char *symbol,
                                   const SourceText *text, uint32_t first, uint32_t last);

// Visits each variable that has a symbol and does not start as zeros. `skips` may be NULL.
typedef void VariableVisitor(uint64_t name, uint32_t content, void *context);
void linked_code_each_variable(const LinkedCode *code, bool (*skips)(const char *symbol),
                               VariableVisitor *visit, void *context);
