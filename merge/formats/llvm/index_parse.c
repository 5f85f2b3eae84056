// An index is read as one module, with its functions in the order of the file.
#include "merge/base/wire.h"
#include "merge/formats/llvm/index.h"
#include "merge/formats/llvm/names.h"
#include "merge/formats/llvm/values.h"

typedef struct {
    Counts *counts;
    Span file;
    uint32_t number;
    uint64_t counter_count;
    GByteArray *names;
    uint8_t *out; // for the next payload of values
} IndexParser;

static uint64_t get_word(Wire *in)
{
    uint64_t word = 0;
    wire_get_raw(in, &word, WORD);
    return word;
}

static Span get_items(Wire *in, uint64_t count, size_t size)
{
    if (count > wire_left(in) / size)
        wire_fail(in);
    const Span items = {in->at, in->failed ? 0 : count * size};
    in->at += items.size;
    return items;
}

static Wire wire_from(Span file, uint64_t offset)
{
    Wire in = wire_open(file);
    get_items(&in, offset, 1);
    return in;
}

// Whether a function is one of the variants that follow the one before it; see IndexVersion.
static bool is_variant(const Layout *layout, uint64_t key, uint64_t hash)
{
    const Function *last =
        layout->function_count ? &layout->functions[layout->function_count - 1] : NULL;
    return last && last->key == key && !(layout->version & FLAG_IR) && hash >> SHORT_HASH_BITS &&
           module_function_hash(last) == hash % (UINT64_C(1) << SHORT_HASH_BITS);
}

static ParseErrorKind read_function(IndexParser *parser, uint64_t key, Wire *in)
{
    Counts *counts = parser->counts;
    const uint64_t hash = get_word(in);
    const Span counters = get_items(in, get_word(in), WORD);
    const Span bitmap =
        get_items(in, parser->number >= INDEX_WITH_BITMAPS ? get_word(in) : 0, WORD);
    if (parser->number >= INDEX_WITH_UNIFORMITY && get_word(in))
        return PARSE_UNKNOWN_RECORD;
    ValueBlock block;
    if (in->failed || !counters.size || value_block_read(&block, (Span){in->at, wire_left(in)}) ||
        (block.sites[VALUES_VTABLES] && parser->number < INDEX_WITH_VTABLES))
        return PARSE_BAD_RECORD;
    in->at += block.size;
    if (is_variant(&counts->layout, key, hash)) {
        counts->layout.version |= VERSION_HAD_VARIANTS;
        return PARSE_OK;
    }

    Shape shape = {(uint32_t)(counters.size / WORD), (uint32_t)(bitmap.size / WORD)};
    memcpy(shape.sites, block.sites, sizeof shape.sites);
    parser->counter_count += shape.counters + shape.bitmap_bytes + shape_sites(&shape);
    if (parser->counter_count > COUNTERS_MAX || counts->layout.function_count == FUNCTIONS_MAX)
        return PARSE_TOO_LARGE;
    uint32_t record = layout_add_function(counts, key, hash, &shape);
    if (!counts_set_counters(counts, record++, counters.data))
        return PARSE_NEGATIVE_COUNT;
    const uint64_t bits = payload_sum(bitmap, &(uint64_t){0});
    if (bits > UINT8_MAX)
        return PARSE_BAD_RECORD;
    if (bitmap.size)
        counts->payloads[record++] = bits ? bitmap.data : NULL;
    parser->out = value_block_store(&block, (Translation){0}, counts, record, parser->out);
    return PARSE_OK;
}

static ParseErrorKind read_name(IndexParser *parser, Wire *in)
{
    const uint64_t key = get_word(in);
    const uint64_t name_size = get_word(in);
    const uint64_t data_size = get_word(in);
    const Span name = get_items(in, name_size, 1);
    Wire data = wire_open(get_items(in, data_size, 1));
    if (in->failed || !data_size)
        return PARSE_BAD_RECORD;
    wire_put_raw(parser->names, &(char){NAME_SEPARATOR}, parser->names->len > 0);
    wire_put_raw(parser->names, name.data, name.size);
    ParseErrorKind kind = PARSE_OK;
    while (!kind && wire_left(&data) > 0)
        kind = read_function(parser, key, &data);
    return kind;
}

static ParseError read_buckets(IndexParser *parser, Wire *in, uint64_t names)
{
    for (uint16_t in_bucket = 0; names > 0; names--, in_bucket--) {
        if (in_bucket == 0)
            wire_get_raw(in, &in_bucket, sizeof in_bucket);
        const size_t offset = (size_t)(in->at - parser->file.data);
        const ParseErrorKind kind = in_bucket ? read_name(parser, in) : PARSE_BAD_RECORD;
        if (kind)
            return (ParseError){kind, parser->counts->layout.function_count, offset};
    }
    return wire_left(in) < WORD
               ? NO_PARSE_ERROR
               : (ParseError){PARSE_BAD_RECORD, 0, (size_t)(in->at - parser->file.data)};
}

static void skip_summary(Wire *in)
{
    const uint64_t figures = get_word(in);
    const uint64_t cutoffs = get_word(in);
    get_items(in, figures, WORD);
    get_items(in, cutoffs, 3 * (size_t)WORD);
}

// One that starts with its size. `in` fails if the file ends before it does.
static Span get_section(Span file, uint64_t offset, Wire *in)
{
    if (!offset)
        return (Span){NULL, 0};
    Wire section = wire_from(file, offset);
    const Span bytes = get_items(&section, get_word(&section), 1);
    get_items(&section, padded(bytes.size) - bytes.size, 1);
    if (section.failed)
        wire_fail(in);
    return bytes;
}

ParseError index_parse(Counts *counts, Span file)
{
    const ParseError cut_short = {PARSE_CUT_SHORT, 0, file.size};
    if (file.size < 2 * (size_t)WORD)
        return cut_short;
    uint32_t version = 0;
    ParseError error =
        llvm_read_version(load_word(file.data + WORD), INDEX_OLDEST, INDEX_NEWEST, &version);
    if (error.kind)
        return error;
    Wire in = wire_open(file);
    uint64_t header[INDEX_FIELDS] = {0};
    wire_get_raw(&in, header, (size_t)index_field_count(version & VERSION_NUMBER) * WORD);
    skip_summary(&in);
    if (version & FLAG_CONTEXT)
        skip_summary(&in);
    Wire table = wire_from(file, header[INDEX_AT_TABLE]);
    const uint8_t *buckets_end = table.at;
    const uint64_t buckets = get_word(&table);
    const uint64_t name_count = get_word(&table);
    get_items(&table, buckets, WORD);
    get_section(file, header[INDEX_AT_BINARY_IDS], &table);
    const Span vtable_names = get_section(file, header[INDEX_AT_VTABLE_NAMES], &table);
    if (in.failed || table.failed)
        return cut_short;
    if (buckets_end < in.at || header[INDEX_AT_HASH_TYPE])
        return (ParseError){PARSE_BAD_RECORD, 0, (size_t)INDEX_AT_HASH_TYPE * WORD};
    in.end = buckets_end;

    layout_start(counts, version | VERSION_INDEXED);
    // Each site takes a byte or more. Pages that no values need are never touched.
    counts->converted = g_realloc(
        counts->converted, value_payloads_size(MIN(wire_left(&in), COUNTERS_MAX), file.size));
    g_autoptr(GByteArray) names = g_byte_array_new();
    IndexParser parser = {counts, file, version & VERSION_NUMBER, 0, names, counts->converted};
    if ((error = read_buckets(&parser, &in, name_count)).kind)
        return error;
    g_autoptr(GByteArray) packed = g_byte_array_new();
    names_pack(span_of(names), packed);
    layout_set_names(&counts->layout, (PackedNames){span_of(packed), .vtables = vtable_names});
    layout_seal(counts);
    counts->image = file;
    return NO_PARSE_ERROR;
}
