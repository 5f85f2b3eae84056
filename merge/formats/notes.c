#include "merge/formats/notes.h"

#include "merge/base/digest.h"
#include "merge/formats/gcov/notes_reader.h"

enum { STAMP_END = 12 };

static void note_source(Notes *notes, GHashTable *seen, const char *source)
{
    if (source && g_hash_table_add(seen, (char *)source))
        g_ptr_array_add(notes->sources, (char *)source);
}

static NotesFunction read_function(NotesReader *record)
{
    NotesFunction function = {0};
    function.ident = notes_read_word(record);
    function.line_checksum = notes_read_word(record);
    function.cfg_checksum = notes_read_word(record);
    function.name = notes_read_text(record);
    function.artificial = record->notes->dialect != DIALECT_CLANG && notes_read_word(record);
    function.source = notes_read_text(record);
    function.line = notes_read_word(record);
    if (record->notes->dialect != DIALECT_CLANG) {
        notes_read_word(record); // the column
        function.last_line = notes_read_word(record);
    }
    function.name = function.name ? function.name : "";
    function.source = function.source ? function.source : "";
    function.body.data = record->in.end;
    return function;
}

static Fault read_records(Notes *notes, NotesReader *reader, Span file)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    uint32_t tag;
    NotesReader record;
    while (notes_read_record(reader, &tag, &record)) {
        const size_t offset = (size_t)(record.in.at - file.data);
        if (tag == TAG_FUNCTION) {
            const NotesFunction function = read_function(&record);
            g_array_append_val(notes->functions, function);
            note_source(notes, seen, function.source);
        } else if (notes->functions->len) {
            Span *body =
                &g_array_index(notes->functions, NotesFunction, notes->functions->len - 1).body;
            body->size = (size_t)(record.in.end - body->data);
        }
        if (tag == TAG_LINES) {
            notes_read_word(&record);
            const char *source = NULL;
            for (uint32_t line; notes_read_line(&record, &source, &line); source = NULL)
                note_source(notes, seen, source);
        }
        if (record.in.failed)
            return (Fault){FAULT_BAD_RECORD, tag, offset};
    }
    return reader->in.failed ? (Fault){FAULT_CUT_SHORT, 0, file.size} : NO_FAULT;
}

Fault notes_parse(Notes *notes, Span file)
{
    *notes = (Notes){.functions = g_array_new(FALSE, FALSE, sizeof(NotesFunction)),
                     .sources = g_ptr_array_new(),
                     .by_ident = g_hash_table_new(g_int_hash, g_int_equal)};
    if (file.size > IMAGE_SIZE_MAX)
        return (Fault){FAULT_TOO_LARGE, 0, 0};
    if (file.size < STAMP_END)
        return (Fault){FAULT_CUT_SHORT, 0, file.size};
    NotesReader reader = notes_reader(notes, file);
    const uint32_t magic = notes_read_word(&reader);
    notes->swapped = magic == GUINT32_SWAP_LE_BE(GCNO_MAGIC);
    if (magic != GCNO_MAGIC && !notes->swapped)
        return (Fault){FAULT_BAD_MAGIC, magic, 0};
    notes->version = notes_read_word(&reader);
    notes->dialect = dialect_of_version(notes->version);
    if (notes->dialect == DIALECT_COUNT)
        return (Fault){FAULT_UNKNOWN_VERSION, notes->version, sizeof magic};
    notes->stamp = notes_read_word(&reader);
    if (dialects[notes->dialect].has_checksum)
        notes_read_word(&reader);
    if (notes->dialect != DIALECT_CLANG) {
        const char *directory = notes_read_text(&reader);
        notes->compile_directory = directory && *directory == '/' ? directory : NULL;
        notes_read_word(&reader); // whether unexecuted blocks are marked
    }

    notes->records = (Span){reader.in.at, wire_left(&reader.in)};
    const Fault fault = read_records(notes, &reader, file);
    for (guint i = 0; i < notes->functions->len; i++) {
        NotesFunction *function = &g_array_index(notes->functions, NotesFunction, i);
        g_hash_table_insert(notes->by_ident, &function->ident, function);
    }
    return fault;
}

void notes_clear(Notes *notes)
{
    g_clear_pointer(&notes->by_ident, g_hash_table_unref);
    g_clear_pointer(&notes->functions, g_array_unref);
    g_clear_pointer(&notes->sources, g_ptr_array_unref);
}

const NotesFunction *notes_find(const Notes *notes, const Function *function)
{
    const NotesFunction *found = g_hash_table_lookup(notes->by_ident, &function->ident);
    const bool same = found && found->line_checksum == function->line_checksum &&
                      found->cfg_checksum == function->cfg_checksum;
    return same && !function->placeholder ? found : NULL;
}

bool notes_describe(const Notes *notes, const Layout *layout)
{
    for (uint32_t i = 0; i < layout->function_count; i++)
        if (!layout->functions[i].placeholder && !notes_find(notes, &layout->functions[i]))
            return false;
    return notes->version == layout->version;
}

NotesId notes_identify(const Notes *notes, Span file)
{
    return (NotesId){.file = digest_of(file),
                     .size = (uint32_t)file.size,
                     .stamp = notes->stamp,
                     .shape = notes->version ^ fingerprint_of(notes->records)};
}
