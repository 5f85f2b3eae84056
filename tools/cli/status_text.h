// The engine's status, in words.
#pragma once

#include "fs/base/json.h"

// "12 runs in 340 objects, the last 3 minutes ago", or "no counts yet". The caller frees it.
char *status_counts_text(const json_t *status);

// The settings of a status or of a `set` request, one to a row.
void print_settings(const json_t *settings);
