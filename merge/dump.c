#include "merge/dump.h"

#include "merge/gmon.h"

enum { WORD = 4, COUNTER = 8, RECORD_HEAD = 2 * WORD, SHORT_HEADER = 3 * WORD };

typedef struct {
    Dump *dump;
    const Dialect *dialect;
    Span image;
    size_t at; // the record being read
    uint32_t tag;
    uint64_t counters;
    // Kept here, where they stay in registers: a PGO file is mostly records of a few bytes.
    Function *function;
    uint32_t record_count, first_record;
    uint32_t lowest_kind; // counters follow a full function record, in tag order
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

static Fault parse_function(Parser *parser, Span payload)
{
    Dump *dump = parser->dump;
    Layout *layout = &dump->layout;
    if (payload.size != 0 && payload.size != 3 * (size_t)WORD)
        return fault_here(parser, FAULT_BAD_RECORD);
    if (layout->function_count == FUNCTIONS_MAX)
        return fault_here(parser, FAULT_TOO_LARGE);
    if (layout->function_count == dump->function_room) {
        dump->function_room = MAX(64, 2 * dump->function_room);
        layout->functions = g_renew(Function, layout->functions, dump->function_room);
    }
    Function *function = &layout->functions[layout->function_count++];
    *function = (Function){.first_record = parser->record_count, .placeholder = !payload.size};
    parser->function = function;
    parser->first_record = parser->record_count;
    parser->lowest_kind = payload.size ? 0 : KIND_COUNT;
    if (payload.size) {
        function->ident = load_u32(payload.data);
        function->line_checksum = load_u32(payload.data + WORD);
        function->cfg_checksum = load_u32(payload.data + COUNTER);
    }
    return NO_FAULT;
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

    if (!of_program && dump->layout.function_count) { // only clang puts it last
        // It writes zeros out too. A file that only claims them would grow without bound.
        if (parser->dialect->has_checksum || parser->counters > parser->at / COUNTER ||
            dump->layout.record_count > dump->layout.function_count)
            return fault_here(parser, FAULT_BAD_RECORD);
        for (uint32_t i = 0; i < dump->layout.record_count; i++)
            if (dump->layout.records[i].kind != KIND_ARCS)
                return fault_here(parser, FAULT_BAD_RECORD);
        dump->layout.dialect = DIALECT_CLANG_AS_GCC;
        parser->dialect = &dialects[DIALECT_CLANG_AS_GCC];
    }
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
static uint64_t survey(Span payload, uint64_t *sum)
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

static void append_record(Parser *parser, Record record, const uint8_t *payload)
{
    Dump *dump = parser->dump;
    Layout *layout = &dump->layout;
    if (parser->record_count == dump->record_room) {
        dump->record_room = MAX(64, 2 * dump->record_room);
        layout->records = g_renew(Record, layout->records, dump->record_room);
        dump->payloads = g_renew(const uint8_t *, dump->payloads, dump->record_room);
    }
    dump->payloads[parser->record_count] = payload;
    layout->records[parser->record_count] = record;
    layout->record_count = ++parser->record_count;
    parser->function->record_count = (uint16_t)(parser->record_count - parser->first_record);
    parser->lowest_kind = record.kind + 1;
}

static Fault parse_counters(Parser *parser, uint32_t length, Span payload)
{
    Dump *dump = parser->dump;
    const uint32_t distance = parser->tag - TAG_FIRST_COUNTER;
    const uint32_t kind = distance / TAG_COUNTER_STEP;
    if (distance % TAG_COUNTER_STEP || kind >= parser->dialect->kind_count)
        return fault_here(parser, FAULT_UNKNOWN_RECORD);

    if (length == 0 && parser->function && kind >= parser->lowest_kind) { // most, in a PGO build
        append_record(parser, (Record){kind, 0}, NULL);
        return NO_FAULT;
    }
    const bool omitted = is_omitted(parser->dialect, length);
    const uint64_t bytes = (uint64_t)(omitted ? 0 - length : length) * parser->dialect->length_unit;
    if (bytes % COUNTER || !parser->function || kind < parser->lowest_kind)
        return fault_here(parser, FAULT_BAD_RECORD);
    parser->counters += bytes / COUNTER;
    if (parser->counters > COUNTERS_MAX)
        return fault_here(parser, FAULT_TOO_LARGE);

    int64_t size = (int64_t)(bytes / COUNTER);
    if (kinds[kind].rule == RULE_VALUES)
        size = omitted ? -1 : count_sites(parser->dialect->lists, payload.data, bytes / COUNTER);
    if (size < 0)
        return fault_here(parser, FAULT_BAD_RECORD);

    uint64_t sum;
    const uint64_t bits = survey(payload, &sum);
    if (bits > COUNT_MAX && kinds[kind].rule == RULE_ADD)
        return fault_here(parser, FAULT_NEGATIVE_COUNT);
    if (kind == KIND_ARCS)
        dump->arcs = count_add(dump->arcs, sum);
    append_record(parser, (Record){kind, (uint32_t)size}, bits ? payload.data : NULL);
    return NO_FAULT;
}

static Fault parse_record(Parser *parser, uint32_t length, Span payload)
{
    if (parser->tag == TAG_FUNCTION)
        return length > INT32_MAX ? fault_here(parser, FAULT_BAD_RECORD)
                                  : parse_function(parser, payload);
    if (parser->tag == TAG_OBJECT_SUMMARY || parser->tag == TAG_PROGRAM_SUMMARY)
        return parse_summary(parser, payload);
    return parse_counters(parser, length, payload);
}

static Fault parse_records(Parser *parser)
{
    const Span image = parser->image;
    const Fault cut_short = {FAULT_CUT_SHORT, 0, image.size};
    for (;;) {
        if (parser->at + WORD > image.size)
            return cut_short;
        parser->tag = load_u32(image.data + parser->at);
        if (parser->tag == 0) {
            // Without the summary that ends clang's files, this is a zeroed tail.
            const bool whole = parser->has_summary || !parser->dialect->clang;
            return whole ? NO_FAULT : (Fault){FAULT_CUT_SHORT, 0, parser->at};
        }
        if (parser->at + RECORD_HEAD > image.size)
            return cut_short;
        const uint32_t length = load_u32(image.data + parser->at + WORD);
        const uint64_t size = payload_size(parser->dialect, length);
        if (size > image.size - parser->at - RECORD_HEAD)
            return cut_short;
        const Fault fault =
            parse_record(parser, length, (Span){image.data + parser->at + RECORD_HEAD, size});
        if (fault.kind)
            return fault;
        parser->at += RECORD_HEAD + size;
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

Fault dump_parse(Dump *dump, Span image)
{
    Layout *layout = &dump->layout;
    const Fault cut_short = {FAULT_CUT_SHORT, 0, image.size};
    if (image.size > IMAGE_SIZE_MAX)
        return (Fault){FAULT_TOO_LARGE, 0, 0};
    if (image.size < WORD)
        return cut_short;
    if (is_gmon(image))
        return gmon_parse(dump, image);
    const uint32_t magic = load_u32(image.data);
    layout->swapped = magic == GUINT32_SWAP_LE_BE(GCDA_MAGIC);
    if (layout->swapped)
        image = swap_words(dump, image);
    else if (magic != GCDA_MAGIC)
        return (Fault){FAULT_BAD_MAGIC, magic, 0};
    if (image.size < SHORT_HEADER + WORD)
        return cut_short;

    layout->version = load_u32(image.data + WORD);
    layout->dialect = dialect_of_version(layout->version);
    if (layout->dialect == DIALECT_COUNT)
        return (Fault){FAULT_UNKNOWN_VERSION, layout->version, WORD};
    const Dialect *dialect = &dialects[layout->dialect];
    layout->checksum = dialect->has_checksum ? load_u32(image.data + SHORT_HEADER) : 0;
    layout->function_count = layout->record_count = 0;
    dump->stamp = load_u32(image.data + COUNTER);
    dump->runs = dump->sum_max = 0;
    dump->arcs = 0;

    Parser parser = {.dump = dump,
                     .dialect = dialect,
                     .image = image,
                     .at = header_size(dialect),
                     .lowest_kind = KIND_COUNT};
    return parse_records(&parser);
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
