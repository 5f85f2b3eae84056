// The words, strings and records that .gcno files are made of.
#pragma once

#include "merge/base/wire.h"
#include "merge/formats/gcov/dialects.h"
#include "merge/formats/notes.h"

#define TAG_BLOCKS 0x01410000U
#define TAG_ARCS 0x01430000U
#define TAG_LINES 0x01450000U

// As with Wire, a bad read sets `in.failed` and gives zero or nothing.
typedef struct {
    const Notes *notes;
    Wire in;
} NotesReader;

static inline NotesReader notes_reader(const Notes *notes, Span span)
{
    return (NotesReader){notes, wire_open(span)};
}

uint32_t notes_read_word(NotesReader *reader);
const char *notes_read_text(NotesReader *reader); // NULL for the empty string

// The next record, or false at the end.
bool notes_read_record(NotesReader *reader, uint32_t *tag, NotesReader *payload);

// In a TAG_LINES record, after its block number: the next line, or false at the end. `source`
// changes where the record names a file.
bool notes_read_line(NotesReader *reader, const char **source, uint32_t *line);
