// The programs that read profiles to optimise with them. Needs only libc's headers.
#pragma once

#include <stdbool.h>
#include <string.h>

// Whether it is worth recording that this command has looked for a profile. A cache that has found
// one may spare the compiler its run, but it also looks under names that no compiler uses.
static inline bool command_uses_profiles(const char *command, bool has_found)
{
    static const char compilers[][sizeof "cc1objplus"] = {"cc1",  "cc1plus", "cc1obj", "cc1objplus",
                                                          "f951", "lto1",    "d21",    "gnat1",
                                                          "go1",  "cc1gm2",  "crab1"};
    for (size_t i = 0; command && i < sizeof compilers / sizeof *compilers; i++)
        if (strcmp(command, compilers[i]) == 0)
            return true;
    return command && has_found && strcmp(command, "ccache") == 0;
}
