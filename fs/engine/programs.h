// Reads what only the program of a dump can tell of a new build, while that program still exists.
#pragma once

#include "fs/engine/engine.h"

// What was read last. A program has many objects, and they all come at once.
typedef struct ReadPrograms ReadPrograms;

ReadPrograms *read_programs_new(void);
void read_programs_free(ReadPrograms *programs);

// Frees the memory of what was read.
void read_programs_forget(ReadPrograms *programs);

// For Build.symbols: the names of these functions in the writer's program or libraries, or NULL.
// Waits.
GBytes *programs_name_functions(Engine *engine, const Writer *writer, const Layout *layout);

// The stamp of the writer's program, for samples, whose file does not say which build it is of.
// `path` is that of their object. Unless that has the build already, `symbols` gets its address
// map, if there is one. It needs Writer.linked, and waits.
uint32_t programs_stamp_samples(Engine *engine, const Writer *writer, const char *path,
                                const Layout *layout, GBytes **symbols);
