// What the store remembers of each file in the plain directory. Each record is a fact; this keeps
// them decoded, since every pass over the directory needs them all. It needs the engine's lock.
#pragma once

#include "fs/engine/engine.h"

// The values are stored.
typedef enum {
    WRITTEN_NOTHING,
    WRITTEN_COUNTS,
    WRITTEN_NOTES,
    WRITTEN_FILE, // or symlink
    WRITTEN_DIRECTORY,
    WRITTEN_UNREADABLE, // someone's .gcda file that we rejected, and leave alone
    WRITTEN_UNKNOWN,    // the same, for one of an unknown version, or someone's own index
    WRITTEN_INDEX,
    WRITTEN_FOLDED, // a file of modules that has been taken in, and is about to be removed
} WrittenKind;

typedef struct {
    WrittenKind kind;
    uint64_t signature; // of the file on disk; 0 if only its content can tell
    uint64_t version;   // of the content: a fingerprint, or for an ordinary file Node.changed

    // For counts: the last valid bytes, compressed. They last until the record changes.
    bool has_base; // 0.1.0 kept none
    size_t base_size;
    Span base;
    size_t size_without_zeros; // 0 if they were not removed first
} Written;

// An engine has only one of these at a time. Making and freeing it needs no lock.
typedef struct WrittenFiles WrittenFiles;
WrittenFiles *written_files_new(Engine *engine);
void written_files_free(WrittenFiles *files);

// The second is for a store that has no engine.
Written written_get(WrittenFiles *files, const char *path);
Written written_in_facts(GHashTable *facts, const char *path);

void written_set(WrittenFiles *files, const char *path, Written written);
void written_set_counts(WrittenFiles *files, const char *path, Span image, uint64_t version,
                        uint64_t signature);

// The last valid bytes of a record that has them. NULL if they are damaged.
GBytes *written_content(Written written);

// Whether any file has a record that is not one that runtimes update in place.
bool written_has_other_files(WrittenFiles *files);

// The paths that have a record and pass the filter, if there is one, in no order. The caller frees
// the array.
typedef bool WrittenFilter(const char *path, WrittenKind kind, const void *context);
GPtrArray *written_paths(WrittenFiles *files, WrittenFilter *wanted, const void *context);

// A pass meets the paths that it names, and those whose record is set meanwhile. The last gives the
// others, as written_paths does.
void written_begin_pass(WrittenFiles *files);
void written_meet(WrittenFiles *files, const char *path);
GPtrArray *written_paths_not_met(WrittenFiles *files);

// 0 for a file that is so young at the time `before` that it could change and keep its times.
uint64_t written_trusted_signature(const struct stat *status, int64_t before);

// What Written.signature holds.
uint64_t written_signature(WrittenKind kind, const struct stat *status);

// Whether the file is sure to hold what the record says, without being read.
bool written_is_as_left(Written written, const struct stat *status);
