// Finds what GCC's runtime knows of a module: its list of objects, and where each one dumps. It
// needs no symbols, and trusts no pointer that leads out of the module. Call these with the turn.
#pragma once

#include "fs/run/spool_names.h"
#include "tools/preload/memory.h"

enum { GCC_KIND_TOPN = 3, GCC_KIND_INDIRECT_CALL = 4, GCC_KIND_TIME = 7, GCC_KINDS_MAX = 10 };
enum { ROOT_DUMPED = 1 << 0, ROOT_RUN_COUNTED = 1 << 1 };

#define GCC_FIXED_STAMP UINT32_MAX // as with -frandom-seed

// These three are laid out as in the runtime.
typedef struct {
    uintptr_t first_object;
    uint8_t flags;
    uintptr_t next, previous;
} GccRoot;

typedef struct {
    uint32_t count;
    uintptr_t counters;
} GccRecord;

typedef struct {
    uintptr_t object;
    uint32_t key, line_checksum, cfg_checksum;
    GccRecord records[]; // one for each kind that the object uses
} GccFunction;

typedef struct {
    uintptr_t address, next, path;
    uint32_t version, major, stamp, checksum;
    uint32_t kinds;        // a bit for each
    uint32_t record_count; // of each function
    uint32_t function_count;
    const uintptr_t *functions;
} GccObject;

#pragma GCC visibility push(hidden)

// NULL unless the module has objects, and the runtime of GCC 9 to 16.
const GccRoot *gcc_root(Module *module);
void gcc_set_root_flags(const Module *module, uint8_t flags);

// False if there is no object of a known shape at that address.
bool gcc_read_object(const Module *module, uintptr_t address, GccObject *object);

// Reads GCOV_PREFIX and GCOV_PREFIX_STRIP, for the next. That gives the path that the runtime would
// open, which lasts until the next call, or NULL.
void gcc_begin_paths(char *const *environment);
const char *gcc_path(const Module *module, const GccObject *object, pid_t pid);

// For a runtime that is opening the file of its first object, when all have been handed over: makes
// it dump nothing but two empty objects. Call the second as it opens the other one.
void gcc_cut_dump_short(const GccObject *first);
void gcc_mend_list(void);

#pragma GCC visibility pop

// Unless it is fixed, the stamp stands for the compilation, and so for all its functions.
static inline uint64_t gcc_object_key(const GccObject *object, uint64_t name)
{
    uint64_t key = spool_mix(name, (uint64_t)object->stamp << 32 | object->checksum);
    key = spool_mix(key, (uint64_t)object->version << 32 | object->function_count);
    return spool_mix(key, object->kinds) | 1;
}

// NULL if it is not a function of this object.
static inline const GccFunction *gcc_function(const Module *module, const GccObject *object,
                                              uint32_t index)
{
    const GccFunction *function =
        memory_at(module, object->functions[index],
                  sizeof *function + object->record_count * sizeof(GccRecord));
    return function && function->object == object->address ? function : NULL;
}
