#include "merge/base/wire.h"
#include "merge/formats/llvm/index.h"
#include "merge/formats/llvm/names.h"
#include "merge/formats/llvm/values.h"

#include <stdlib.h>

typedef struct {
    IndexPart *parts; // those that go in, newest first
    NameTable *names; // of each, once needed: most of an older build's are in a newer one
    uint32_t part_count;
    uint32_t flags;
    IndexVersion version;
    unsigned bucket_bits;
    KeyedList functions;       // by bucket and name, each with its part and its index there
    IndexSummary summaries[2]; // The second is of the context-sensitive stage.
    GByteArray *out;
} IndexWriter;

static void put_word(GByteArray *out, uint64_t word)
{
    wire_put_raw(out, &word, WORD);
}

static void put_zeros(GByteArray *out, size_t size)
{
    const guint start = out->len;
    g_byte_array_set_size(out, start + (guint)size);
    memset(out->data + start, 0, size);
}

// `words` is NULL for zeros.
static void put_list(GByteArray *out, const uint64_t *words, uint32_t count)
{
    put_word(out, count);
    if (words)
        wire_put_raw(out, words, (size_t)count * WORD);
    else
        put_zeros(out, (size_t)count * WORD);
}

static const Function *function_of(const IndexWriter *writer, const Keyed *item)
{
    return &writer->parts[item->owner].tally->layout->functions[item->value];
}

static uint64_t hash_of(const IndexWriter *writer, const Keyed *item)
{
    return module_function_hash(function_of(writer, item));
}

static void put_counts(IndexWriter *writer, uint64_t hash, const FunctionCounts *counts)
{
    // Even without such a stage, compilers expect the first summary to leave these out.
    index_summary_add(&writer->summaries[hash >> SHORT_HASH_BITS & 1], counts);
    const uint64_t variants =
        writer->version.has_variants && hash_may_be_cut(hash) ? HASH_VARIANTS : 1;
    for (uint64_t variant = 0; variant < variants; variant++) {
        put_word(writer->out, hash | variant << SHORT_HASH_BITS);
        put_list(writer->out, counts->counters, counts->shape.counters);
        if (writer->version.number >= INDEX_WITH_BITMAPS)
            put_list(writer->out, counts->bitmap, counts->shape.bitmap_bytes);
        value_block_write(counts, (Translation){0}, writer->out);
    }
}

// Adds up the copies of one function, as far as they have the records of the first.
static void put_function(IndexWriter *writer, const Keyed *copies, uint32_t count)
{
    const Tally *first = writer->parts[copies->owner].tally;
    Function function = *function_of(writer, copies);
    if (count == 1) {
        const FunctionCounts counts = function_counts(first, &function);
        put_counts(writer, module_function_hash(&function), &counts);
        return;
    }
    const Layout alone = {.dialect = first->layout->dialect,
                          .record_count = function.record_count,
                          .records = first->layout->records + function.first_record};
    g_autoptr(Tally) sum = tally_new(&alone);
    for (const Keyed *copy = copies; copy < copies + count; copy++) {
        const Tally *tally = writer->parts[copy->owner].tally;
        const RecordRange range = function_records(function_of(writer, copy));
        if (tally->layout->records[range.first].size != alone.records->size)
            continue;
        for (uint32_t r = 0; r < alone.record_count; r++) {
            const uint32_t at =
                layout_find_record(tally->layout, range, (Kind)alone.records[r].kind);
            if (at != NO_RECORD && tally->layout->records[at].size == alone.records[r].size)
                tally_add_block(sum, r, tally->blocks[at], 1);
        }
    }
    function.first_record = 0;
    const FunctionCounts counts = function_counts(sum, &function);
    put_counts(writer, module_function_hash(&function), &counts);
}

// Puts all functions of one name. It sorts them by their hashes, which become their keys.
static void put_name(IndexWriter *writer, Keyed *items, uint32_t count)
{
    GByteArray *out = writer->out;
    const uint64_t key = function_of(writer, items)->key;
    NameTable *names = &writer->names[items->owner];
    if (!names->text)
        name_table_of_functions(names, writer->parts[items->owner].tally->layout);
    const Span name = name_table_find(names, key);
    wire_put_raw(out, (const uint64_t[]){key, name.size, 0}, 3 * (size_t)WORD);
    const guint size_at = out->len - WORD;
    wire_put_raw(out, name.data, name.size);
    const guint start = out->len;
    for (uint32_t i = 0; i < count; i++)
        items[i].key = hash_of(writer, &items[i]);
    keyed_sort(items, count);
    for (uint32_t first = 0, end; first < count; first = end) {
        end = keyed_run_end(items, count, first);
        put_function(writer, items + first, end - first);
    }
    memcpy(out->data + size_at, &(uint64_t){out->len - start}, WORD);
}

// Returns where the table starts.
static uint64_t put_buckets_and_table(IndexWriter *writer)
{
    GByteArray *out = writer->out;
    const KeyedList *list = &writer->functions;
    const size_t buckets = (size_t)1 << writer->bucket_bits;
    g_autofree uint64_t *offsets = g_new0(uint64_t, buckets);
    uint64_t names = 0;
    uint16_t in_bucket = 0;
    for (uint32_t first = 0, end; first < list->count; first = end, names++) {
        uint64_t *offset = &offsets[list->items[first].key >> (64 - writer->bucket_bits)];
        if (!*offset) {
            *offset = out->len;
            in_bucket = 0;
            put_zeros(out, sizeof in_bucket);
        }
        in_bucket++;
        memcpy(out->data + *offset, &in_bucket, sizeof in_bucket);
        end = keyed_run_end(list->items, list->count, first);
        put_name(writer, list->items + first, end - first);
    }
    put_zeros(out, padded(out->len) - out->len);
    const uint64_t table = out->len;
    put_word(out, buckets);
    put_word(out, names);
    wire_put_raw(out, offsets, buckets * WORD);
    return table;
}

static void put_vtable_names(const IndexWriter *writer)
{
    g_auto(NameTable) table = {0};
    for (uint32_t i = 0; i < writer->part_count; i++)
        name_table_add(&table, layout_names(writer->parts[i].tally->layout).vtables);
    name_table_sort(&table);
    g_autoptr(GByteArray) text = g_byte_array_new();
    const KeyedList *list = &table.by_hash;
    for (uint32_t i = 0; i < list->count; i = keyed_run_end(list->items, list->count, i)) {
        const Span name = name_table_at(&table, i);
        wire_put_raw(text, &(char){NAME_SEPARATOR}, i > 0);
        wire_put_raw(text, name.data, name.size);
    }
    g_autoptr(GByteArray) packed = g_byte_array_new();
    names_pack(span_of(text), packed);
    put_word(writer->out, packed->len);
    wire_put_raw(writer->out, packed->data, packed->len);
    put_zeros(writer->out, padded(packed->len) - packed->len);
}

static int newest_first(const void *a, const void *b)
{
    const IndexPart *x = a;
    const IndexPart *y = b;
    return x->time != y->time ? COMPARE(y->time, x->time)
                              : COMPARE(x->tally->layout->checksum, y->tally->layout->checksum);
}

static void choose_parts(IndexWriter *writer, const IndexPart *parts, uint32_t count)
{
    for (const IndexPart *part = parts; part < parts + count; part++) {
        const Layout *layout = part->tally->layout;
        if (!modules_are_of_one_kind(layout, parts->tally->layout) || !layout_has_shapes(layout))
            continue;
        for (uint32_t f = 0; f < layout->function_count; f++)
            if (!part->is_replaced ||
                part->tally->blocks[layout->functions[f].first_record].counters)
                keyed_add(&writer->functions,
                          (Keyed){layout->functions[f].key, writer->part_count, f});
        writer->flags |= layout->version & ALL_FLAGS;
        writer->parts[writer->part_count++] = *part;
    }
}

// A bucket is the low bits of a key, so those are rotated to the top.
static void sort_into_buckets(IndexWriter *writer)
{
    KeyedList *list = &writer->functions;
    keyed_sort(list->items, list->count);
    gulong names = 0;
    for (uint32_t i = 0; i < list->count; i = keyed_run_end(list->items, list->count, i))
        names++;
    const unsigned bits = writer->bucket_bits = g_bit_storage(names + names / 3);
    for (Keyed *item = list->items; item && item < list->items + list->count; item++)
        item->key = item->key >> bits | item->key << (64 - bits);
    keyed_sort(list->items, list->count);
}

GBytes *modules_write_index(IndexPart *parts, uint32_t count)
{
    qsort(parts, count, sizeof *parts, newest_first);
    g_autofree IndexPart *chosen = g_new0(IndexPart, count);
    g_autofree NameTable *names = g_new0(NameTable, count);
    IndexWriter writer = {chosen, names, .out = g_byte_array_new()};
    GByteArray *out = writer.out;
    choose_parts(&writer, parts, count);
    sort_into_buckets(&writer);
    writer.version = index_version_for(chosen, writer.part_count);

    const uint32_t number = writer.version.number;
    const size_t header_size = (size_t)index_field_count(number) * WORD;
    const size_t summary_size = (size_t)SUMMARY_WORDS * WORD;
    const bool has_context = writer.flags & FLAG_CONTEXT;
    uint64_t header[INDEX_FIELDS] = {INDEX_MAGIC, version_word(number, writer.flags)};
    put_zeros(out, header_size + (has_context ? 2 : 1) * summary_size);
    header[INDEX_AT_TABLE] = put_buckets_and_table(&writer);
    header[INDEX_AT_BINARY_IDS] = out->len;
    if (index_field_count(number) > INDEX_AT_BINARY_IDS)
        put_word(out, 0);
    header[INDEX_AT_VTABLE_NAMES] = out->len;
    if (number >= INDEX_WITH_VTABLES)
        put_vtable_names(&writer);

    memcpy(out->data, header, header_size);
    index_summary_finish(&writer.summaries[0], out->data + header_size);
    if (has_context)
        index_summary_finish(&writer.summaries[1], out->data + header_size + summary_size);
    g_free(writer.summaries[1].counts.items);
    g_free(writer.functions.items);
    for (uint32_t i = 0; i < writer.part_count; i++)
        name_table_clear(&names[i]);
    return g_byte_array_free_to_bytes(out);
}
