// Shared by the files that make up the mirror.
#pragma once

#include "fs/mirror/mirror.h"

#define TEMPORARY_NAME ".gcdafs-writing"
#define FACT_WRITING "writing"     // since when files are being written; durable
#define FACT_WRITTEN_AT "mirrored" // the last change that the directory has

// The values are stored.
typedef enum {
    WRITTEN_NOTHING,
    WRITTEN_COUNTS,
    WRITTEN_NOTES,
    WRITTEN_FILE, // or symlink
    WRITTEN_DIRECTORY,
    WRITTEN_UNREADABLE, // someone's .gcda file that we rejected, and leave alone
} WrittenKind;

typedef struct {
    WrittenKind kind;
    uint64_t signature; // of the file on disk
    uint64_t version;   // of the content: a fingerprint, or for an ordinary file Node.changed
} Written;

Written written_get(GHashTable *facts, const char *path);
void written_set(Engine *engine, const char *path, Written written);

// What Written.signature holds.
uint64_t written_signature(WrittenKind kind, const struct stat *status);

// Those with a record, sorted, so each directory comes before its entries. The caller frees it.
GPtrArray *written_paths(const Engine *engine);

// Opens a .gcda file and takes the lock that the runtimes take. Returns the descriptor or -errno.
int mirror_open_locked(int parent, const char *name, int flags);

// Takes in a locked .gcda file, if it is not as we left it. Counts it in `replaced` if it took the
// place of counts.
int mirror_take_counts(Engine *engine, const char *path, int fd, uint64_t *replaced);
void mirror_report_replaced(const Engine *engine, uint64_t replaced);

// Marks the fresh tallies of an object as written out.
void mirror_settle(Engine *engine, const Node *node);

// What is written out for an object. Each may be NULL.
GBytes *mirror_render(Engine *engine, const Node *node);
const NotesId *mirror_notes(const Engine *engine, const Node *node);

// The caller has set Engine.mirroring.
int mirror_repair(Engine *engine);
int mirror_read_directory(Engine *engine, MirrorScope scope);
int mirror_write_directory(Engine *engine, MirrorScope scope);
