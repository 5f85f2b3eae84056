// The markers by which a source asks to be left out of reports, as lcov and gcovr know them:
// LCOV_EXCL_, GCOVR_EXCL_ or GCOV_EXCL_, then BR_ or EXCEPTION_BR_ if only branches are meant, and
// then LINE, START or STOP. The line of a STOP is no longer excluded. FUNCTION stands on the first
// line of a function.
#pragma once

#include "merge/coverage/covered_file.h"

// Drops the branches on lines that have nothing but closing braces. They are the compiler's own,
// for leaving a scope in one way or another.
void exclusions_drop_cleanup(CoveredFile *file, Span text);

// Drops the points that `text` excludes. Returns the line of a START that has no STOP, or 0. Such a
// marker excludes nothing, since a slip must not hide the rest of a file.
uint32_t exclusions_apply(CoveredFile *file, Span text);
