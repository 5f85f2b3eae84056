// gmon.out, the sampled profile of `-pg` programs.
#pragma once

#include "merge/formats/format.h"

#define GMON_MAGIC "gmon"

extern const Format gmon_format;
