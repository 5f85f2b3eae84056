// Writes a .gcno file again, with other paths in it.
#include "merge/formats/gcov/gcov.h"
#include "merge/formats/gcov/notes_reader.h"

enum { WORD = 4 };

typedef struct {
    const Notes *notes;
    PathRenamer *rename;
    void *context;
    GByteArray *out;
    const uint8_t *copied; // The old file is in `out` up to here.
} Renaming;

static void copy_up_to(Renaming *renaming, const uint8_t *end)
{
    wire_put_raw(renaming->out, renaming->copied, (size_t)(end - renaming->copied));
    renaming->copied = end;
}

// Sets the word before `start` to the length of all that follows it.
static void set_length(const Renaming *renaming, size_t start)
{
    const uint32_t length = (uint32_t)((renaming->out->len - start) /
                                       gcov_dialect(renaming->notes->dialect)->length_unit);
    const uint32_t word = renaming->notes->swapped ? GUINT32_SWAP_LE_BE(length) : length;
    memcpy(renaming->out->data + start - WORD, &word, WORD);
}

// `path` points into the old file.
static void rename_path(Renaming *renaming, const char *path)
{
    const char *renamed = renaming->rename(path, renaming->context);
    if (!renamed)
        return;
    const size_t unit = gcov_dialect(renaming->notes->dialect)->length_unit;
    NotesReader length = notes_reader(renaming->notes, (Span){(const uint8_t *)path - WORD, WORD});
    copy_up_to(renaming, (const uint8_t *)path);
    renaming->copied += notes_read_word(&length) * unit;
    const size_t start = renaming->out->len;
    wire_put_raw(renaming->out, renamed, strlen(renamed));
    wire_put_raw(renaming->out, &(uint32_t){0}, unit - strlen(renamed) % unit);
    set_length(renaming, start);
}

static void rename_in_lines(Renaming *renaming, NotesReader *record)
{
    notes_read_word(record);
    while (wire_left(&record->in) > 0 && !record->in.failed) {
        const char *source = notes_read_word(record) ? NULL : notes_read_text(record);
        if (source)
            rename_path(renaming, source);
    }
}

GBytes *gcov_rename_paths(const Notes *notes, Span file, PathRenamer *rename, void *context)
{
    Renaming renaming = {notes, rename, context, g_byte_array_new(), file.data};
    if (notes->compile_directory)
        rename_path(&renaming, notes->compile_directory);
    NotesReader reader = notes_reader(notes, notes->code);
    NotesReader record;
    for (uint32_t tag, function = 0; notes_read_record(&reader, &tag, &record);) {
        copy_up_to(&renaming, record.in.at);
        const size_t start = renaming.out->len;
        const char *source = tag == TAG_FUNCTION
                                 ? g_array_index(notes->functions, NotesFunction, function++).source
                                 : "";
        if (*source)
            rename_path(&renaming, source);
        if (tag == TAG_LINES)
            rename_in_lines(&renaming, &record);
        copy_up_to(&renaming, reader.in.at);
        set_length(&renaming, start);
    }
    copy_up_to(&renaming, file.data + file.size);
    return g_byte_array_free_to_bytes(renaming.out);
}
