#include "merge/coverage/linked_code.h"

#include "merge/base/digest.h"
#include "merge/base/keyed.h"
#include "merge/coverage/elf_symbols.h"

enum { FIELD_SIZE = 4, LOWEST_ADDRESS = 4096 };

typedef struct {
    const char *name; // NULL unless it is loaded
    GElf_Shdr header;
    Span bytes;
} LoadedSection;

typedef struct {
    const LoadedSection *section;
    uint64_t address;
    Span bytes;
    const char *name;
} Symbol;

struct LinkedCode {
    GElf_Ehdr header;
    LoadedSection *sections;
    size_t section_count;
    uint64_t start, end;            // of the addresses that are loaded
    GArray *symbols;                // of Symbol
    KeyedList functions, variables; // by the hash of their names; `value` is a Symbol
    KeyedList entries;              // the addresses of the functions
};

// A clone, or a function's cold part, has the function's name and then a dot.
static uint64_t hash_name(const char *name)
{
    return fingerprint_of((Span){(const uint8_t *)name, strcspn(name, ".")});
}

static void read_symbols(LinkedCode *code, Elf *elf)
{
    for (ElfSymbols table = elf_symbols_start(elf); elf_symbols_next(&table);) {
        const GElf_Sym entry = table.entry;
        const unsigned type = GELF_ST_TYPE(entry.st_info);
        if (entry.st_shndx >= MIN(code->section_count, SHN_LORESERVE) ||
            (type != STT_FUNC && type != STT_OBJECT))
            continue;
        const LoadedSection *section = &code->sections[entry.st_shndx];
        const uint64_t offset = entry.st_value - section->header.sh_addr;
        if (offset >= section->bytes.size || entry.st_size > section->bytes.size - offset)
            continue;
        keyed_add(type == STT_FUNC ? &code->functions : &code->variables,
                  (Keyed){hash_name(table.name), 0, code->symbols->len});
        if (type == STT_FUNC)
            keyed_add(&code->entries, (Keyed){entry.st_value});
        const Symbol symbol = {
            section, entry.st_value, {section->bytes.data + offset, entry.st_size}, table.name};
        g_array_append_val(code->symbols, symbol);
    }
    keyed_sort(code->functions.items, code->functions.count);
    keyed_sort(code->entries.items, code->entries.count);
}

static void load_section(LinkedCode *code, LoadedSection *section, Elf_Scn *scn, const char *name)
{
    const GElf_Shdr *header = &section->header;
    const Elf_Data *data = header->sh_type == SHT_PROGBITS ? elf_rawdata(scn, NULL) : NULL;
    section->name = name;
    section->bytes = data && data->d_buf ? (Span){data->d_buf, data->d_size} : (Span){NULL, 0};
    code->start = MIN(code->start, MAX(header->sh_addr, LOWEST_ADDRESS));
    code->end = MAX(code->end, header->sh_addr + header->sh_size);
}

LinkedCode *linked_code_open(Elf *elf)
{
    LinkedCode *code = g_new(LinkedCode, 1);
    *code = (LinkedCode){.start = UINT64_MAX, .symbols = g_array_new(FALSE, FALSE, sizeof(Symbol))};
    size_t names = 0;
    if (!gelf_getehdr(elf, &code->header) || elf_getshdrstrndx(elf, &names) < 0 ||
        elf_getshdrnum(elf, &code->section_count) < 0)
        return code;
    code->sections = g_new0(LoadedSection, code->section_count);
    for (size_t i = 1; i < code->section_count; i++) {
        Elf_Scn *scn = elf_getscn(elf, i);
        GElf_Shdr *header = gelf_getshdr(scn, &code->sections[i].header);
        const char *name = header ? elf_strptr(elf, names, header->sh_name) : NULL;
        if (name && header->sh_flags & SHF_ALLOC)
            load_section(code, &code->sections[i], scn, name);
    }
    read_symbols(code, elf);
    return code;
}

void linked_code_free(LinkedCode *code)
{
    g_free(code->entries.items);
    g_free(code->variables.items);
    g_free(code->functions.items);
    g_array_unref(code->symbols);
    g_free(code->sections);
    g_free(code);
}

uint64_t linked_code_hash_whole(const LinkedCode *code)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < code->section_count; i++)
        sum += code->sections[i].bytes.size ? fingerprint_of(code->sections[i].bytes) : 0;
    return sum;
}

static bool is_loaded(const LinkedCode *code, uint64_t address)
{
    return address >= code->start && address <= code->end;
}

// Whether it is the start of a function, or lies in data or among the stubs for libraries.
static bool can_be_meant(const LinkedCode *code, const Symbol *from, uint64_t address)
{
    return is_loaded(code, address) &&
           (address - from->section->header.sh_addr >= from->section->bytes.size ||
            keyed_find(&code->entries, address));
}

typedef struct {
    const SourceText *text;
    uint32_t first, last;
} OwnLines;

// Nothing is disassembled: the bytes before four others tell what those may be.
static bool holds_place(const LinkedCode *code, const Symbol *function, size_t at, OwnLines lines)
{
    const uint8_t *bytes = function->bytes.data;
    const uint8_t before = bytes[at - 1];
    const uint32_t word = GUINT32_FROM_LE(load_u32(bytes + at));
    const uint8_t earlier = at > 1 ? bytes[at - 2] : 0;
    const bool is_call = before == 0xe8 && (earlier & 0xc7) != 0x45; // Else it is a local's place.
    const bool is_jump = before == 0xe9 || (earlier == 0x0f && (before & 0xf0) == 0x80);
    const bool ends_short_jump =
        (earlier == 0xeb || (earlier & 0xf0) == 0x70) && (at < 3 || bytes[at - 3] != 0x0f);
    const bool is_in_memory = (before & 0xc7) == 0x05 && !ends_short_jump;
    if ((is_call || is_jump || is_in_memory) &&
        can_be_meant(code, function, function->address + at + FIELD_SIZE + (uint64_t)(int32_t)word))
        return true;
    return (before & 0xf8) == 0xb8 && lines.text && word >= lines.first && word <= lines.last &&
           source_text_may_use_line_number(lines.text, word);
}

uint32_t linked_code_hash_function(const LinkedCode *code, const char *symbol,
                                   const SourceText *text, uint32_t first, uint32_t last)
{
    const uint64_t name = hash_name(symbol);
    const KeyedList *list = &code->functions;
    const bool is_readable = code->header.e_machine == EM_X86_64 && code->header.e_type == ET_DYN;
    uint32_t sum = 0;
    for (uint32_t i = keyed_first_from(list, name);
         is_readable && i < list->count && list->items[i].key == name; i++) {
        const Symbol *function = &g_array_index(code->symbols, Symbol, list->items[i].value);
        const size_t size = function->bytes.size;
        g_autofree uint8_t *kept = g_memdup2(function->bytes.data, size);
        for (size_t at = 1; at + FIELD_SIZE <= size; at++) {
            if (holds_place(code, function, at, (OwnLines){text, first, last})) {
                memset(kept + at, 0, FIELD_SIZE);
                at += FIELD_SIZE;
            }
        }
        sum += size ? (uint32_t)fingerprint_of((Span){kept, size}) : 0;
    }
    return sum;
}

static uint32_t hash_variable(const LinkedCode *code, const Symbol *variable)
{
    const size_t size = variable->bytes.size;
    const size_t width = code->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    // Where the loader chooses the addresses, it must be able to write each pointer.
    const bool may_point =
        code->header.e_type == ET_EXEC || variable->section->header.sh_flags & SHF_WRITE;
    g_autofree uint8_t *kept = g_memdup2(variable->bytes.data, size);
    for (size_t at = 0; may_point && at + width <= size; at += width) {
        uint64_t word = 0;
        memcpy(&word, kept + at, width);
        if (is_loaded(code, GUINT64_FROM_LE(word)))
            memset(kept + at, 0, width);
    }
    return (uint32_t)fingerprint_of((Span){kept, size});
}

// The other sections are the business of the linker and of the profiling runtime.
static bool holds_variables(const LoadedSection *section)
{
    return g_str_has_prefix(section->name, ".data") || g_str_has_prefix(section->name, ".rodata");
}

void linked_code_each_variable(const LinkedCode *code, bool (*skips)(const char *symbol),
                               VariableVisitor *visit, void *context)
{
    for (uint32_t i = 0; i < code->variables.count; i++) {
        const Keyed item = code->variables.items[i];
        const Symbol *variable = &g_array_index(code->symbols, Symbol, item.value);
        if (variable->bytes.size && holds_variables(variable->section) &&
            !(skips && skips(variable->name)))
            visit(item.key, hash_variable(code, variable), context);
    }
}
