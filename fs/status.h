// The facts behind `gcdafs status`.
#pragma once

#include "fs/engine.h"
#include "fs/json.h"

#define BALANCE_LIMITED \
    "'balanced' cannot raise the short labels all the way: sum_max must fit 32 bits"

void status_describe(Engine *engine, json_t *status);
