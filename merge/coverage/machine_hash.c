#include "merge/coverage/machine_hash.h"

#include "merge/base/digest.h"
#include "merge/base/wire.h"
#include "merge/coverage/machine_code_private.h"

enum {
    X86_LEA = 0x8d,
    DEPTH_MAX = 2,      // of unnamed data that points to unnamed data
    UNNAMED_MAX = 65536 // bytes that count for a piece, since each reference reads them again
};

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
