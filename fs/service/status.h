// The facts behind `gcdafs status`.
#pragma once

#include "fs/base/json.h"
#include "fs/engine/engine.h"

#define BALANCE_LIMITED \
    "'balanced' cannot raise the short labels all the way: sum_max must fit 32 bits"

void status_describe(Engine *engine, json_t *status);
