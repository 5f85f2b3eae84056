#include "merge/coverage/function_names.h"

#include "merge/base/keyed.h"
#include "merge/base/wire.h"

typedef struct {
    uint32_t cfg_checksum;
    const char *symbol, *file;
} CountedFunction;

struct ProgramNames {
    KeyedList by_key; // of key and line checksum; the value is an index into `functions`
    GArray *functions;
    GStringChunk *texts;
};

static const char *counted_function(const char *symbol)
{
    const Format *format;
    for (size_t i = 0; (format = format_at(i)); i++) {
        const char *function = format->notes ? format->notes->counted_function(symbol) : NULL;
        if (function)
            return function;
    }
    return NULL;
}

static void add_function(ProgramNames *program, Elf *elf, const ElfSymbols *symbols,
                         const char *name)
{
    enum { KEY, LINE_CHECKSUM, CFG_CHECKSUM, WORDS };
    const Span record = elf_symbol_content(elf, &symbols->entry);
    const size_t pointer = gelf_fsize(elf, ELF_T_ADDR, 1, EV_CURRENT);
    uint32_t words[WORDS];
    if (record.size < pointer + sizeof words)
        return;
    memcpy(words, record.data + pointer, sizeof words);
    const bool is_big_endian = elf_getident(elf, NULL)[EI_DATA] == ELFDATA2MSB;
    for (size_t i = 0; i < WORDS; i++)
        words[i] = is_big_endian ? GUINT32_FROM_BE(words[i]) : GUINT32_FROM_LE(words[i]);
    const CountedFunction function = {
        words[CFG_CHECKSUM],
        g_string_chunk_insert_len(program->texts, name, (gssize)elf_symbol_unnumbered(name)),
        *symbols->file ? g_string_chunk_insert_const(program->texts, symbols->file) : NULL};
    keyed_add(&program->by_key, (Keyed){key_of_pair(words[KEY], words[LINE_CHECKSUM]),
                                        .value = program->functions->len});
    g_array_append_val(program->functions, function);
}

ProgramNames *program_names_read(Elf *elf)
{
    ProgramNames *program = g_new(ProgramNames, 1);
    *program = (ProgramNames){.functions = g_array_new(FALSE, FALSE, sizeof(CountedFunction)),
                              .texts = g_string_chunk_new(4096)};
    for (ElfSymbols symbols = elf_symbols_start(elf); elf_symbols_next(&symbols);) {
        const bool is_datum = GELF_ST_TYPE(symbols.entry.st_info) == STT_OBJECT;
        const char *name = is_datum ? counted_function(symbols.name) : NULL;
        if (name)
            add_function(program, elf, &symbols, name);
    }
    keyed_sort(program->by_key.items, program->by_key.count);
    return program;
}

void program_names_free(ProgramNames *program)
{
    g_free(program->by_key.items);
    g_array_unref(program->functions);
    g_string_chunk_free(program->texts);
    g_free(program);
}

bool program_names_is_empty(const ProgramNames *program)
{
    return program->functions->len == 0;
}

FunctionNames function_names_new(const Layout *layout)
{
    FunctionNames names = {layout, g_new0(const char *, layout->function_count + 1)};
    for (uint32_t f = 0; f < layout->function_count; f++)
        names.missing += !layout->functions[f].placeholder;
    return names;
}

void function_names_clear(FunctionNames *names)
{
    g_free(names->symbols);
    *names = (FunctionNames){0};
}

static bool is_missing(const FunctionNames *names, uint32_t function)
{
    return !names->symbols[function] && !names->layout->functions[function].placeholder;
}

// An inline function is in many objects, so the file is that of one which is in no other.
void function_names_take(FunctionNames *names, const ProgramNames *program)
{
    const KeyedList *list = &program->by_key;
    for (uint32_t f = 0; names->missing && f < names->layout->function_count; f++) {
        const Function *function = &names->layout->functions[f];
        const Keyed *item =
            is_missing(names, f)
                ? keyed_find(list, key_of_pair((uint32_t)function->key, function->line_checksum))
                : NULL;
        if (!item)
            continue;
        const uint32_t first = (uint32_t)(item - list->items);
        const uint32_t end = keyed_run_end(list->items, list->count, first);
        for (; item < list->items + end && !names->symbols[f]; item++) {
            const CountedFunction *found =
                &g_array_index(program->functions, CountedFunction, item->value);
            if (found->cfg_checksum != function->cfg_checksum)
                continue;
            names->symbols[f] = found->symbol;
            names->missing--;
            if (!names->file && end == first + 1)
                names->file = found->file;
        }
    }
}

void function_names_take_notes(FunctionNames *names, const Notes *notes)
{
    for (uint32_t f = 0; f < names->layout->function_count; f++) {
        const NotesFunction *named =
            is_missing(names, f) ? notes_find(notes, &names->layout->functions[f]) : NULL;
        if (named) {
            names->symbols[f] = named->name;
            names->missing--;
        }
    }
}

void function_names_decode(FunctionNames *names, Span encoded)
{
    Wire in = wire_open(encoded);
    const char *file = wire_get_text(&in);
    if (wire_get(&in) != names->layout->function_count || in.failed)
        return;
    names->file = names->file ? names->file : file;
    for (uint32_t f = 0; f < names->layout->function_count; f++) {
        const char *symbol = wire_get_text(&in);
        if (symbol && is_missing(names, f)) {
            names->symbols[f] = symbol;
            names->missing--;
        }
    }
}

GBytes *function_names_encode(const FunctionNames *names)
{
    g_autoptr(GByteArray) out = g_byte_array_new();
    bool has_any = false;
    wire_put_text(out, names->file);
    wire_put(out, names->layout->function_count);
    for (uint32_t f = 0; f < names->layout->function_count; f++) {
        wire_put_text(out, names->symbols[f]);
        has_any |= names->symbols[f] != NULL;
    }
    return has_any ? g_bytes_new(out->data, out->len) : NULL;
}
