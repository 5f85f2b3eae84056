// Function names as people read and type them.
#pragma once

#include "merge/base/base.h"

// The caller frees it. A name that is not mangled stays as it is.
char *symbol_demangle(const char *symbol);

// A glob for functions. It matches a symbol, or a C++ name from any `::` on, with or without
// template arguments and parameters. Spaces and `const` in parameters make no difference.
typedef struct {
    char *typed, *glob;
} SymbolPattern;

SymbolPattern symbol_pattern(const char *typed);
void symbol_pattern_clear(SymbolPattern *pattern);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SymbolPattern, symbol_pattern_clear)

bool symbol_matches(const SymbolPattern *pattern, const char *symbol);
