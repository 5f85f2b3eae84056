// A .gcno file as found on disk, with the state of the sources that it names. Whatever here
// reads the disk is called without the engine's lock.
#pragma once

#include "fs/base/outside.h"
#include "fs/engine/engine.h"
#include "merge/coverage/code.h"
#include "merge/formats/notes.h"

// Start from {0}.
typedef struct {
    char *path; // resolved
    User reader;
    struct stat status;
    GBytes *bytes;
    Notes notes;
    uint64_t signature; // see notes_signature

    // Each is NULL until a function here has worked it out.
    char *directory; // of the compilation
    Code *code;
    GBytes *packed; // `bytes` as a zlib stream
} NotesFile;

// Changes with the notes, and with the object file beside them. It is 0 if the notes are gone.
uint64_t notes_signature(const Home *home, User reader, const char *resolved);

// False if it is missing, unreadable for that user, or not notes. Clear `file` either way.
bool notes_file_read(NotesFile *file, const Home *home, User reader, const char *path);
void notes_file_clear(NotesFile *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(NotesFile, notes_file_clear)

// Whether they were written by the compilation that dumps this layout and stamp.
bool notes_file_fits(const NotesFile *file, const Layout *layout, uint32_t stamp);

// The top of the build tree. A recursive make compiles in many directories, and in some of them
// nothing may ever run. The caller frees it.
char *notes_file_build_directory(NotesFile *file, const Home *home);

// Sets `code`, from the object file and the sources. If the file is large and `will_be_stored`,
// it sets `packed` too.
NotesId notes_file_study(NotesFile *file, const Engine *engine, bool will_be_stored);
