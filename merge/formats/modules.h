// Profiles by module, which are LLVM's. A module is one build of a program or library. Its runtime
// writes it under any name, and maybe several to a file, so its object is named after its layout.
// Compilers read neither: they take an index, which holds the functions of many modules.
//
// A function's key is the hash of its name. With its own hash, that identifies it in any module.
#pragma once

#include "merge/formats/format.h"

#define INDEX_NAME "default.profdata"
#define DUMP_NAME_VARIABLE "LLVM_PROFILE_FILE"

static inline bool layout_is_module(const Layout *layout)
{
    return layout->dialect->format->has_modules;
}

static inline uint64_t module_function_hash(const Function *function)
{
    return (uint64_t)function->line_checksum << 32 | function->cfg_checksum;
}

// Whether runtimes usually write modules under this name or path. That of an object is one.
bool name_is_of_modules(const char *name);
bool name_is_of_index(const char *name);
bool name_is_module_object(const char *name);

// Whether `name` is what a runtime makes of the last component of its `pattern`.
bool name_fits_dump_pattern(const char *name, const char *pattern);

// Whether the bytes start like a file of modules, or like an index.
bool modules_recognise(Span start);

typedef struct {
    char text[sizeof "module-0123456789abcdef.profraw"];
} ModuleName;

ModuleName module_name(const Layout *layout, uint32_t stamp);

typedef struct {
    // Whether this module has been seen before, which spares unpacking its names. May be NULL.
    bool (*is_known)(const Counts *counts, void *context);
    void (*take)(const Counts *counts, void *context); // may be NULL
    void *context;
    bool is_continuous; // The runtime counted in a mapping of the file, and so wrote no values.
} ModuleVisitor;

// Takes each module of a file, or after an error none. An index is one module, and an empty file
// has none. `scratch` is only memory to reuse.
ParseError modules_each(Span file, Counts *scratch, const ModuleVisitor *visitor);

// The name of each function, or NULL if the layout is damaged. The caller frees them.
GStrv module_function_names(const Layout *layout);

// A name without the file that comes before that of a static function. It points into `name`.
const char *module_function_symbol(const char *name);

// Whether the first counter of each function counts its calls.
bool module_counts_calls(const Layout *layout);

// Whether a path through a decision has the bit that its outcomes spell, as with clang 18. Later
// versions number the paths.
bool module_bitmaps_go_by_outcomes(const Layout *layout);

// Its file is then an index too, which nothing may follow.
bool module_came_from_index(const Layout *layout);

// Whether one index can hold both: they were instrumented in the same way.
bool modules_are_of_one_kind(const Layout *a, const Layout *b);

// A module with counts of its own.
typedef struct {
    Layout *layout;
    Tally *tally;
    uint32_t stamp;
    int64_t time; // of its last dump
} Module;

Module *module_new(const Layout *layout, uint32_t stamp, int64_t time);
void module_free(void *module);

// For counts of the same name. That is made of checksums, so they compare the layouts too.
void module_add_counts(Module *module, const Counts *counts, int64_t time);
void module_add(Module *module, const Module *other);

typedef struct {
    const Tally *tally;
    int64_t time;
    // Its program has been built again. Functions that never ran are then left out, since llvm-cov
    // would ignore the new code of one that has changed.
    bool is_replaced;
} IndexPart;

// The index of at least one module, in the oldest version that its compiler reads rightly. It sorts
// the parts, newest first. Where modules or functions cannot be added, the newest stays.
GBytes *modules_write_index(IndexPart *parts, uint32_t count);
