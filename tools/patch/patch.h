// Reads unified diffs, as `git diff`, `git format-patch`, `diff -u` and `diff -ru` write them.
#pragma once

#include "merge/base/base.h"

#define PATCH_SIZE_MAX (256 * MIB)
#define PATCH_LINE_MAX 100000000 // the highest line number in a file

// Lines of a file, which count from 1. If there are none, `first` is the line after the gap.
typedef struct {
    uint32_t first, count;
} PatchLines;

// One stretch of lines that makes way for another, with no context. Either may be empty.
typedef struct {
    PatchLines removed; // of the old text
    PatchLines added;   // of the new text
} PatchEdit;

typedef struct {
    PatchLines before, after;
    Span body; // its lines as the patch has them, context included
} PatchHunk;

// Paths are without the prefixes that tell the sides apart, such as a/ and b/ or old/ and new/. Git
// gives them from the top of the repository, but diff from anywhere, so match them as endings. They
// differ for a rename, a copy, and `diff -u x.c.orig x.c`.
typedef struct {
    char *old_path; // NULL for a new file
    char *new_path; // NULL for a deleted file
    bool renamed, copied, mode_changed;
    bool opaque;   // The patch does not show the lines: a binary file, or diff's "Only in".
    GArray *edits; // PatchEdit, in order
    GArray *hunks; // PatchHunk, in order
} PatchFile;

typedef struct {
    GPtrArray *files; // PatchFile. No two have the same new path.
    GBytes *text;
} Patch;

void patch_free(Patch *patch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Patch, patch_free)

// Blank text is a patch of no files. If it is malformed, says so with `name` and the line's number,
// and returns -EINVAL.
int patch_parse(const char *name, GBytes *text, Patch **patch);

// Reads and parses a file or pipe, or standard input for "-". Says why it fails.
int patch_read(const char *path, Patch **patch);

// The path to call a file by: the new one, if there is one.
const char *patch_file_name(const PatchFile *file);

// Whether the patch adds or rewrites this line of the new text.
bool patch_adds_line(const PatchFile *file, uint32_t line);

// The new text from the old, or with `backwards` the old from the new. NULL if `text` does not have
// the patch's lines at their numbers. CRLF matches LF, and new lines end as the text's first does.
GBytes *patch_apply(const PatchFile *file, Span text, bool backwards);
