// Object files, described with the notes and the source of the samples.
#include "merge/coverage/describe.h"
#include "tests/fuzz/support.h"

static GPtrArray *all_notes;
static GBytes *source;

static void keep_notes(Span content)
{
    Notes *notes = g_new0(Notes, 1);
    g_assert(!notes_parse(notes, (Span){g_memdup2(content.data, content.size), content.size}).kind);
    g_ptr_array_add(all_notes, notes);
}

static void keep_source(Span content)
{
    source = g_bytes_new(content.data, content.size);
}

void fuzz_start(void)
{
    all_notes = g_ptr_array_new();
    fuzz_each_sample("objects/*.gcno", keep_notes);
    fuzz_each_sample("src/handlers.cc", keep_source);
    fuzz_each_sample("objects/*.elf", fuzz_seed);
}

static GBytes *read_source(const char *name, void *context)
{
    (void)name, (void)context;
    return g_bytes_ref(source);
}

void fuzz_one(Span input)
{
    FOR_EACH (const Notes, notes, all_notes) {
        g_autoptr(Code) code = code_describe(&(CompilerOutput){notes, input, "/src", read_source});
        g_autoptr(GByteArray) encoded = g_byte_array_new();
        code_encode(code, encoded);
        Wire in = wire_open(span_of(encoded));
        g_autoptr(Code) decoded = code_decode(&in);
        g_assert(decoded && decoded->id == code->id && !code_data_changed(code, decoded));
    }
}
