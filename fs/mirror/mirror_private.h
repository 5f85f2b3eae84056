// Shared by the files that make up the mirror.
#pragma once

#include "fs/mirror/mirror.h"

#define TEMPORARY_NAME ".gcdafs-writing"
// Since when files are being written, and then WRITES_INVALIDATE_FIRST, which 0.1.0 left out.
#define FACT_WRITING "writing"
#define WRITES_INVALIDATE_FIRST 1

#define FACT_WRITTEN_AT "mirrored" // the last change that the directory has

// How far a mirror has got with marking the directory as being written.
typedef enum { MARK_NONE, MARK_JOURNALED, MARK_DURABLE } WritingMark;

// The engine's lock guards it.
struct Mirror {
    Engine *engine;
    bool is_busy;
    bool names_made_at_once;
    WritingMark writing_mark;
    Compressor *compressor; // made when first needed
};

// The values are stored.
typedef enum {
    WRITTEN_NOTHING,
    WRITTEN_COUNTS,
    WRITTEN_NOTES,
    WRITTEN_FILE, // or symlink
    WRITTEN_DIRECTORY,
    WRITTEN_UNREADABLE, // someone's .gcda file that we rejected, and leave alone
    WRITTEN_UNKNOWN,    // the same, for one of an unknown version
} WrittenKind;

typedef struct {
    WrittenKind kind;
    uint64_t signature; // of the file on disk; 0 if only its content can tell
    uint64_t version;   // of the content: a fingerprint, or for an ordinary file Node.changed

    // For counts: the last valid bytes, compressed. They last until the record changes.
    bool has_base; // 0.1.0 kept none
    size_t base_size;
    Span base;
} Written;

Written written_get(GHashTable *facts, const char *path);
void written_set(Engine *engine, const char *path, Written written);

void written_set_counts(Mirror *mirror, const char *path, Span image, uint64_t version,
                        uint64_t signature);

// 0 for a file that is so young at the time `before` that it could change and keep its times.
uint64_t written_trusted_signature(const struct stat *status, int64_t before);

// What Written.signature holds.
uint64_t written_signature(WrittenKind kind, const struct stat *status);

// The paths that have a record and pass the filter, if there is one. They are sorted, so each
// directory comes before its entries. The caller frees the array.
typedef bool WrittenFilter(const char *path, WrittenKind kind, const void *context);
GPtrArray *written_paths(const Engine *engine, WrittenFilter *wanted, const void *context);

// Its context is a set of paths.
WrittenFilter written_is_not_among;

// Opens a .gcda file and takes the lock that the runtimes take. Returns the descriptor or -errno.
// Waits if a program holds that lock.
int mirror_open_locked(Engine *engine, int parent, const char *name, int flags);

// What a pass over the directory has done that users must hear of.
typedef struct {
    uint64_t replaced, restamped, removed;
} MirrorNews;

void mirror_report(const Engine *engine, const MirrorNews *news);

// Takes in a locked .gcda file, if it is not as we left it. Waits.
int mirror_take_counts(Mirror *mirror, const char *path, int fd, MirrorNews *news);

// Resets the object, if the file was known to be there.
int mirror_take_missing_counts(Mirror *mirror, const char *path);

// Brings a .gcda file up to date, and marks its tallies as written. Takes `rendered`, which is NULL
// or what was rendered just before. Gives the file's descriptor in `written`, or -1 if nothing was
// left to write.
int mirror_put_counts(Mirror *mirror, const char *path, GBytes *rendered, bool for_reader,
                      MirrorNews *news, int *written);

// Removes a .gcda file whose object shows no counts, unless someone has changed it.
int mirror_remove_counts(Mirror *mirror, const char *path, MirrorNews *news);

// The first waits until a power loss would leave the mark behind.
int mirror_begin_writing(Mirror *mirror);
void mirror_end_writing(Mirror *mirror);

// Marks all tallies of an object as written.
void mirror_mark_written(Engine *engine, const Node *node);

// What is written out for an object. Each may be NULL.
GBytes *mirror_render(Engine *engine, const Node *node);
const NotesId *mirror_notes(const Engine *engine, const Node *node);

// The caller has set Mirror.is_busy.
int mirror_repair(Mirror *mirror);
int mirror_read_directory(Mirror *mirror, MirrorScope scope);
int mirror_write_directory(Mirror *mirror, MirrorScope scope);
int mirror_read_one(Mirror *mirror, const char *path);
int mirror_write_one(Mirror *mirror, const char *path);
int mirror_write_all_notes(Mirror *mirror);
