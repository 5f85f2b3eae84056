// Keeps the plain directory in step with the live view.
//
// For each .gcda file the store remembers the bytes that were last written or found there. One rule
// covers whatever someone else has done to it since: if it has grown out of those bytes, the growth
// is added under the default label; otherwise it replaces them; and if it is gone, that is a reset.
// Tallies that have come since the last writing are unwritten. They stay, whatever became of the
// file.
#pragma once

#include "fs/engine/engine.h"

typedef struct Mirror Mirror;

// These three need no lock, and all others need the engine's unless they say otherwise.
Mirror *mirror_new(Engine *engine);
void mirror_free(Mirror *mirror);
Engine *mirror_engine(const Mirror *mirror);

// From now on every dump has its file made at once. So a file that is gone took all counts with it,
// and the user is not told of that reset.
void mirror_expect_names_at_once(Mirror *mirror);

// From now on, taking in changes no file: the files of modules stay where they are.
void mirror_only_look(Mirror *mirror);

// Marks the directory as being written, until the next sync has ended. Unless it is so marked
// already, this saves all changes so far. Waits.
int mirror_begin_writing(Mirror *mirror);

// Whether another thread is reading or writing the directory.
bool mirror_is_busy(const Mirror *mirror);

typedef enum {
    MIRROR_COUNTS, // DIR may be a build tree: of the files that are not ours, only .gcda files
                   // count
    MIRROR_ALL,    // DIR is about to be, or just was, under the mount
} MirrorScope;

// Fails if a mount would hide a file that is neither a profile file nor written by us. The home's
// store need not be open.
int mirror_check_mountable(const Home *home);

// Both wait. The second takes in too, and goes on after a file that it cannot write.
int mirror_take_in(Mirror *mirror, MirrorScope scope);
int mirror_sync(Mirror *mirror, MirrorScope scope);

// The same for one .gcda file. The first gives -ENOENT if it is gone. The second never removes it,
// as a program is about to use it.
int mirror_look_at_file(Mirror *mirror, const char *path);
int mirror_write_file(Mirror *mirror, const char *path);

// Only searches for notes, and writes the copies of those that lie outside DIR. Waits.
int mirror_write_notes(Mirror *mirror);

// The preload library has made this file, and left it empty.
void mirror_note_empty_file(Mirror *mirror, const char *path);

// The .gcda files that are known to be there, in no order. The caller frees the array.
GPtrArray *mirror_counts_paths(Mirror *mirror);

// Whether a store with these facts has taken in all that the .gcda file held when last seen.
bool mirror_knows_counts(GHashTable *facts, const char *path);

// What a file that must stay holds for an object, even one whose counts the view hides. NULL if it
// has none.
GBytes *mirror_render_for_reader(Engine *engine, const Node *node);

// Takes the lock that the runtimes take. Gives -EBUSY rather than wait for a stopped program.
// Call it without the engine's lock.
int mirror_lock(int fd, short type);

// Whether the view has changed since the directory was last written.
bool mirror_is_behind(const Engine *engine);

// Syncs the counts if the view has changed since they were written. Waits.
int mirror_catch_up(Mirror *mirror);
