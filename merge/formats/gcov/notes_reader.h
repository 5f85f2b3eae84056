// The words, strings and records that .gcno files are made of.
#pragma once

#include "merge/base/wire.h"
#include "merge/formats/gcov/dialects.h"
#include "merge/formats/notes.h"

#define TAG_BLOCKS 0x01410000U
#define TAG_ARCS 0x01430000U
#define TAG_LINES 0x01450000U
#define TAG_CONDITIONS 0x01470000U

// As with Wire, a bad read sets `in.failed` and gives zero or nothing.
typedef struct {
    const Notes *notes;
    Wire in;
} NotesReader;

static inline NotesReader notes_reader(const Notes *notes, Span span)
{
    return (NotesReader){notes, wire_open(span)};
}

static inline uint32_t notes_read_word(NotesReader *reader)
{
    if (G_UNLIKELY(wire_left(&reader->in) < sizeof(uint32_t))) {
        wire_fail(&reader->in);
        return 0;
    }
    const uint32_t word = load_u32(reader->in.at);
    reader->in.at += sizeof word;
    return reader->notes->swapped ? GUINT32_SWAP_LE_BE(word) : word;
}

static inline Span notes_read_sized(NotesReader *reader)
{
    const uint64_t size =
        (uint64_t)notes_read_word(reader) * gcov_dialect(reader->notes->dialect)->length_unit;
    if (size > wire_left(&reader->in))
        wire_fail(&reader->in);
    if (reader->in.failed)
        return (Span){reader->in.at, 0};
    reader->in.at += size;
    return (Span){reader->in.at - size, size};
}

// NULL for the empty string.
static inline const char *notes_read_text(NotesReader *reader)
{
    const Span text = notes_read_sized(reader);
    if (text.size && text.data[text.size - 1] != '\0')
        wire_fail(&reader->in);
    return text.size && !reader->in.failed ? (const char *)text.data : NULL;
}

// The next record, or false at the end.
static inline bool notes_read_record(NotesReader *reader, uint32_t *tag, NotesReader *payload)
{
    *tag = wire_left(&reader->in) ? notes_read_word(reader) : 0;
    if (*tag == 0)
        return false;
    *payload = notes_reader(reader->notes, notes_read_sized(reader));
    return !reader->in.failed;
}

// In a TAG_LINES record, after its block number: the next line, or false at the end. `source`
// changes where the record names a file.
static inline bool notes_read_line(NotesReader *reader, const char **source, uint32_t *line)
{
    while ((*line = notes_read_word(reader)) == 0) {
        const char *named = notes_read_text(reader);
        if (!named)
            return false;
        *source = named;
    }
    return true;
}
