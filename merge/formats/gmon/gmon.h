// gmon.out, the sampled profile of `-pg` programs, as a second format of dumps and tallies.
//
// It becomes one function, identified by the program's text range, with three records: the number
// of calls (by which policies rank labels), the histogram, and the calls by caller and callee.
#pragma once

#include "merge/counts/tally.h"

#define GMON_MAGIC "gmon"

static inline bool is_gmon(Span image)
{
    return image.size >= strlen(GMON_MAGIC) &&
           memcmp(image.data, GMON_MAGIC, strlen(GMON_MAGIC)) == 0;
}

// For dump_parse and image_write.
Fault gmon_parse(Dump *dump, Span image);

// A bin holds 16 bits and a call count 32. Larger counts are spread over repeated records, which
// gprof adds up in wider numbers.
GBytes *gmon_write(const Tally *tally);
