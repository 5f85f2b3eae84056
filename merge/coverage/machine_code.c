#include "merge/coverage/machine_code_private.h"

#include "merge/coverage/elf_symbols.h"

void machine_code_free(MachineCode *code)
{
    for (size_t i = 0; i < code->section_count; i++) {
        g_clear_pointer(&code->sections[i].references, g_array_unref);
        g_clear_pointer(&code->sections[i].starts, g_array_unref);
    }
    g_free(code->sections);
    g_array_unref(code->pieces);
    elf_end(code->elf);
    g_free(code);
}

const GArray *machine_code_pieces(const MachineCode *code)
{
    return code->pieces;
}

size_t symbol_length_unnumbered(const char *name)
{
    size_t end = strlen(name);
    while (end > 0 && g_ascii_isdigit(name[end - 1]))
        end--;
    return end > 1 && name[end] && name[end - 1] == '.' ? end - 1 : strlen(name);
}

// Compilers number these in order, so their names say nothing.
static bool is_made_up(const char *name)
{
    static const char *const starts[] = {".L",      "__func__",         "__FUNCTION__",
                                         "CSWTCH.", "GCC_except_table", "__PRETTY_FUNCTION__"};
    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++)
        if (g_str_has_prefix(name, starts[i]))
            return true;
    return !*name;
}

typedef struct {
    GElf_Sym entry;
    const char *name;
    size_t section; // 0 unless it lies in one that is loaded
    bool is_made_up;
} Symbol;

typedef struct {
    Elf_Data *entries, *large_indexes;
    size_t names;
    GArray *symbols; // as far as they can be read
} SymbolTable;

static bool read_symbol(const MachineCode *code, const SymbolTable *table, size_t index,
                        Symbol *symbol)
{
    Elf32_Word large = 0;
    if (!gelf_getsymshndx(table->entries, table->large_indexes, (int)index, &symbol->entry, &large))
        return false;
    const size_t small = symbol->entry.st_shndx;
    const size_t section = small == SHN_XINDEX ? large : small < SHN_LORESERVE ? small : 0;
    symbol->section = section < code->section_count && code->sections[section].starts ? section : 0;
    symbol->name = elf_strptr(code->elf, table->names, symbol->entry.st_name);
    symbol->is_made_up = symbol->name && is_made_up(symbol->name);
    return symbol->name != NULL;
}

static void add_piece(MachineCode *code, const Symbol *symbol)
{
    const GElf_Sym *entry = &symbol->entry;
    const Section *section = &code->sections[symbol->section];
    if (!symbol->section)
        return;
    g_array_append_val(section->starts, entry->st_value);
    if (entry->st_size == 0 || symbol->is_made_up)
        return;
    const size_t start = MIN(entry->st_value, section->bytes.size);
    const size_t size = MIN(entry->st_size, section->bytes.size - start);
    const unsigned binding = GELF_ST_BIND(entry->st_info);
    const Piece piece = {symbol->name,
                         section->flags & SHF_EXECINSTR,
                         binding == STB_WEAK || binding == STB_GNU_UNIQUE,
                         section->name[0] != '.',
                         {size ? section->bytes.data + start : NULL, size},
                         entry->st_size,
                         symbol->section,
                         entry->st_value};
    g_array_append_val(code->pieces, piece);
}

// The size of the operand that follows a displacement at `offset`, for the instructions that
// compilers use on variables.
static int x86_operand_size(Span bytes, uint64_t offset)
{
    if (offset < 2 || offset > bytes.size || (bytes.data[offset - 1] & 0xc7) != 0x05)
        return 0;
    const uint8_t opcode = bytes.data[offset - 2];
    const uint8_t prefix = offset > 2 ? bytes.data[offset - 3] : 0;
    const bool is_test = (opcode & 0xfe) == 0xf6 && bytes.data[offset - 1] == 0x05;
    if (opcode == 0x69 || opcode == 0x81 || opcode == 0xc7 || (is_test && opcode == 0xf7))
        return prefix == 0x66 ? 2 : FIELD_SIZE;
    return is_test || opcode == 0x6b || opcode == 0x80 || opcode == 0x83 || opcode == 0xc0 ||
           opcode == 0xc1 || opcode == 0xc6;
}

static Reference reference_of(const MachineCode *code, const Section *from, const GElf_Rela *entry,
                              const Symbol *symbol)
{
    Reference reference = {entry->r_offset, (uint32_t)GELF_R_TYPE(entry->r_info), symbol->name,
                           .addend = entry->r_addend};
    if (!symbol->section || !symbol->is_made_up)
        return reference;
    reference.name = NULL;
    reference.section = symbol->section;
    reference.target = (int64_t)symbol->entry.st_value;
    if (GELF_ST_TYPE(symbol->entry.st_info) == STT_SECTION) {
        // An instruction counts from its own end, and the addend makes up for that.
        const bool from_end = code->machine == EM_X86_64 && (from->flags & SHF_EXECINSTR) &&
                              (reference.type == R_X86_64_PC32 || reference.type == R_X86_64_PLT32);
        const int rest = from_end ? FIELD_SIZE + x86_operand_size(from->bytes, entry->r_offset) : 0;
        reference.target = (int64_t)((uint64_t)entry->r_addend + (uint64_t)rest);
        reference.addend = 0;
    }
    return reference;
}

static bool read_references(MachineCode *code, const SymbolTable *table, Elf_Scn *list,
                            const Section *from)
{
    Elf_Data *data = elf_getdata(list, NULL);
    if (!data)
        return false;
    const guint first = from->references->len;
    const guint count = (guint)(data->d_size / gelf_fsize(code->elf, ELF_T_RELA, 1, EV_CURRENT));
    g_array_set_size(from->references, first + count);
    for (guint i = 0; i < count; i++) {
        GElf_Rela entry;
        if (!gelf_getrela(data, (int)i, &entry) || GELF_R_SYM(entry.r_info) >= table->symbols->len)
            return false;
        g_array_index(from->references, Reference, first + i) = reference_of(
            code, from, &entry, &g_array_index(table->symbols, Symbol, GELF_R_SYM(entry.r_info)));
    }
    return true;
}

static bool read_sections(MachineCode *code, SymbolTable *table)
{
    size_t names;
    if (elf_getshdrstrndx(code->elf, &names) < 0)
        return false;
    for (size_t i = 1; i < code->section_count; i++) {
        Elf_Scn *scn = elf_getscn(code->elf, i);
        GElf_Shdr header;
        const char *name =
            gelf_getshdr(scn, &header) ? elf_strptr(code->elf, names, header.sh_name) : NULL;
        if (!name || header.sh_type == SHT_REL || g_str_has_prefix(name, ".gnu.lto_"))
            return false;
        if (header.sh_type == SHT_SYMTAB) {
            table->entries = elf_getdata(scn, NULL);
            table->names = header.sh_link;
        }
        if (header.sh_type == SHT_SYMTAB_SHNDX)
            table->large_indexes = elf_getdata(scn, NULL);
        if (!(header.sh_flags & SHF_ALLOC) || g_str_equal(name, ".sframe"))
            continue;
        const Elf_Data *data = elf_rawdata(scn, NULL);
        code->sections[i] =
            (Section){name, data && data->d_buf ? (Span){data->d_buf, data->d_size} : (Span){0},
                      header.sh_flags, g_array_new(FALSE, FALSE, sizeof(Reference)),
                      g_array_new(FALSE, FALSE, sizeof(uint64_t))};
    }
    return table->entries != NULL;
}

// Assemblers write references in order, as a rule.
static void sort_by_offset(GArray *items)
{
    const size_t width = g_array_get_element_size(items);
    guint sorted = 1;
    while (sorted < items->len &&
           by_offset(items->data + (sorted - 1) * width, items->data + sorted * width) <= 0)
        sorted++;
    if (sorted < items->len)
        g_array_sort(items, by_offset);
}

// Most references are to counters. Those have no bytes, so nobody asks where they start.
static void list_targets(const MachineCode *code, const GArray *references)
{
    for (guint i = 0; i < references->len; i++) {
        const Reference *reference = &g_array_index(references, Reference, i);
        if (!reference->name && code->sections[reference->section].bytes.size)
            g_array_append_val(code->sections[reference->section].starts, reference->target);
    }
}

static int by_place(gconstpointer a, gconstpointer b)
{
    const Piece *x = a;
    const Piece *y = b;
    if (x->section != y->section)
        return COMPARE(x->section, y->section);
    return x->offset != y->offset ? COMPARE(x->offset, y->offset) : strcmp(x->name, y->name);
}

// Only its entry among the frames ties a function to the table of what it catches. That entry
// refers first to the function and then to the table.
static void attach_handlers(const MachineCode *code, const GArray *frames)
{
    for (guint i = 1; i < frames->len; i++) {
        const Reference function = g_array_index(frames, Reference, i - 1);
        Reference table = g_array_index(frames, Reference, i);
        if (function.name || table.name ||
            !(code->sections[function.section].flags & SHF_EXECINSTR) ||
            code->sections[function.section].references == frames ||
            !g_str_has_prefix(code->sections[table.section].name, HANDLERS))
            continue;
        table.offset = (uint64_t)function.target;
        g_array_append_val(code->sections[function.section].references, table);
    }
}

static bool read_all_parts(MachineCode *code)
{
    g_autoptr(GArray) symbols = g_array_new(FALSE, FALSE, sizeof(Symbol));
    SymbolTable table = {.symbols = symbols};
    if (!read_sections(code, &table))
        return false;
    for (Symbol symbol; read_symbol(code, &table, symbols->len, &symbol);) {
        g_array_append_val(symbols, symbol);
        add_piece(code, &symbol);
    }
    for (size_t i = 1; i < code->section_count; i++) {
        Elf_Scn *scn = elf_getscn(code->elf, i);
        GElf_Shdr header;
        if (gelf_getshdr(scn, &header) && header.sh_type == SHT_RELA &&
            header.sh_info < code->section_count && code->sections[header.sh_info].starts &&
            !read_references(code, &table, scn, &code->sections[header.sh_info]))
            return false;
    }
    g_array_sort(code->pieces, by_place);
    for (size_t i = 1; i < code->section_count; i++)
        if (code->sections[i].starts)
            list_targets(code, code->sections[i].references);
    for (size_t i = 1; i < code->section_count; i++)
        if (code->sections[i].starts && g_str_equal(code->sections[i].name, FRAMES))
            attach_handlers(code, code->sections[i].references);
    for (size_t i = 1; i < code->section_count; i++) {
        if (code->sections[i].starts) {
            sort_by_offset(code->sections[i].references);
            sort_by_offset(code->sections[i].starts);
        }
    }
    return true;
}

MachineCode *machine_code_open(Span file)
{
    libelf_prepare();
    g_autoptr(MachineCode) code = g_new0(MachineCode, 1);
    code->pieces = g_array_new(FALSE, FALSE, sizeof(Piece));
    code->elf = elf_memory((char *)file.data, file.size);
    GElf_Ehdr header;
    size_t count;
    if (!gelf_getehdr(code->elf, &header) || header.e_type != ET_REL ||
        elf_getshdrnum(code->elf, &count) < 0 || count > file.size / sizeof(Elf32_Shdr))
        return NULL;
    code->machine = header.e_machine;
    code->sections = g_new0(Section, count);
    code->section_count = count;
    return read_all_parts(code) ? g_steal_pointer(&code) : NULL;
}
