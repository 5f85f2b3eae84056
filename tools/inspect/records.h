// Every record of one file, the same way for all compilers.
#pragma once

#include "tools/profile/reading.h"

json_t *records_json(Reading *reading);
void records_print(const json_t *records);
