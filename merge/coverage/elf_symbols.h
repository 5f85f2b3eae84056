// Walks the symbol table of a program or library.
#pragma once

#include "merge/base/base.h"

#include <gelf.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

// NULL unless the file is a program or shared library. It is read as needed, and never mapped,
// since a linker may cut it short meanwhile.
Elf *elf_open_linked(int fd);

typedef struct {
    Elf_Data *entries;
    Span names;
    int next;
    // The symbol that elf_symbols_next has reached.
    GElf_Sym entry;
    const char *name;
    const char *file; // the name of the source that it is local to, without directories, or ""
} ElfSymbols;

// A stripped file has none.
ElfSymbols elf_symbols_start(Elf *elf);
bool elf_symbols_next(ElfSymbols *symbols);

// The length of a name without the number that link-time optimisation gives to namesakes.
size_t elf_symbol_unnumbered(const char *name);

// As the file has it. `section` may be NULL.
Span elf_section_content(Elf_Scn *section);

// The bytes from a symbol to the end of its section, as the file has them.
Span elf_symbol_content(Elf *elf, const GElf_Sym *entry);

// Any thread may call it, and must before it opens a file with libelf.
void libelf_prepare(void);
