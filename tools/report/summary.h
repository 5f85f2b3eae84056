// A report as a table for the terminal.
#pragma once

#include "tools/report/coverage.h"

typedef enum { ROWS_AS_FITS, ROWS_BY_FILE, ROWS_BY_DIRECTORY } SummaryRows;

void summary_print(const Coverage *coverage, SummaryRows rows);

ShortText share_text(Share share); // "87.5%", or "-" if nothing was found
