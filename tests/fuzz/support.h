// What a fuzz target defines, and what it may use.
#pragma once

#include "fs/base/home.h"
#include "fs/run/spool_record.h"
#include "merge/base/wire.h"
#include "merge/model/object.h"

// Runs once: offers valid inputs to start from, and prepares what every input needs.
void fuzz_start(void);

// Must survive any input. A broken promise is a g_assert.
void fuzz_one(Span input);

void fuzz_seed(Span input);

// Visits the files below tests/samples that match a glob.
void fuzz_each_sample(const char *pattern, void (*visit)(Span content));

// A locked, empty directory with a store, below TMPDIR.
const Home *fuzz_home(void);

// A Code for the functions of a layout. Each `edit` changes another of them.
Code *fuzz_code(const Layout *layout, uint32_t edit);

// Derives an object's files under each policy, as a view would.
void fuzz_render(const Object *object, const Labels *labels);

// Stores a dump as the spool does, with a gap for its terminator. Returns the sizes for its record.
SpoolRecord fuzz_store_with_gap(Span dump, GByteArray *stored);
void fuzz_pad(GByteArray *records);

// Puts the image of a whole record together, as the engine would.
void fuzz_fill_gaps(const Handover *handover);
