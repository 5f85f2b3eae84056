#include "merge/coverage/machine_code.h"

#include "merge/base/digest.h"
#include "merge/base/wire.h"

#include <gelf.h>

enum {
    FIELD_SIZE = 4, // of a displacement, and of the largest operand that can follow one
    X86_LEA = 0x8d,
    DEPTH_MAX = 2,      // of unnamed data that points to unnamed data
    UNNAMED_MAX = 65536 // bytes that count for a piece, since each reference reads them again
};

#define FRAMES ".eh_frame"
#define HANDLERS ".gcc_except_table"

typedef struct {
    uint64_t offset;
    uint32_t type;
    const char *name; // NULL if the target is known only by its place
    size_t section;
    int64_t target, addend; // The second is what is left of the addend beside the target.
} Reference;

typedef struct {
    const char *name;
    Span bytes;
    uint64_t flags;
    GArray *references; // sorted by offset
    GArray *starts;     // of uint64_t, sorted: each place that has a name or is referred to
} Section;

struct MachineCode {
    Elf *elf;
    uint16_t machine;
    size_t section_count;
    Section *sections;
    GArray *pieces;
};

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

// A Reference starts with its offset, so this sorts those too.
static int by_offset(gconstpointer a, gconstpointer b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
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
    static gsize started;
    if (g_once_init_enter(&started)) {
        elf_version(EV_CURRENT);
        g_once_init_leave(&started, 1);
    }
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

// The index of the first item that is not below `offset`.
static guint seek_offset(GArray *items, uint64_t offset)
{
    const size_t width = g_array_get_element_size(items);
    guint low = 0;
    for (guint high = items->len; low < high;) {
        const guint middle = (low + high) / 2;
        if (by_offset(items->data + middle * width, &offset) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// The last piece of the section that starts at or before `offset`, or NULL.
static const Piece *piece_before(const MachineCode *code, size_t section, uint64_t offset)
{
    guint low = 0;
    for (guint high = code->pieces->len; low < high;) {
        const guint middle = (low + high) / 2;
        const Piece *piece = &g_array_index(code->pieces, Piece, middle);
        if (piece->section < section || (piece->section == section && piece->offset <= offset))
            low = middle + 1;
        else
            high = middle;
    }
    const Piece *piece = low ? &g_array_index(code->pieces, Piece, low - 1) : NULL;
    return piece && piece->section == section ? piece : NULL;
}

static const Piece *piece_meant(const MachineCode *code, const Reference *reference)
{
    const uint64_t target = (uint64_t)reference->target;
    const Piece *piece = reference->name ? NULL : piece_before(code, reference->section, target);
    return piece && target - piece->offset < piece->size ? piece : NULL;
}

// Data without a name reaches to the next place that is referred to, but a text to its end.
static Span unnamed_meant(const MachineCode *code, const Reference *reference)
{
    const Section *section = &code->sections[reference->section];
    const uint64_t start = (uint64_t)reference->target;
    if (start >= section->bytes.size)
        return span_of_text("");
    const char *data = (const char *)section->bytes.data + start;
    const size_t room = MIN(section->bytes.size - start, UNNAMED_MAX);
    const guint next = seek_offset(section->starts, start + 1);
    const size_t size = next < section->starts->len
                            ? MIN(g_array_index(section->starts, uint64_t, next) - start, room)
                            : room;
    return (Span){(const uint8_t *)data, g_utf8_validate_len(data, size, NULL)
                                             ? MIN(strnlen(data, room) + 1, room)
                                             : size};
}

// Collects a form of a piece that is free of addresses.
typedef struct {
    const MachineCode *code;
    const Piece *piece;
    const Disguises *disguises;
    GByteArray *out;
    bool is_target; // of the piece whose hash is wanted
} Spelling;

static uint64_t hash_piece(Spelling spelling);

// Pieces whose names differ only in their numbers are told apart by their content.
static uint64_t hash_target(const Spelling *spelling, const Piece *piece)
{
    const size_t length = symbol_length_unnumbered(piece->name);
    const uint64_t name = fingerprint_of((Span){(const uint8_t *)piece->name, length});
    if (!piece->name[length] || !piece->bytes.size || piece == spelling->piece ||
        spelling->is_target)
        return name;
    return name +
           hash_piece((Spelling){spelling->code, piece, spelling->disguises, .is_target = true});
}

static void put_name(GByteArray *out, const char *name)
{
    wire_put_span(out, (Span){(const uint8_t *)name, symbol_length_unnumbered(name)});
}

static void put_references(const Spelling *spelling, const Section *section, uint64_t start,
                           uint64_t size, int depth);

static void put_unnamed(const Spelling *spelling, const Reference *reference, int depth)
{
    const Span all = unnamed_meant(spelling->code, reference);
    Span bytes = all;
    if (memchr(bytes.data, 0, bytes.size)) {
        const size_t path =
            spelling->disguises->path((const char *)bytes.data, spelling->disguises->context);
        bytes = (Span){bytes.data + path, bytes.size - path};
    }
    while (bytes.size && !bytes.data[bytes.size - 1]) // Padding depends on what follows.
        bytes.size--;
    wire_put_span(spelling->out, bytes);
    if (depth < DEPTH_MAX)
        put_references(spelling, &spelling->code->sections[reference->section],
                       (uint64_t)reference->target, all.size, depth + 1);
}

// The entries of a jump table count from the table, so they may seem to lie past its function.
static bool is_relative_jump(const Spelling *spelling, const Reference *reference, int depth)
{
    return depth > 0 && !reference->name && spelling->piece->is_code &&
           reference->section == spelling->piece->section &&
           (spelling->code->machine != EM_X86_64 || reference->type != R_X86_64_64);
}

// The end of an array is also the start of whatever follows. Code that takes the address of such a
// place, and that of the array, is taken to mean the array. NULL if that is not so.
static const Piece *array_ended_by(const Spelling *spelling, const Reference *reference, int depth)
{
    const MachineCode *code = spelling->code;
    const Piece *own = spelling->piece;
    const uint64_t at = reference->offset - own->offset;
    if (depth > 0 || code->machine != EM_X86_64 || !own->is_code || reference->name || at < 2 ||
        at > own->bytes.size || own->bytes.data[at - 2] != X86_LEA ||
        !(code->sections[reference->section].flags & SHF_WRITE))
        return NULL;
    const uint64_t target = (uint64_t)reference->target;
    const Piece *array = piece_before(code, reference->section, target - 1);
    if (!array || array->offset + array->size != target)
        return NULL;
    GArray *references = code->sections[own->section].references;
    for (guint i = seek_offset(references, own->offset); i < references->len; i++) {
        const Reference *other = &g_array_index(references, Reference, i);
        if (other->offset - own->offset >= own->size)
            break;
        if (other->section == array->section && (uint64_t)other->target == array->offset)
            return array;
    }
    return NULL;
}

static void put_references(const Spelling *spelling, const Section *section, uint64_t start,
                           uint64_t size, int depth)
{
    GArray *references = section->references;
    WireBatch batch = {.out = spelling->out};
    const Piece *last = NULL; // A function refers to its counters again and again.
    uint64_t last_hash = 0;
    for (guint i = seek_offset(references, start); i < references->len; i++) {
        const Reference *reference = &g_array_index(references, Reference, i);
        if (reference->offset - start >= size)
            break;
        wire_batch_put(&batch, reference->offset - start);
        wire_batch_put(&batch, reference->type);
        wire_batch_put(&batch, (uint64_t)reference->addend);
        const Piece *piece = is_relative_jump(spelling, reference, depth)
                                 ? spelling->piece
                                 : array_ended_by(spelling, reference, depth);
        piece = piece ? piece : piece_meant(spelling->code, reference);
        if (!reference->name && piece) {
            last_hash = piece == last ? last_hash : hash_target(spelling, piece);
            last = piece;
            wire_batch_put(&batch, last_hash);
            wire_batch_put(&batch, (uint64_t)reference->target - piece->offset);
            continue;
        }
        wire_batch_flush(&batch);
        if (reference->name)
            put_name(spelling->out, reference->name);
        else
            put_unnamed(spelling, reference, depth);
    }
    wire_batch_flush(&batch);
}

// What an instruction may hold: a number, or the distance from its piece's start to a function.
typedef struct {
    enum { HOLDS_NOTHING, HOLDS_NUMBER, HOLDS_TARGET } what;
    uint64_t value;
    uint32_t other_bits; // those of the 4 bytes that are no part of the value
} Operand;

// Nothing is disassembled, so a byte of another instruction can pass for an opcode. That is
// harmless: the function can only seem to have changed when it has not.
static Operand x86_operand(const uint8_t *bytes, size_t at)
{
    const uint8_t before = bytes[at - 1];
    const uint8_t earlier = at > 1 ? bytes[at - 2] : 0;
    const uint32_t word = GUINT32_FROM_LE(load_u32(bytes + at));
    if ((before & 0xf8) == 0xb8) // mov
        return (Operand){HOLDS_NUMBER, word};
    if ((before & 0xfe) == 0xe8 ||                       // call, jmp
        (earlier == 0x0f && (before & 0xf0) == 0x80) ||  // a conditional jump
        (earlier == X86_LEA && (before & 0xc7) == 0x05)) // lea
        return (Operand){HOLDS_TARGET, at + FIELD_SIZE + (uint64_t)(int32_t)word};
    return (Operand){HOLDS_NOTHING};
}

static Operand arm_operand(const uint8_t *bytes, size_t at)
{
    const uint32_t word = GUINT32_FROM_LE(load_u32(bytes + at));
    if (at % FIELD_SIZE == 0 && (word & 0xffe00000) == 0x52800000) // movz
        return (Operand){HOLDS_NUMBER, word >> 5 & 0xffff, word & 0xffe0001f};
    if (at % FIELD_SIZE == 0 && (word & 0x7c000000) == 0x14000000) // b, bl
        return (Operand){HOLDS_TARGET, at + (uint64_t)((int32_t)(word << 6) / 16),
                         word & 0xfc000000};
    return (Operand){HOLDS_NOTHING};
}

// The assembler resolves a call within a section itself, so no reference tells of it.
static uint64_t disguise_of(const Spelling *spelling, Operand operand)
{
    const Piece *own = spelling->piece;
    const Disguises *disguises = spelling->disguises;
    if (operand.what == HOLDS_NUMBER)
        return disguises->line ? disguises->line((uint32_t)operand.value, disguises->context) : 0;
    if (operand.what == HOLDS_NOTHING || operand.value < own->size)
        return 0;
    const uint64_t target = own->offset + operand.value;
    const Piece *callee = piece_before(spelling->code, own->section, target);
    return callee && callee->offset == target ? hash_target(spelling, callee) : 0;
}

static bool is_referenced(GArray *references, guint *cursor, uint64_t offset)
{
    while (*cursor < references->len &&
           g_array_index(references, Reference, *cursor).offset < offset)
        ++*cursor;
    return *cursor < references->len &&
           g_array_index(references, Reference, *cursor).offset == offset;
}

// `out` holds just the piece's bytes.
static void disguise_operands(const Spelling *spelling)
{
    const Piece *piece = spelling->piece;
    const bool is_x86 = spelling->code->machine == EM_X86_64;
    if (!is_x86 && spelling->code->machine != EM_AARCH64)
        return;
    GArray *references = spelling->code->sections[piece->section].references;
    guint cursor = seek_offset(references, piece->offset);
    for (size_t at = is_x86; at + FIELD_SIZE <= piece->bytes.size; at++) {
        const Operand operand =
            is_x86 ? x86_operand(piece->bytes.data, at) : arm_operand(piece->bytes.data, at);
        if (operand.what == HOLDS_NOTHING || is_referenced(references, &cursor, piece->offset + at))
            continue;
        const uint64_t disguise = disguise_of(spelling, operand);
        if (!disguise)
            continue;
        memcpy(spelling->out->data + at, &operand.other_bits, FIELD_SIZE);
        wire_put(spelling->out, disguise);
        at += FIELD_SIZE - 1;
    }
}

static uint64_t hash_piece(Spelling spelling)
{
    const Piece *piece = spelling.piece;
    g_autoptr(GByteArray) out = g_byte_array_sized_new((guint)(2 * piece->bytes.size));
    spelling.out = out;
    wire_put_raw(out, piece->bytes.data, piece->bytes.size);
    if (piece->is_code)
        disguise_operands(&spelling);
    wire_put(out, piece->size << 1 | piece->is_weak);
    put_references(&spelling, &spelling.code->sections[piece->section], piece->offset, piece->size,
                   0);
    return fingerprint_of(span_of(out));
}

uint64_t machine_code_hash(const MachineCode *code, const Piece *piece, const Disguises *disguises)
{
    return hash_piece((Spelling){code, piece, disguises});
}

static bool holds_data(const Section *section)
{
    return section->bytes.size && !(section->flags & SHF_EXECINSTR) &&
           !g_str_equal(section->name, FRAMES) && !g_str_has_prefix(section->name, HANDLERS);
}

static void erase(uint8_t *copy, uint64_t offset, size_t size)
{
    if (copy && size) // Only data has a copy.
        memset(copy + offset, 0, size);
}

uint64_t machine_code_hash_rest(const MachineCode *code)
{
    g_autoptr(GPtrArray) copies = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < code->section_count; i++) {
        const Span bytes = code->sections[i].bytes;
        g_ptr_array_add(copies,
                        holds_data(&code->sections[i]) ? g_memdup2(bytes.data, bytes.size) : NULL);
    }
    for (guint i = 0; i < code->pieces->len; i++) {
        const Piece *piece = &g_array_index(code->pieces, Piece, i);
        erase(copies->pdata[piece->section], piece->offset, piece->bytes.size);
    }
    for (size_t i = 0; i < code->section_count; i++) {
        const GArray *references = code->sections[i].references;
        for (guint r = 0; references && r < references->len; r++) {
            const Reference *reference = &g_array_index(references, Reference, r);
            if (copies->pdata[reference->section] && !piece_meant(code, reference))
                erase(copies->pdata[reference->section], (uint64_t)reference->target,
                      unnamed_meant(code, reference).size);
        }
    }
    uint64_t sum = 0;
    for (size_t i = 0; i < code->section_count; i++) {
        Span rest = {copies->pdata[i], copies->pdata[i] ? code->sections[i].bytes.size : 0};
        while (rest.size && !rest.data[0])
            rest = (Span){rest.data + 1, rest.size - 1};
        while (rest.size && !rest.data[rest.size - 1])
            rest.size--;
        sum += rest.size ? fingerprint_of(rest) : 0;
    }
    return sum;
}

uint64_t machine_code_hash_targets(const MachineCode *code, const char *section_prefix,
                                   bool (*is_ignored)(const char *name))
{
    g_autoptr(GByteArray) out = g_byte_array_new();
    for (size_t i = 0; i < code->section_count; i++) {
        const Section *section = &code->sections[i];
        if (!section->starts || !g_str_has_prefix(section->name, section_prefix))
            continue;
        for (guint r = 0; r < section->references->len; r++) {
            const Reference *reference = &g_array_index(section->references, Reference, r);
            const Piece *piece = piece_meant(code, reference);
            const char *name = piece ? piece->name : reference->name;
            if (name && !is_ignored(name))
                put_name(out, name);
        }
    }
    return fingerprint_of(span_of(out));
}
