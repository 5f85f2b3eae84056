// Messages for people. Functions in fs/ return 0 or -errno, and the one that knows the cause says
// it.
#pragma once

#include "merge/base/base.h"

#include <limits.h>

// One line on stderr, after "gcdafs: ", with control characters escaped.
void say(const char *format, ...) G_GNUC_PRINTF(1, 2);

// Says it, and is -code.
#define fail(code, ...) (say(__VA_ARGS__), -(code))

// Says it with errno's text appended, and returns -errno, which is never 0.
int fail_errno(const char *format, ...) G_GNUC_PRINTF(1, 2);

// This thread's messages go to `lines`, unescaped, until it is called with NULL. Returns where they
// went before.
GPtrArray *log_capture(GPtrArray *lines);

// From now on stderr is this file, and each line starts with the time. At 1 MiB the file becomes
// NAME.old and a new one begins. `name` must last. A later call takes the place of this one.
void log_to_file(int directory, const char *name);

// Any bytes as valid UTF-8 with no control character: the others become \xNN. The caller frees it.
char *printable(const char *text);

typedef struct {
    char text[2 * PATH_MAX];
} ShellWord;

// A path for a command that a message suggests. Such a command is in quotes itself, so this uses
// backslashes.
ShellWord shell_word(const char *path);

// What a shell takes as it is.
#define SHELL_PLAIN_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "%+,-./:=@_"

// "s" unless there is one.
static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

typedef struct {
    char text[32];
} ShortText;

ShortText time_text(int64_t time); // "2031-05-17 09:30:12", local
ShortText age_text(int64_t time);  // "3 minutes ago"
