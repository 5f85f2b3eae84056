// The names of a module's functions and vtables. A layout keeps them packed as its file had them,
// since only an index and a reader need to know which is whose.
#pragma once

#include "merge/base/keyed.h"
#include "merge/formats/llvm/llvm.h"

enum { DEFLATE_RATIO_MAX = 1032 };

// Both lists of names are chunks: two LEB128 sizes, then text that may be compressed.
typedef struct {
    Span functions;
    Span vtable_hashes; // a word for each
    Span vtables;
} PackedNames;

void layout_set_names(Layout *layout, PackedNames names);
PackedNames layout_names(const Layout *layout); // empty if they are damaged

// Appends a chunk with the names in `text`, which NAME_SEPARATOR parts.
#define NAME_SEPARATOR '\1'
void names_pack(Span text, GByteArray *out);

uint64_t name_hash(Span name);

// Start from {0}.
typedef struct {
    GByteArray *text;
    KeyedList by_hash; // with the offset and length of each
} NameTable;

// Adds names, and gives false if they are damaged or past the limit. Sort before finding any.
bool name_table_add(NameTable *table, Span chunks);
void name_table_sort(NameTable *table);
Span name_table_find(const NameTable *table, uint64_t hash); // empty if it is not there
void name_table_clear(NameTable *table);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(NameTable, name_table_clear)

static inline Span name_table_at(const NameTable *table, uint32_t index)
{
    const Keyed item = table->by_hash.items[index];
    return (Span){table->text->data + item.owner, item.value};
}

// Fills and sorts the table. False unless each function has its name there.
bool name_table_of_functions(NameTable *table, const Layout *layout);
