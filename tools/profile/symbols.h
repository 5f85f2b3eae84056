// Function names as people read and type them.
#pragma once

#include "merge/base/base.h"

// The name of a function of C++, Rust, Fortran or Ada, as in util::push(int), heat::step and
// stacks.push. Any other stays as it is. `source` is the file that defines it. The caller frees it.
char *symbol_demangle(const char *symbol, const char *source);

// What the instances of a template, and the variants of a constructor or destructor, have in
// common: the name without template arguments and parameters. The caller frees it.
char *symbol_shared_name(const char *symbol);

// A glob for functions. It matches a symbol, or a C++ name from any `::` on, with or without
// template arguments and parameters. Spaces and `const` in parameters make no difference. A
// name of Fortran or Ada matches with or without its module or package, in any case.
typedef struct {
    char *typed, *glob;
} SymbolPattern;

SymbolPattern symbol_pattern(const char *typed);
void symbol_pattern_clear(SymbolPattern *pattern);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SymbolPattern, symbol_pattern_clear)

bool symbol_matches(const SymbolPattern *pattern, const char *symbol, const char *source);
