// What `doctor` says of a binary.
#pragma once

#include "fs/base/json.h"

// Where it would dump is worked out for this process's environment and directory. Says what is
// wrong and gives NULL if the file cannot be examined.
json_t *binary_report(const char *path);

void binary_report_print(const json_t *report);
