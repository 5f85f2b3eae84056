// A .gcno file as found on disk, with the state of the sources that it names. Whatever here
// reads the disk is called without the engine's lock.
#pragma once

#include "fs/base/outside.h"
#include "fs/engine/engine.h"
#include "merge/formats/notes.h"

// Start from {0}.
typedef struct {
    char *path; // resolved
    User reader;
    struct stat status;
    GBytes *bytes;
    Notes notes;
} NotesFile;

// False if it is missing, unreadable for that user, or not notes. Clear `file` either way.
bool notes_file_read(NotesFile *file, const Home *home, User reader, const char *path);
void notes_file_clear(NotesFile *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(NotesFile, notes_file_clear)

// Whether they were written by the compilation that dumps this layout and stamp.
bool notes_file_fits(const NotesFile *file, const Layout *layout, uint32_t stamp);

// The sources_directory, or else that of the file itself. The caller frees it.
char *notes_file_compile_directory(const NotesFile *file, const Home *home);

// The top of the build tree. A recursive make compiles in many directories, and in some of them
// nothing may ever run. The caller frees it.
char *notes_file_build_directory(const NotesFile *file, const Home *home);

// Reads and hashes the sources, unless the file has no path.
NotesId notes_file_identify(const NotesFile *file, const Engine *engine);
