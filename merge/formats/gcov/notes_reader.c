#include "merge/formats/gcov/notes_reader.h"

uint32_t notes_read_word(NotesReader *reader)
{
    uint32_t word;
    wire_get_raw(&reader->in, &word, sizeof word);
    return reader->notes->swapped ? GUINT32_SWAP_LE_BE(word) : word;
}

static Span read_sized(NotesReader *reader)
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

const char *notes_read_text(NotesReader *reader)
{
    const Span text = read_sized(reader);
    if (text.size && text.data[text.size - 1] != '\0')
        wire_fail(&reader->in);
    return text.size && !reader->in.failed ? (const char *)text.data : NULL;
}

bool notes_read_record(NotesReader *reader, uint32_t *tag, NotesReader *payload)
{
    *tag = wire_left(&reader->in) ? notes_read_word(reader) : 0;
    if (*tag == 0)
        return false;
    *payload = notes_reader(reader->notes, read_sized(reader));
    return !reader->in.failed;
}

bool notes_read_line(NotesReader *reader, const char **source, uint32_t *line)
{
    while ((*line = notes_read_word(reader)) == 0) {
        const char *named = notes_read_text(reader);
        if (!named)
            return false;
        *source = named;
    }
    return true;
}
