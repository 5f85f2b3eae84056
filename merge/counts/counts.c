#include "merge/counts/counts.h"

#include "merge/formats/gmon/gmon.h"

enum { WORD = 4, COUNTER = 8, RECORD_HEAD = 2 * WORD, SHORT_HEADER = 3 * WORD };

// It stays in registers, which matters: a PGO file is mostly records of a few bytes.
typedef struct {
    Dump *dump;
    Dialect dialect;
    Span image;
    size_t at; // the record being read
    uint32_t tag;
    uint32_t function_count, record_count;
    uint64_t counters, arcs;
    bool has_summary;
} Parser;

static Fault fault_here(const Parser *parser, FaultKind kind)
{
    return (Fault){kind, parser->tag, parser->at};
}

static size_t header_size(const Dialect *dialect)
{
    return SHORT_HEADER + (dialect->has_checksum ? WORD : 0);
}

static bool is_omitted(const Dialect *dialect, uint32_t length)
{
    return dialect->omits_zeros && (int32_t)length < 0;
}

static uint64_t payload_size(const Dialect *dialect, uint32_t length)
{
    return is_omitted(dialect, length) ? 0 : (uint64_t)length * dialect->length_unit;
}

static Fault parse_summary(Parser *parser, Span payload)
{
    Dump *dump = parser->dump;
    const bool of_program = parser->tag == TAG_PROGRAM_SUMMARY;
    if (parser->has_summary || of_program != (dump->layout.dialect == DIALECT_CLANG) ||
        payload.size != (of_program ? 3U : 2U) * (size_t)WORD)
        return fault_here(parser, FAULT_BAD_RECORD);
    parser->has_summary = true;
    dump->runs = load_u32(payload.data + (of_program ? COUNTER : 0));
    dump->sum_max = of_program ? 0 : load_u32(payload.data + WORD);

    if (!of_program && parser->function_count) { // only clang puts it last
        // It writes zeros out too. A file that only claims them would grow without bound.
        if (parser->dialect.has_checksum || parser->counters > parser->at / COUNTER ||
            parser->record_count > parser->function_count)
            return fault_here(parser, FAULT_BAD_RECORD);
        for (uint32_t i = 0; i < parser->record_count; i++)
            if (dump->layout.records[i].kind != KIND_ARCS)
                return fault_here(parser, FAULT_BAD_RECORD);
        dump->layout.dialect = DIALECT_CLANG_AS_GCC;
        parser->dialect = dialects[DIALECT_CLANG_AS_GCC];
    }
    parser->at += RECORD_HEAD + payload.size;
    return NO_FAULT;
}

// The number of sites in `counters` counters of value lists, or -1 if they do not come out even.
static int64_t count_sites(ListShape shape, const uint8_t *payload, uint64_t counters)
{
    if (shape != LIST_COUNTED) {
        const uint64_t width = list_width(shape);
        return counters % width ? -1 : (int64_t)(counters / width);
    }
    int64_t sites = 0;
    for (uint64_t at = 0; at < counters; sites++) {
        if (counters - at < 2)
            return -1;
        const uint64_t pairs = load_counter(payload + (at + 1) * COUNTER);
        if (pairs > (counters - at - 2) / 2)
            return -1;
        at += 2 + 2 * pairs;
    }
    return sites;
}

// Returns the OR of the counters, which tells both whether any is set and whether any is negative.
__attribute__((noinline)) static uint64_t survey(Span payload, uint64_t *sum)
{
    uint64_t bits = 0;
    uint64_t total = 0;
    for (size_t at = 0; at < payload.size; at += COUNTER) {
        const uint64_t counter = load_counter(payload.data + at);
        bits |= counter;
        total += counter;
    }
    if (bits > COUNT_MAX / COUNTERS_MAX) { // the quick sum may have wrapped
        total = 0;
        for (size_t at = 0; at < payload.size; at += COUNTER)
            total = count_add(total, load_counter(payload.data + at) & COUNT_MAX);
    }
    *sum = total;
    return bits;
}

// The kind of a counter record, or a number past all kinds for any other tag.
static uint32_t kind_of_tag(uint32_t tag)
{
    const uint32_t distance = tag - TAG_FIRST_COUNTER;
    return distance / TAG_COUNTER_STEP +
           distance % TAG_COUNTER_STEP * (UINT32_MAX / TAG_COUNTER_STEP + 1);
}

static Fault cut_short(Span image)
{
    return (Fault){FAULT_CUT_SHORT, 0, image.size};
}

// The bytes after the head of the record being read.
static Span rest_of_image(const Parser *parser)
{
    const size_t start = parser->at + RECORD_HEAD;
    return (Span){parser->image.data + start, parser->image.size - start};
}

// For a record that is not empty. Fills in the size of `record`, and `counters` unless all are
// zero.
static Fault parse_counters(Parser *parser, uint32_t length, Record *record,
                            const uint8_t **counters)
{
    const bool omitted = is_omitted(&parser->dialect, length);
    const uint64_t bytes = (uint64_t)(omitted ? 0 - length : length) * parser->dialect.length_unit;
    const Span payload = {rest_of_image(parser).data, bytes};
    if (!omitted && bytes > rest_of_image(parser).size)
        return cut_short(parser->image);
    if (bytes % COUNTER)
        return fault_here(parser, FAULT_BAD_RECORD);
    parser->counters += bytes / COUNTER;
    if (parser->counters > COUNTERS_MAX)
        return fault_here(parser, FAULT_TOO_LARGE);

    const MergeRule rule = kinds[record->kind].rule;
    int64_t size = (int64_t)(bytes / COUNTER);
    if (rule == RULE_VALUES)
        size = omitted ? -1 : count_sites(parser->dialect.lists, payload.data, bytes / COUNTER);
    if (size < 0)
        return fault_here(parser, FAULT_BAD_RECORD);
    record->size = (uint32_t)size;
    if (omitted)
        return NO_FAULT;

    uint64_t sum;
    const uint64_t bits = survey(payload, &sum);
    if (bits > COUNT_MAX && rule == RULE_ADD)
        return fault_here(parser, FAULT_NEGATIVE_COUNT);
    if (record->kind == KIND_ARCS)
        parser->arcs = count_add(parser->arcs, sum);
    *counters = bits ? payload.data : NULL;
    parser->at += bytes;
    return NO_FAULT;
}

// The counter records that follow a function, in tag order.
static Fault parse_blocks(Parser *parser)
{
    Record *records = parser->dump->layout.records;
    const uint8_t **payloads = parser->dump->payloads;
    for (uint32_t lowest = 0; parser->at + RECORD_HEAD <= parser->image.size;
         parser->at += RECORD_HEAD) {
        parser->tag = load_u32(parser->image.data + parser->at);
        Record record = {kind_of_tag(parser->tag), 0};
        if (record.kind >= parser->dialect.kind_count || record.kind < lowest)
            break;
        const uint32_t length = load_u32(parser->image.data + parser->at + WORD);
        const uint8_t *counters = NULL;
        if (length) {
            const Fault fault = parse_counters(parser, length, &record, &counters);
            if (fault.kind)
                return fault;
        }
        records[parser->record_count] = record;
        payloads[parser->record_count++] = counters;
        lowest = record.kind + 1;
    }
    return NO_FAULT;
}

static void make_room_for_function(Dump *dump, uint32_t functions, uint32_t records)
{
    if (functions == dump->function_room) {
        dump->function_room = MAX(64, 2 * functions);
        dump->layout.functions = g_renew(Function, dump->layout.functions, dump->function_room);
    }
    if (records + KIND_COUNT > dump->record_room) {
        dump->record_room = MAX(64, 2 * records);
        dump->layout.records = g_renew(Record, dump->layout.records, dump->record_room);
        dump->payloads = g_renew(const uint8_t *, dump->payloads, dump->record_room);
    }
}

static Fault parse_function(Parser *parser, uint32_t length)
{
    const uint8_t *identity = rest_of_image(parser).data;
    const uint64_t size = (uint64_t)length * parser->dialect.length_unit;
    if (size != 0 && size != 3 * (size_t)WORD)
        return fault_here(parser, FAULT_BAD_RECORD);
    if (parser->function_count == FUNCTIONS_MAX)
        return fault_here(parser, FAULT_TOO_LARGE);
    make_room_for_function(parser->dump, parser->function_count, parser->record_count);
    Function *function = &parser->dump->layout.functions[parser->function_count++];
    const uint32_t first = parser->record_count;
    if (size == 0) {
        *function = (Function){.first_record = first, .placeholder = true};
        parser->at += RECORD_HEAD;
        return NO_FAULT;
    }
    parser->at += RECORD_HEAD + 3 * (size_t)WORD;
    const Fault fault = parse_blocks(parser);
    *function = (Function){load_u32(identity),
                           load_u32(identity + WORD),
                           load_u32(identity + COUNTER),
                           first,
                           (uint16_t)(parser->record_count - first),
                           false};
    return fault;
}

static Fault parse_record(Parser *parser)
{
    const uint32_t length = load_u32(parser->image.data + parser->at + WORD);
    const Span payload = {rest_of_image(parser).data, payload_size(&parser->dialect, length)};
    if (payload.size > rest_of_image(parser).size)
        return cut_short(parser->image);
    if (parser->tag == TAG_FUNCTION)
        return parse_function(parser, length);
    if (parser->tag == TAG_OBJECT_SUMMARY || parser->tag == TAG_PROGRAM_SUMMARY)
        return parse_summary(parser, payload);
    const bool out_of_place = kind_of_tag(parser->tag) < parser->dialect.kind_count;
    return fault_here(parser, out_of_place ? FAULT_BAD_RECORD : FAULT_UNKNOWN_RECORD);
}

static Fault parse_records(Parser *parser)
{
    const Span image = parser->image;
    for (;;) {
        if (parser->at + WORD > image.size)
            return cut_short(image);
        parser->tag = load_u32(image.data + parser->at);
        if (parser->tag == 0) {
            // Without the summary that ends clang's files, this is a zeroed tail.
            const bool whole = parser->has_summary || !parser->dialect.clang;
            return whole ? NO_FAULT : (Fault){FAULT_CUT_SHORT, 0, parser->at};
        }
        if (parser->at + RECORD_HEAD > image.size)
            return cut_short(image);
        const Fault fault = parse_record(parser);
        if (fault.kind)
            return fault;
    }
}

static Span swap_words(Dump *dump, Span image)
{
    dump->converted = g_realloc(dump->converted, image.size);
    memcpy(dump->converted, image.data, image.size);
    uint32_t *words = (uint32_t *)dump->converted;
    for (size_t i = 0; i < image.size / WORD; i++)
        words[i] = GUINT32_SWAP_LE_BE(words[i]);
    return (Span){dump->converted, image.size};
}

__attribute__((flatten)) Fault dump_parse(Dump *dump, Span image)
{
    Layout *layout = &dump->layout;
    if (image.size > IMAGE_SIZE_MAX)
        return (Fault){FAULT_TOO_LARGE, 0, 0};
    if (image.size < WORD)
        return cut_short(image);
    if (is_gmon(image))
        return gmon_parse(dump, image);
    const uint32_t magic = load_u32(image.data);
    layout->swapped = magic == GUINT32_SWAP_LE_BE(GCDA_MAGIC);
    if (layout->swapped)
        image = swap_words(dump, image);
    else if (magic != GCDA_MAGIC)
        return (Fault){FAULT_BAD_MAGIC, magic, 0};
    if (image.size < SHORT_HEADER + WORD)
        return cut_short(image);

    layout->version = load_u32(image.data + WORD);
    layout->dialect = dialect_of_version(layout->version);
    if (layout->dialect == DIALECT_COUNT)
        return (Fault){FAULT_UNKNOWN_VERSION, layout->version, WORD};
    const Dialect *dialect = &dialects[layout->dialect];
    layout->checksum = dialect->has_checksum ? load_u32(image.data + SHORT_HEADER) : 0;
    dump->stamp = load_u32(image.data + COUNTER);
    dump->runs = dump->sum_max = 0;

    Parser parser = {.dump = dump, .dialect = *dialect, .image = image, .at = header_size(dialect)};
    const Fault fault = parse_records(&parser);
    layout->function_count = parser.function_count;
    layout->record_count = parser.record_count;
    dump->arcs = parser.arcs;
    return fault;
}

DumpArcs dump_arcs(const Dump *dump, const Function *function)
{
    const uint32_t first = function->first_record;
    if (function->record_count == 0 || dump->layout.records[first].kind != KIND_ARCS)
        return (DumpArcs){NULL, 0};
    return (DumpArcs){dump->payloads[first], dump->layout.records[first].size};
}

uint64_t arcs_sum(DumpArcs arcs)
{
    uint64_t sum = 0;
    if (arcs.counters)
        survey((Span){arcs.counters, arcs.count * (size_t)COUNTER}, &sum);
    return sum;
}

void dump_clear(Dump *dump)
{
    g_free(dump->layout.functions);
    g_free(dump->layout.records);
    g_free(dump->payloads);
    g_free(dump->converted);
    *dump = (Dump){0};
}

static uint32_t word_at(Span image, size_t offset, bool swapped)
{
    const uint32_t word = load_u32(image.data + offset);
    return swapped ? GUINT32_SWAP_LE_BE(word) : word;
}

bool dump_is_complete(Span image, size_t *cursor)
{
    if (image.size < SHORT_HEADER)
        return false;
    const bool swapped = load_u32(image.data) != GCDA_MAGIC;
    const DialectId id = dialect_of_version(word_at(image, WORD, swapped));
    if (word_at(image, 0, swapped) != GCDA_MAGIC || id == DIALECT_COUNT)
        return false;
    *cursor = MAX(*cursor, header_size(&dialects[id]));
    while (*cursor + WORD <= image.size) {
        if (load_u32(image.data + *cursor) == 0)
            return true;
        if (*cursor + RECORD_HEAD > image.size)
            break;
        *cursor +=
            RECORD_HEAD + payload_size(&dialects[id], word_at(image, *cursor + WORD, swapped));
    }
    return false;
}
