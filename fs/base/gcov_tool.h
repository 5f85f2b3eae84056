// Tells gcov-tool from an instrumented program. It opens files just as a runtime does, but means to
// read or replace them. Its name proves nothing either way.
#pragma once

#include "fs/base/system.h"

// Whether the arguments are those of gcov-tool. That is quick, and rules out nearly all others.
bool gcov_tool_has_arguments(pid_t pid);

// Whether the executable is gcov-tool's. It is slow, and can block. Only if it cannot be read does
// the name, `command`, decide.
bool gcov_tool_is_program(pid_t pid, const char *command);
