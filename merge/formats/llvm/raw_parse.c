#include "merge/formats/llvm/names.h"
#include "merge/formats/llvm/raw.h"
#include "merge/formats/llvm/values.h"

// The words of a record that are the same in every run, and where they lead.
typedef struct {
    uint64_t key, hash, counters_pointer, sizes[2];
    uint32_t first_counter, first_record;
} Likeness;

// Many dumps in a row are of one module. This is kept of them in Counts.for_next, as one block.
typedef struct {
    uint64_t counters_delta, counters; // as in the header
    uint64_t site_count;
    uint32_t valued_count;
    uint32_t *valued;     // the functions that have sites
    uint32_t *by_address; // see slot_of
    Likeness functions[]; // and one more, for the end of the counters and records
} Remembered;

typedef struct {
    Counts *counts;
    Span file;
    size_t at; // how far the image has been read
    bool is_cut_short;
    uint64_t header[HEADER_FIELDS];
    RawGeometry raw;
    Span records, counters, bitmaps, names, vtables, vtable_names;

    uint64_t counter_count, bitmap_size, site_count; // of all functions
    KeyedList valued;                                // the functions that have sites, as owners

    // Each is made when the first value needs it.
    uint32_t *by_address;
    KeyedList vtables_by_address;
} RawParser;

static void parser_clear(RawParser *parser)
{
    g_free(parser->valued.items);
    g_free(parser->by_address);
    g_free(parser->vtables_by_address.items);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RawParser, parser_clear)

static Span take(RawParser *parser, uint64_t count, size_t size)
{
    parser->is_cut_short |= count > (parser->file.size - parser->at) / size;
    const Span taken = {parser->file.data + parser->at, parser->is_cut_short ? 0 : count * size};
    parser->at += taken.size;
    return taken;
}

static Span take_padded(RawParser *parser, uint64_t size)
{
    const Span taken = take(parser, size, 1);
    take(parser, padded(taken.size) - taken.size, 1);
    return taken;
}

static ParseError cut_short(const RawParser *parser)
{
    return (ParseError){PARSE_CUT_SHORT, 0, parser->file.size};
}

static ParseError read_header(RawParser *parser, uint32_t *version)
{
    const uint8_t *start = parser->file.data + parser->at;
    if (parser->file.size - parser->at < 2 * (size_t)WORD)
        return cut_short(parser);
    const uint64_t magic = load_word(start);
    if (GUINT64_SWAP_LE_BE(magic) == RAW_MAGIC || GUINT64_SWAP_LE_BE(magic) == NARROW_RAW_MAGIC)
        return (ParseError){PARSE_UNMERGEABLE, UNMERGEABLE_BYTE_ORDER};
    if (magic != RAW_MAGIC && magic != NARROW_RAW_MAGIC)
        return (ParseError){parser->at ? PARSE_BAD_RECORD : PARSE_BAD_MAGIC, load_u32(start),
                            parser->at};
    const ParseError error =
        llvm_read_version(load_word(start + WORD), RAW_OLDEST, RAW_NEWEST, version);
    if (error.kind)
        return error;
    *version |= magic == NARROW_RAW_MAGIC ? VERSION_NARROW : 0;
    parser->raw = raw_geometry(*version);
    for (HeaderField field = 0; field < HEADER_FIELDS; field++) {
        const Span word = take(parser, header_has(*version, field), WORD);
        parser->header[field] = word.size ? load_word(word.data) : 0;
    }
    return parser->is_cut_short ? cut_short(parser) : NO_PARSE_ERROR;
}

static ParseError find_sections(RawParser *parser)
{
    const uint64_t *header = parser->header;
    if (header[HEADER_UNIFORM_COUNTERS] ||
        header[HEADER_LAST_VALUE_KIND] != parser->raw.value_kinds - 1)
        return (ParseError){PARSE_UNMERGEABLE, UNMERGEABLE_KIND};
    if (!header[HEADER_FUNCTIONS] && header[HEADER_COUNTERS] && !header[HEADER_NAMES_SIZE])
        return (ParseError){PARSE_UNMERGEABLE, UNMERGEABLE_CORRELATED};
    take(parser, header[HEADER_IDS_SIZE], 1);
    parser->records = take(parser, header[HEADER_FUNCTIONS], parser->raw.record_size);
    take(parser, header[HEADER_PAD_BEFORE_COUNTERS], 1);
    parser->counters = take(parser, header[HEADER_COUNTERS], parser->raw.counter_size);
    take(parser, header[HEADER_PAD_AFTER_COUNTERS], 1);
    parser->bitmaps = take(parser, header[HEADER_BITMAP_SIZE], 1);
    take(parser, header[HEADER_PAD_AFTER_BITMAP], 1);
    take(parser, header[HEADER_PAD_AFTER_UNIFORM], 1);
    parser->names = take_padded(parser, header[HEADER_NAMES_SIZE]);
    parser->vtables = take(parser, header[HEADER_VTABLES], parser->raw.vtable_size);
    parser->vtable_names = take_padded(parser, header[HEADER_VTABLE_NAMES_SIZE]);
    if (parser->is_cut_short)
        return cut_short(parser);
    return header[HEADER_FUNCTIONS] > FUNCTIONS_MAX ? (ParseError){PARSE_TOO_LARGE}
                                                    : NO_PARSE_ERROR;
}

static inline uint64_t load_pointer(const RawGeometry *raw, const uint8_t *at)
{
    return raw->pointer_size == WORD ? load_word(at) : load_u32(at);
}

static inline const uint8_t *record_of(const RawParser *parser, uint32_t function)
{
    return parser->records.data + (size_t)function * parser->raw.record_size;
}

static inline Shape shape_of(const RawGeometry *raw, const uint8_t *record)
{
    const uint32_t two_kinds = load_u32(record + raw->sites_at);
    return (Shape){load_u32(record + raw->counter_count_at),
                   raw->bitmap_size_at ? load_u32(record + raw->bitmap_size_at) : 0,
                   {two_kinds & UINT16_MAX, two_kinds >> 16,
                    raw->value_kinds == VALUE_KINDS
                        ? load_u32(record + raw->sites_at + sizeof(uint32_t)) & UINT16_MAX
                        : 0}};
}

// Follows a pointer of a record to `size` bytes of a section. NULL if they are not in it.
static inline const uint8_t *follow(const RawParser *parser, const uint8_t *record,
                                    uint32_t pointer_at, HeaderField delta, Span section,
                                    uint64_t size)
{
    uint64_t offset = load_pointer(&parser->raw, record + pointer_at) - parser->header[delta] +
                      (uint64_t)(record - parser->records.data);
    offset = parser->raw.pointer_size == WORD ? offset : (uint32_t)offset;
    return offset <= section.size && size <= section.size - offset ? section.data + offset : NULL;
}

// Bytes are left as payloads here, and widened once their number is known.
static ParseError read_functions(RawParser *parser)
{
    Counts *counts = parser->counts;
    const RawGeometry raw = parser->raw;
    for (uint32_t f = 0; f < parser->header[HEADER_FUNCTIONS]; f++) {
        const uint8_t *record = record_of(parser, f);
        const size_t offset = (size_t)(record - parser->file.data);
        const Shape shape = shape_of(&raw, record);
        const uint8_t *counters =
            follow(parser, record, raw.counters_at, HEADER_COUNTERS_DELTA, parser->counters,
                   (uint64_t)shape.counters * raw.counter_size);
        const uint8_t *bitmap = shape.bitmap_bytes
                                    ? follow(parser, record, raw.bitmap_at, HEADER_BITMAP_DELTA,
                                             parser->bitmaps, shape.bitmap_bytes)
                                    : NULL;
        parser->counter_count += shape.counters;
        parser->bitmap_size += shape.bitmap_bytes;
        parser->site_count += shape_sites(&shape);
        // The records of a weak function share counters, but a small file cannot claim many.
        if (!counters || !shape.counters || (shape.bitmap_bytes && !bitmap) ||
            parser->counter_count + parser->bitmap_size > parser->at)
            return (ParseError){PARSE_BAD_RECORD, f, offset};
        if (parser->counter_count + parser->bitmap_size + parser->site_count > COUNTERS_MAX)
            return (ParseError){PARSE_TOO_LARGE};
        const uint32_t first =
            layout_add_function(counts, load_word(record), load_word(record + WORD), &shape);
        if (raw.counter_size == 1)
            counts->payloads[first] = counters;
        else if (!counts_set_counters(counts, first, counters))
            return (ParseError){PARSE_NEGATIVE_COUNT, f, offset};
        if (bitmap)
            counts->payloads[first + 1] = bitmap;
        if (shape_sites(&shape))
            keyed_add(&parser->valued, (Keyed){.owner = f});
    }
    return NO_PARSE_ERROR;
}

static bool is_like_last_image(const RawParser *parser, uint32_t version)
{
    const Layout *layout = &parser->counts->layout;
    if (!parser->counts->image.data || layout->dialect != llvm_dialect(version) ||
        layout->version != version || layout->function_count != parser->header[HEADER_FUNCTIONS])
        return false;
    const PackedNames names = layout_names(layout);
    return parser->raw.counter_size == WORD && parser->raw.pointer_size == WORD &&
           !parser->bitmaps.size && !parser->vtables.size && !parser->vtable_names.size &&
           !names.vtable_hashes.size && !names.vtables.size && names.functions.size &&
           names.functions.size == parser->names.size &&
           memcmp(names.functions.data, parser->names.data, parser->names.size) == 0;
}

// Of each counter, the sum of those before it. NULL if that could wrap. A loop for each function
// would end at another length each time, which processors cannot foresee.
static uint64_t *running_sums(Span counters)
{
    const size_t count = counters.size / WORD;
    g_autofree uint64_t *sums = g_new(uint64_t, count + 1);
    uint64_t bits = 0;
    uint64_t sum = sums[0] = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        const uint64_t counter = load_word(counters.data + i * WORD);
        bits |= counter;
        sums[i + 1] = sum += counter;
    }
    return bits <= COUNT_MAX / COUNTERS_MAX ? g_steal_pointer(&sums) : NULL;
}

static inline Likeness likeness_of(const RawGeometry *raw, const uint8_t *record)
{
    return (Likeness){
        load_word(record),
        load_word(record + WORD),
        load_word(record + 2 * (size_t)WORD),
        {load_word(record + raw->counter_count_at), load_word(record + raw->record_size - WORD)}};
}

// As read_functions, but several times as quick. False unless the layout is the one of before.
static bool read_same_functions(RawParser *parser)
{
    Counts *counts = parser->counts;
    const Remembered *known = counts->for_next;
    if (!known || known->counters_delta != parser->header[HEADER_COUNTERS_DELTA] ||
        known->counters != parser->header[HEADER_COUNTERS])
        return false;
    g_autofree uint64_t *sums = running_sums(parser->counters);
    if (!sums)
        return false;
    const RawGeometry raw = parser->raw;
    const uint8_t **payloads = counts->payloads;
    const uint8_t *counters = parser->counters.data;
    const uint8_t *record = parser->records.data;
    const Likeness *end = known->functions + counts->layout.function_count;
    uint64_t differences = 0;
    for (const Likeness *old = known->functions; old < end; old++, record += raw.record_size) {
        const Likeness new = likeness_of(&raw, record);
        differences |= (new.key ^ old->key) | (new.hash ^ old->hash) |
                       (new.counters_pointer ^ old->counters_pointer) |
                       (new.sizes[0] ^ old->sizes[0]) | (new.sizes[1] ^ old->sizes[1]);
        const uint8_t *own = counters + (size_t)old->first_counter * WORD;
        payloads[old->first_record] =
            sums[old[1].first_counter] != sums[old->first_counter] ? own : NULL;
    }
    for (uint32_t i = 0; i < known->valued_count; i++) {
        const Likeness *function = &known->functions[known->valued[i]];
        for (uint32_t r = function->first_record + 1; r < function[1].first_record; r++)
            payloads[r] = NULL;
        keyed_add(&parser->valued, (Keyed){.owner = known->valued[i]});
    }
    parser->site_count = known->site_count;
    parser->counter_count = end->first_counter;
    counts->runs = 1;
    counts->arcs = sums[end->first_counter];
    return !differences;
}

// A counter of one byte is 0 once its code has run.
static uint8_t *widen_bytes(const RawParser *parser, uint8_t *out)
{
    Counts *counts = parser->counts;
    for (uint32_t r = 0; r < counts->layout.record_count; r++) {
        const Record record = counts->layout.records[r];
        const uint8_t *bytes = counts->payloads[r];
        if (!bytes || (record.kind == KIND_ARCS && parser->raw.counter_size == WORD))
            continue;
        uint8_t *start = out;
        uint64_t sum = 0;
        for (uint32_t i = 0; i < record.size; i++) {
            const uint64_t counter = record.kind == KIND_ARCS ? bytes[i] == 0 : bytes[i];
            out = store_counter(out, counter);
            sum += counter;
        }
        counts->payloads[r] = sum ? start : NULL;
        counts->arcs += record.kind == KIND_ARCS ? sum : 0;
    }
    return out;
}

static uint64_t address_of(const RawParser *parser, uint32_t function)
{
    return load_pointer(&parser->raw, record_of(parser, function) + parser->raw.address_at);
}

static unsigned address_bits(const RawParser *parser)
{
    return g_bit_storage(parser->counts->layout.function_count) + 1;
}

// In a hash table of one more than the index of a function: the slot of the first at this address,
// or an empty one. The distance from the module's names finds the same slot in every run.
static uint32_t *slot_of(const RawParser *parser, uint32_t *table, uint64_t address)
{
    const unsigned bits = address_bits(parser);
    const uint64_t distance = address - parser->header[HEADER_NAMES_DELTA];
    uint32_t at = (uint32_t)(distance * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits));
    while (table[at] && address_of(parser, table[at] - 1) != address)
        at = (at + 1) & ((1U << bits) - 1);
    return &table[at];
}

static void list_addresses(const RawParser *parser, uint32_t *table)
{
    for (uint32_t f = parser->counts->layout.function_count; f-- > 0;)
        if (address_of(parser, f))
            *slot_of(parser, table, address_of(parser, f)) = f + 1;
}

// The table of an earlier image is right wherever it finds anything.
static uint64_t function_at(RawParser *parser, uint64_t address)
{
    const Remembered *known = parser->counts->for_next;
    uint32_t found = known && address ? *slot_of(parser, known->by_address, address) : 0;
    if (!found && !parser->by_address) {
        parser->by_address = g_new0(uint32_t, (size_t)1 << address_bits(parser));
        list_addresses(parser, parser->by_address);
    }
    found = found ? found : *slot_of(parser, parser->by_address, address);
    return found ? parser->counts->layout.functions[found - 1].key : 0;
}

// For a layout that read_functions has made. NULL unless its counters lie in the order of their
// records.
static Remembered *remember(const RawParser *parser)
{
    const Layout *layout = &parser->counts->layout;
    const uint32_t count = layout->function_count;
    const size_t numbers = parser->valued.count + ((size_t)1 << address_bits(parser));
    g_autofree Remembered *known =
        g_malloc0(sizeof *known + (count + 1) * sizeof(Likeness) + numbers * sizeof(uint32_t));
    uint32_t *valued = (uint32_t *)(known->functions + count + 1);
    *known = (Remembered){parser->header[HEADER_COUNTERS_DELTA],
                          parser->header[HEADER_COUNTERS],
                          parser->site_count,
                          parser->valued.count,
                          valued,
                          valued + parser->valued.count};
    uint32_t next = 0;
    for (uint32_t f = 0; f < count; f++) {
        const uint8_t *record = record_of(parser, f);
        if (follow(parser, record, parser->raw.counters_at, HEADER_COUNTERS_DELTA, parser->counters,
                   0) != parser->counters.data + (size_t)next * WORD)
            return NULL;
        known->functions[f] = likeness_of(&parser->raw, record);
        known->functions[f].first_counter = next;
        known->functions[f].first_record = layout->functions[f].first_record;
        next += layout->records[layout->functions[f].first_record].size;
    }
    known->functions[count] = (Likeness){.first_counter = next, layout->record_count};
    for (uint32_t i = 0; i < parser->valued.count; i++)
        valued[i] = parser->valued.items[i].owner;
    list_addresses(parser, known->by_address);
    return g_steal_pointer(&known);
}

static uint64_t vtable_at(RawParser *parser, uint64_t address)
{
    KeyedList *list = &parser->vtables_by_address;
    const RawGeometry *raw = &parser->raw;
    if (list->count == 0) {
        for (uint32_t at = 0; at < parser->vtables.size; at += raw->vtable_size) {
            const uint8_t *pointer = parser->vtables.data + at + WORD;
            keyed_add(list, (Keyed){load_pointer(raw, pointer), at,
                                    load_u32(pointer + raw->pointer_size)});
        }
        keyed_sort(list->items, list->count);
    }
    const uint32_t after = keyed_first_from(list, address + 1);
    const Keyed *vtable = after ? &list->items[after - 1] : NULL;
    return vtable && vtable->key && address - vtable->key < vtable->value
               ? load_word(parser->vtables.data + vtable->owner)
               : 0;
}

// What lies in another module is 0.
static uint64_t name_at(ValueKind kind, uint64_t address, void *parser)
{
    return kind == VALUES_CALLS ? function_at(parser, address) : vtable_at(parser, address);
}

static Span rest_of(const RawParser *parser)
{
    return (Span){parser->file.data + parser->at, parser->file.size - parser->at};
}

// How many bytes the blocks claim, as far as the file has them.
static size_t measure_values(const RawParser *parser)
{
    const Span rest = rest_of(parser);
    size_t size = 0;
    for (uint32_t i = 0; i < parser->valued.count && size + WORD <= rest.size; i++)
        size += load_u32(rest.data + size);
    return MIN(size, rest.size);
}

static ParseError read_values(RawParser *parser, uint8_t *out)
{
    for (uint32_t i = 0; i < parser->valued.count; i++) {
        const uint32_t f = parser->valued.items[i].owner;
        const Shape shape = shape_of(&parser->raw, record_of(parser, f));
        ValueBlock block;
        const ParseErrorKind kind = value_block_read(&block, rest_of(parser));
        if (kind == PARSE_CUT_SHORT)
            return cut_short(parser);
        if (kind || memcmp(block.sites, shape.sites, sizeof shape.sites) != 0)
            return (ParseError){PARSE_BAD_RECORD, f, parser->at};
        out = value_block_store(
            &block, (Translation){name_at, parser}, parser->counts,
            parser->counts->layout.functions[f].first_record + 1 + (shape.bitmap_bytes > 0), out);
        parser->at += block.size;
    }
    return NO_PARSE_ERROR;
}

static ParseError convert(RawParser *parser)
{
    Counts *counts = parser->counts;
    const size_t bytes =
        parser->bitmap_size + (parser->raw.counter_size == 1 ? parser->counter_count : 0);
    const size_t values = measure_values(parser);
    counts->converted = g_realloc(counts->converted,
                                  (bytes + 1) * WORD +
                                      value_payloads_size(MIN(parser->site_count, values), values));
    return read_values(parser, bytes ? widen_bytes(parser, counts->converted) : counts->converted);
}

static void keep_names(const RawParser *parser)
{
    const size_t count = parser->header[HEADER_VTABLES];
    g_autofree uint64_t *hashes = g_new(uint64_t, count);
    for (size_t i = 0; i < count; i++)
        hashes[i] = load_word(parser->vtables.data + i * parser->raw.vtable_size);
    layout_set_names(&parser->counts->layout, (PackedNames){parser->names,
                                                            {(const uint8_t *)hashes, count * WORD},
                                                            parser->vtable_names});
}

ParseError raw_parse(Counts *counts, Span file, size_t *at, bool is_continuous)
{
    g_auto(RawParser) parser = {counts, file, *at};
    uint32_t version = 0;
    ParseError error = read_header(&parser, &version);
    if (error.kind || (error = find_sections(&parser)).kind)
        return error;
    const bool is_alike = is_like_last_image(&parser, version);
    const bool is_same = is_alike && read_same_functions(&parser);
    if (!is_same) {
        parser.counter_count = parser.site_count = parser.valued.count = 0;
        layout_start(counts, version);
        if ((error = read_functions(&parser)).kind)
            return error;
        counts->for_next = is_alike ? remember(&parser) : NULL;
    }
    const bool lacks_values = is_continuous && parser.valued.count && parser.at == file.size;
    if (lacks_values)
        parser.valued.count = 0;
    if ((error = convert(&parser)).kind)
        return error;
    if (!is_same) {
        keep_names(&parser);
        layout_seal(counts);
    }
    // An image must parse again, and its size must bound that of the counts.
    const bool shares = parser.counter_count > parser.header[HEADER_COUNTERS] ||
                        parser.bitmap_size > parser.bitmaps.size;
    counts->image = (Span){file.data + *at, lacks_values || shares ? 0 : parser.at - *at};
    *at = parser.at;
    return NO_PARSE_ERROR;
}
