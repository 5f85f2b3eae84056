#include "merge/formats/llvm/names.h"

#include "merge/base/wire.h"

#include <libdeflate.h>
#include <nettle/md5.h>

enum { NAMES_MAX = 4 * FUNCTIONS_MAX };

static uint8_t *put_span(uint8_t *at, Span span)
{
    at = wire_encode(at, span.size);
    return span.size ? mempcpy(at, span.data, span.size) : at;
}

void layout_set_names(Layout *layout, PackedNames names)
{
    layout->names = g_realloc(layout->names, names.functions.size + names.vtable_hashes.size +
                                                 names.vtables.size + 3 * (size_t)WIRE_NUMBER_MAX);
    uint8_t *start = (uint8_t *)layout->names;
    const uint8_t *end =
        put_span(put_span(put_span(start, names.functions), names.vtable_hashes), names.vtables);
    layout->names_size = (uint32_t)(end - start);
}

PackedNames layout_names(const Layout *layout)
{
    Wire in = wire_open((Span){(const uint8_t *)layout->names, layout->names_size});
    PackedNames names;
    names.functions = wire_get_span(&in);
    names.vtable_hashes = wire_get_span(&in);
    names.vtables = wire_get_span(&in);
    return in.failed ? (PackedNames){0} : names;
}

void names_pack(Span text, GByteArray *out)
{
    if (text.size == 0)
        return;
    wire_put(out, text.size);
    wire_put(out, 0);
    wire_put_raw(out, text.data, text.size);
}

uint64_t name_hash(Span name)
{
    struct md5_ctx context;
    uint8_t digest[WORD];
    md5_init(&context);
    md5_update(&context, name.size, name.data);
    md5_digest(&context, sizeof digest, digest);
    return load_word(digest);
}

static bool list_names(NameTable *table, uint32_t start)
{
    const GByteArray *text = table->text;
    while (start < text->len && table->by_hash.count < NAMES_MAX) {
        const uint8_t *name = text->data + start;
        const uint8_t *end = memchr(name, NAME_SEPARATOR, text->len - start);
        const uint32_t length = end ? (uint32_t)(end - name) : text->len - start;
        if (length)
            keyed_add(&table->by_hash, (Keyed){name_hash((Span){name, length}), start, length});
        start += length + 1;
    }
    return start >= text->len;
}

static bool add_chunk(NameTable *table, Wire *in, struct libdeflate_decompressor *decompressor)
{
    const uint32_t start = table->text->len;
    const size_t size = wire_get_up_to(in, IMAGE_SIZE_MAX - start);
    const size_t packed_size = wire_get_u32(in);
    const size_t stored = packed_size ? packed_size : size;
    if (in->failed || stored > wire_left(in) || size / DEFLATE_RATIO_MAX > stored)
        return false;
    g_byte_array_set_size(table->text, start + (guint)size);
    if (!packed_size && size)
        memcpy(table->text->data + start, in->at, size);
    if (packed_size && libdeflate_zlib_decompress(decompressor, in->at, stored,
                                                  table->text->data + start, size, NULL))
        return false;
    in->at += stored;
    while (wire_left(in) > 0 && *in->at == 0)
        in->at++;
    return list_names(table, start);
}

bool name_table_add(NameTable *table, Span chunks)
{
    if (!table->text)
        table->text = g_byte_array_sized_new(WORD);
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    bool sound = decompressor != NULL;
    for (Wire in = wire_open(chunks); sound && wire_left(&in) > 0;)
        sound = add_chunk(table, &in, decompressor);
    libdeflate_free_decompressor(decompressor);
    return sound;
}

void name_table_sort(NameTable *table)
{
    keyed_sort(table->by_hash.items, table->by_hash.count);
}

Span name_table_find(const NameTable *table, uint64_t hash)
{
    const Keyed *found = keyed_find(&table->by_hash, hash);
    return found ? name_table_at(table, (uint32_t)(found - table->by_hash.items)) : (Span){NULL, 0};
}

void name_table_clear(NameTable *table)
{
    g_clear_pointer(&table->text, g_byte_array_unref);
    g_free(table->by_hash.items);
}

bool name_table_of_functions(NameTable *table, const Layout *layout)
{
    if (!name_table_add(table, layout_names(layout).functions))
        return false;
    name_table_sort(table);
    for (uint32_t f = 0; f < layout->function_count; f++)
        if (!keyed_find(&table->by_hash, layout->functions[f].key))
            return false;
    return true;
}
