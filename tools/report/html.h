// A report as pages that open from disk: index.html, and the scripts in html/ that draw it from
// data in further scripts, since a browser lets such a page load nothing else.
#pragma once

#include "tools/report/coverage.h"

// Makes the directory if need be, and replaces an earlier report in it. Returns 0, or says why not
// and returns -errno.
int html_write(const Coverage *coverage, const char *path);
