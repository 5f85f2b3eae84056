// cmocka, and the sample files.
#pragma once

#include "merge/base/wire.h"
#include "merge/formats/gcov/dialects.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

// The content of a file below tests/samples.
G_GNUC_PRINTF(1, 2) GBytes *sample_read(const char *format, ...);

// The cases below tests/samples that hold a file of this name, such as "gcc12/coverage".
GPtrArray *sample_cases(const char *file);

// Parses an image that must be valid, and must outlive the result.
Counts parsed(GBytes *image);

// Adds images of one layout, in the order given, and writes the sum.
GBytes *merge_images(GBytes *const images[], size_t count);

// From GCDAFS_SEED, or else a fixed seed.
GRand *seeded_random(void);

#define assert_bytes_equal(a, b) assert_true(g_bytes_equal(a, b))
