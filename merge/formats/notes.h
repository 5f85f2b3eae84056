// Reads .gcno files: which functions an object has, and from which sources.
#pragma once

#include "merge/formats/parse_error.h"
#include "merge/model/object.h"

typedef struct {
    uint32_t ident, line_checksum, cfg_checksum;
    const char *name, *source;
    uint32_t line, last_line; // the second is 0 in clang's notes
    bool artificial;          // made by the compiler; gcov leaves it out
    Span body;                // its records of blocks, arcs and lines
} NotesFunction;

// All strings and spans point into the file, which must outlive this.
typedef struct {
    DialectId dialect;
    bool swapped;
    uint32_t version, stamp;
    const char *compile_directory; // NULL in clang's notes
    GArray *functions;             // of NotesFunction
    GPtrArray *sources;            // every file that holds code of the object, as it was spelled
    GHashTable *by_ident;
    Span records; // all that follows the header
} Notes;

// Clear `notes` afterwards, fault or not.
Fault notes_parse(Notes *notes, Span file);
void notes_clear(Notes *notes);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Notes, notes_clear)

// The notes of this function, checksums included, or NULL.
const NotesFunction *notes_find(const Notes *notes, const Function *function);

// Whether every function of the layout is in the notes.
bool notes_describe(const Notes *notes, const Layout *layout);

// The fields that the content of the file settles. The others are zero.
NotesId notes_identify(const Notes *notes, Span file);
