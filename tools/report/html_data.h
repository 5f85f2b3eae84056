// What the pages are drawn from, in the encoding of wire.h. html/data.js reads it. Text travels as
// bytes, so that nothing in it can be taken for markup or code.
#pragma once

#include "tools/report/coverage.h"

// Each source adds one span to each of these. The pages load them separately, as they need them.
typedef struct {
    GByteArray *texts;  // its text and its points
    GByteArray *counts; // each label's counts
    GByteArray *sets;   // only which points each label ran, which is all that the tree needs
} SourceData;

// Whether there is more to tell apart than the whole.
bool html_has_labels(const Coverage *coverage);

void html_put_source(const SourceData *data, const Coverage *coverage, const Source *source);

// The warnings, the labels, and the name and figures of each source.
void html_put_overview(GByteArray *out, const Coverage *coverage);
