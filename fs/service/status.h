// The facts behind `gcdafs status`.
#pragma once

#include "fs/base/json.h"
#include "fs/engine/engine.h"

void status_describe(Engine *engine, json_t *status);
