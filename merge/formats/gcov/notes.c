// Parses .gcno files: their header, and where each function is.
#include "merge/formats/gcov/gcov.h"
#include "merge/formats/gcov/notes_reader.h"

enum { STAMP_END = 12 };

// Nearly every block names the same file as the one before.
static void list_source(Notes *notes, const char **previous, const char *source)
{
    if (!source || (*previous && g_str_equal(*previous, source)))
        return;
    *previous = source;
    if (notes_source_index(notes, source) != UINT32_MAX)
        return;
    g_ptr_array_add(notes->sources, (char *)source);
    g_hash_table_insert(notes->source_numbers, (char *)source,
                        GUINT_TO_POINTER(notes->sources->len));
}

static NotesFunction read_function(NotesReader *record, unsigned release)
{
    NotesFunction function = {0};
    function.key = notes_read_word(record);
    function.line_checksum = notes_read_word(record);
    if (release >= RELEASE_WITH_CFG_CHECKSUM)
        function.cfg_checksum = notes_read_word(record);
    function.name = notes_read_text(record);
    function.artificial = release >= RELEASE_WITH_LAST_LINE && notes_read_word(record);
    function.source = notes_read_text(record);
    function.line = notes_read_word(record);
    if (release >= RELEASE_WITH_LAST_LINE) {
        notes_read_word(record); // the column
        function.last_line = notes_read_word(record);
    }
    function.name = function.name ? function.name : "";
    function.source = function.source ? function.source : "";
    function.body.data = record->in.end;
    return function;
}

static ParseError read_records(Notes *notes, NotesReader *reader, Span file)
{
    const char *previous = NULL;
    const unsigned release = gcov_release(notes->version);
    uint32_t tag;
    NotesReader record;
    while (notes_read_record(reader, &tag, &record)) {
        const size_t offset = (size_t)(record.in.at - file.data);
        if (tag == TAG_FUNCTION) {
            const NotesFunction function = read_function(&record, release);
            g_array_append_val(notes->functions, function);
            list_source(notes, &previous, function.source);
        } else if (notes->functions->len) {
            Span *body =
                &g_array_index(notes->functions, NotesFunction, notes->functions->len - 1).body;
            body->size = (size_t)(record.in.end - body->data);
        }
        if (tag == TAG_LINES) {
            notes_read_word(&record);
            const char *source = NULL;
            for (uint32_t line; notes_read_line(&record, &source, &line); source = NULL)
                list_source(notes, &previous, source);
        }
        if (record.in.failed)
            return (ParseError){PARSE_BAD_RECORD, tag, offset};
    }
    return reader->in.failed ? (ParseError){PARSE_CUT_SHORT, 0, file.size} : NO_PARSE_ERROR;
}

bool gcov_notes_recognise(Span start)
{
    const uint32_t magic = load_u32(start.data);
    return magic == GCNO_MAGIC || magic == GUINT32_SWAP_LE_BE(GCNO_MAGIC);
}

// Clang writes the version word and the records of some GCC, but its gcov counts lines its own way.
static void take_as_clangs(Notes *notes)
{
    notes->dialect = &gcov_dialect_of_clang(notes->version)->common;
    for (guint i = 0; i < notes->functions->len; i++) {
        NotesFunction *function = &g_array_index(notes->functions, NotesFunction, i);
        function->last_line = 0;
        function->artificial = false;
    }
}

ParseError gcov_notes_parse(Notes *notes, Span file)
{
    if (file.size < STAMP_END)
        return (ParseError){PARSE_CUT_SHORT, 0, file.size};
    NotesReader reader = notes_reader(notes, file);
    notes->swapped = notes_read_word(&reader) != GCNO_MAGIC;
    notes->version = notes_read_word(&reader);
    const GcovDialect *dialect = gcov_dialect_of_version(notes->version);
    if (!dialect)
        return (ParseError){PARSE_UNKNOWN_VERSION, notes->version, sizeof(uint32_t)};
    notes->dialect = &dialect->common;
    notes->stamp = notes_read_word(&reader);
    if (dialect->has_checksum)
        notes_read_word(&reader);
    const unsigned release = gcov_release(notes->version);
    if (release >= RELEASE_WITH_OBJECT_SUMMARY) {
        const char *directory = notes_read_text(&reader);
        notes->compile_directory = directory && *directory == '/' ? directory : NULL;
    }
    const bool marks_unexecuted_blocks =
        release >= RELEASE_WITH_LAST_LINE && notes_read_word(&reader);
    const bool may_be_clangs = !marks_unexecuted_blocks && !dialect->has_checksum;
    notes->code = (Span){reader.in.at, wire_left(&reader.in)};
    const ParseError error = read_records(notes, &reader, file);
    // GCC's notes end with their last record, and clang's with two zero words, of which one is
    // left.
    if (may_be_clangs && wire_left(&reader.in) == sizeof(uint32_t))
        take_as_clangs(notes);
    else if (notes->version == CLANG_VERSION)
        notes->dialect = &gcov_dialect_of_gcc(notes->version)->common;
    return error;
}
