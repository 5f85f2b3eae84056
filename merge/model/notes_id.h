// What identifies the notes of a compilation, and the sources behind them.
#pragma once

#include "merge/base/digest.h"
#include "merge/formats/notes.h"

// It is all zero where there are no notes.
typedef struct {
    Digest file; // The content is kept apart, under this name.
    uint32_t size, stamp;
    uint64_t shape;   // a hash without stamp and directory: equal for the same code compiled again
    uint64_t sources; // hash of their contents; 0 if unreadable or changed after compiling
    int64_t compiled; // when the notes were written
    int64_t edited;   // when the newest source was
} NotesId;

// For `sources`: the notes came with plain files, which keep no trace of the sources.
#define SOURCES_UNSEEN UINT64_C(1)

// For counts that came without their notes, which may exist elsewhere. It is never stored.
#define NOTES_UNSEEN ((NotesId){.sources = SOURCES_UNSEEN})

static inline bool notes_are_unseen(const NotesId *id)
{
    return !id->size && id->sources == SOURCES_UNSEEN;
}

// Gives the fields that the content of the file decides. The others are zero.
NotesId notes_identify(const Notes *notes, Span file);

bool notes_id_equal(const NotesId *a, const NotesId *b);

// Whether they are those, or a copy of them that names the sources by other paths.
bool notes_id_of_same_compilation(const NotesId *a, const NotesId *b);
