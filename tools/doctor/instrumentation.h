// What a linked program or shared library shows of its profiling, stripped or not.
#pragma once

#include "merge/base/base.h"

typedef struct {
    GPtrArray *compilers; // of the instrumented objects, such as "GCC 12.2"; each once
    GPtrArray *dumps;     // the .gcda paths that were compiled in
    bool by_gcc;
    bool has_other_instrumentation; // clang's other instrumentation
    bool has_unknown_version;
    bool is_sampled; // It was linked with -pg.
    bool is_static, is_setuid, is_big_endian;
    bool is_foreign; // for another processor or word size than gcdafs itself
} Instrumentation;

// Says what is wrong if the file is not a linked ELF file. Clear `found` whatever the result.
int instrumentation_read(Instrumentation *found, const char *path);
void instrumentation_clear(Instrumentation *found);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Instrumentation, instrumentation_clear)
