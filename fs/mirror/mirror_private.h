// Shared by the files that make up the mirror.
#pragma once

#include "fs/mirror/mirror.h"
#include "fs/mirror/written.h"

#define TEMPORARY_NAME ".gcdafs-writing"
// Since when files are being written, and then WRITES_INVALIDATE_FIRST, which 0.1.0 left out.
#define FACT_WRITING "writing"
#define WRITES_INVALIDATE_FIRST 1

#define FACT_WRITTEN_AT "mirrored" // the last change that the directory has

// How far a mirror has got with marking the directory as being written.
typedef enum { MARK_NONE, MARK_JOURNALED, MARK_IN_CHECKPOINT } WritingMark;

// The engine's lock guards it.
struct Mirror {
    Engine *engine;
    WrittenFiles *files;
    bool is_busy;
    bool names_made_at_once;
    int64_t run_began; // since when they are
    bool only_looks;
    bool has_folded; // Runs have left the directory, and are in none of its files until it is
                     // written.
    WritingMark writing_mark;
    uint64_t mark_frame; // of that checkpoint
};

// Opens a .gcda file and takes the lock that the runtimes take. Returns the descriptor or -errno.
// Waits if a program holds that lock.
int mirror_open_locked(Engine *engine, const char *path, int flags);

// What a pass over the directory has done that users must hear of.
typedef struct {
    uint64_t replaced, restamped, removed;
} MirrorNews;

void mirror_report(const Engine *engine, const MirrorNews *news);

// Takes in a locked .gcda file, if it is not as we left it. Waits.
int mirror_take_counts(Mirror *mirror, const char *path, int fd, MirrorNews *news);

// Resets the object, if the file was known to be there.
int mirror_take_missing_counts(Mirror *mirror, const char *path);

typedef enum {
    PUT_FOR_READER, // A program is about to use the file, so it must stay.
    PUT_TO_REST,    // It will probably lie untouched until the next command looks at it.
    PUT_AS_MOUNTED, // The same, with the owner and the mode that it has in the view.
} PutPurpose;

// Brings a .gcda file up to date, and marks its tallies as written. Takes `rendered`, which is NULL
// or what was rendered just before.
int mirror_put_counts(Mirror *mirror, const char *path, GBytes *rendered, PutPurpose purpose,
                      MirrorNews *news);

// Whether the last whole write-out has left nothing to do for this object.
bool mirror_is_settled(const Engine *engine, const Node *node);

void mirror_give_to_owner(int fd, const Node *node);

// Removes a .gcda file whose object shows no counts, unless someone has changed it.
int mirror_remove_counts(Mirror *mirror, const char *path, MirrorNews *news);

// Takes in and removes the files of modules among these, as far as they are ours to take. Waits.
int mirror_fold_files(Mirror *mirror, const GPtrArray *paths, MirrorScope scope);

// Records whether a new or changed file with the name of an index is one that we may replace.
void mirror_recognise_index(Mirror *mirror, const char *path);

// The index that was made last: a directory often has the same as the one above it. Start from {0}.
typedef struct {
    GPtrArray *sources;
    GBytes *bytes;
} IndexCache;

void index_cache_clear(IndexCache *cache);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(IndexCache, index_cache_clear)

// Brings an index up to date. If it is `dry`, it gives -EAGAIN rather than write.
int mirror_put_index(Mirror *mirror, const char *path, bool dry, IndexCache *cache);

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
