// The image has no binary ids, and its addresses are made up: each function and vtable lies at a
// multiple of 8 that its position gives. So equal counts are equal bytes.
#include "merge/base/wire.h"
#include "merge/formats/llvm/names.h"
#include "merge/formats/llvm/raw.h"
#include "merge/formats/llvm/values.h"

typedef struct {
    const Tally *tally;
    RawGeometry raw;
    PackedNames names;
    uint64_t header[HEADER_FIELDS];
    KeyedList positions[VALUE_KINDS]; // by the hash of a name; made when first needed
    GByteArray *out;
} RawWriter;

static uint64_t made_up_address(uint64_t position)
{
    return (position + 1) * WORD;
}

static uint64_t address_named(ValueKind kind, uint64_t hash, void *context)
{
    RawWriter *writer = context;
    const Layout *layout = writer->tally->layout;
    KeyedList *list = &writer->positions[kind];
    if (list->count == 0) {
        const uint64_t count =
            writer->header[kind == VALUES_CALLS ? HEADER_FUNCTIONS : HEADER_VTABLES];
        for (uint32_t i = 0; i < count; i++)
            keyed_add(list,
                      (Keyed){kind == VALUES_CALLS
                                  ? layout->functions[i].key
                                  : load_word(writer->names.vtable_hashes.data + (size_t)i * WORD),
                              i});
        keyed_sort(list->items, list->count);
    }
    const Keyed *found = keyed_find(list, hash);
    return found ? made_up_address(found->owner) : 0;
}

// Appends zeros, up to a multiple of 8, and returns where they start.
static guint add_section(GByteArray *out, uint64_t size)
{
    const guint start = out->len;
    g_byte_array_set_size(out, start + (guint)padded(size));
    memset(out->data + start, 0, padded(size));
    return start;
}

static void put_section(GByteArray *out, Span bytes)
{
    const guint start = add_section(out, bytes.size);
    if (bytes.size)
        memcpy(out->data + start, bytes.data, bytes.size);
}

static void put_low_bytes(uint8_t *at, uint64_t number, size_t size)
{
    memcpy(at, &number, size);
}

static void put_header(RawWriter *writer)
{
    const Layout *layout = writer->tally->layout;
    uint64_t *header = writer->header;
    for (uint32_t r = 0; r < layout->record_count; r++) {
        const Record record = layout->records[r];
        header[HEADER_COUNTERS] += record.kind == KIND_ARCS ? record.size : 0;
        header[HEADER_BITMAP_SIZE] += record.kind == KIND_CONDITIONS ? record.size : 0;
    }
    const uint64_t counters_size = header[HEADER_COUNTERS] * writer->raw.counter_size;
    header[HEADER_MAGIC] = layout->version & VERSION_NARROW ? NARROW_RAW_MAGIC : RAW_MAGIC;
    header[HEADER_VERSION] = version_word(layout->version & VERSION_NUMBER, layout->version);
    header[HEADER_FUNCTIONS] = layout->function_count;
    header[HEADER_PAD_AFTER_COUNTERS] = padded(counters_size) - counters_size;
    header[HEADER_PAD_AFTER_BITMAP] =
        padded(header[HEADER_BITMAP_SIZE]) - header[HEADER_BITMAP_SIZE];
    header[HEADER_NAMES_SIZE] = writer->names.functions.size;
    header[HEADER_COUNTERS_DELTA] = (uint64_t)layout->function_count * writer->raw.record_size;
    header[HEADER_BITMAP_DELTA] = header[HEADER_COUNTERS_DELTA] + padded(counters_size);
    if (header_has(layout->version, HEADER_VTABLES)) {
        header[HEADER_VTABLES] = writer->names.vtable_hashes.size / WORD;
        header[HEADER_VTABLE_NAMES_SIZE] = writer->names.vtables.size;
    }
    header[HEADER_LAST_VALUE_KIND] = writer->raw.value_kinds - 1;
    for (HeaderField field = 0; field < HEADER_FIELDS; field++)
        if (header_has(layout->version, field))
            wire_put_raw(writer->out, &header[field], WORD);
}

static void put_functions(const RawWriter *writer)
{
    const RawGeometry *raw = &writer->raw;
    const Layout *layout = writer->tally->layout;
    const uint64_t *header = writer->header;
    const guint start =
        add_section(writer->out, header[HEADER_BITMAP_DELTA] + header[HEADER_BITMAP_SIZE]);
    uint8_t *record = writer->out->data + start;
    uint8_t *counters = record + header[HEADER_COUNTERS_DELTA];
    uint8_t *bitmap = record + header[HEADER_BITMAP_DELTA];
    for (uint32_t f = 0; f < layout->function_count; f++, record += raw->record_size) {
        const Function *function = &layout->functions[f];
        const FunctionCounts held = function_counts(writer->tally, function);
        put_low_bytes(record, function->key, WORD);
        put_low_bytes(record + WORD, module_function_hash(function), WORD);
        put_low_bytes(record + raw->counters_at, (uint64_t)(counters - record), raw->pointer_size);
        put_low_bytes(record + raw->address_at, made_up_address(f), raw->pointer_size);
        put_low_bytes(record + raw->counter_count_at, held.shape.counters, sizeof(uint32_t));
        for (ValueKind kind = 0; kind < raw->value_kinds; kind++)
            put_low_bytes(record + raw->sites_at + kind * sizeof(uint16_t), held.shape.sites[kind],
                          sizeof(uint16_t));
        if (held.shape.bitmap_bytes) {
            put_low_bytes(record + raw->bitmap_at, (uint64_t)(bitmap - record), raw->pointer_size);
            put_low_bytes(record + raw->bitmap_size_at, held.shape.bitmap_bytes, sizeof(uint32_t));
        }
        for (uint32_t i = 0; raw->counter_size == 1 && i < held.shape.counters; i++)
            counters[i] = held.counters && held.counters[i] ? 0 : UINT8_MAX;
        if (raw->counter_size == WORD && held.counters)
            memcpy(counters, held.counters, (size_t)held.shape.counters * WORD);
        for (uint32_t i = 0; held.bitmap && i < held.shape.bitmap_bytes; i++)
            bitmap[i] = (uint8_t)held.bitmap[i];
        counters += (size_t)held.shape.counters * raw->counter_size;
        bitmap += held.shape.bitmap_bytes;
    }
}

static void put_vtables(const RawWriter *writer)
{
    const RawGeometry *raw = &writer->raw;
    for (uint64_t i = 0; i < writer->header[HEADER_VTABLES]; i++) {
        const guint start = add_section(writer->out, raw->vtable_size);
        uint8_t *vtable = writer->out->data + start;
        memcpy(vtable, writer->names.vtable_hashes.data + i * WORD, WORD);
        put_low_bytes(vtable + WORD, made_up_address(i), raw->pointer_size);
        put_low_bytes(vtable + WORD + raw->pointer_size, WORD, sizeof(uint32_t));
    }
    put_section(writer->out,
                (Span){writer->names.vtables.data, writer->header[HEADER_VTABLE_NAMES_SIZE]});
}

GBytes *raw_write(const Tally *tally)
{
    const Layout *layout = tally->layout;
    RawWriter writer = {tally, raw_geometry(layout->version), layout_names(layout),
                        .out = g_byte_array_new()};
    put_header(&writer);
    put_functions(&writer);
    put_section(writer.out, writer.names.functions);
    put_vtables(&writer);
    for (uint32_t f = 0; f < layout->function_count; f++) {
        const FunctionCounts held = function_counts(tally, &layout->functions[f]);
        if (shape_sites(&held.shape))
            value_block_write(&held, (Translation){address_named, &writer}, writer.out);
    }
    for (ValueKind kind = 0; kind < VALUE_KINDS; kind++)
        g_free(writer.positions[kind].items);
    return g_byte_array_free_to_bytes(writer.out);
}
