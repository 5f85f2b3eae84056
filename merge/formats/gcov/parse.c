// Parses .gcda files. Bytes after the end mark are ignored, since runtimes never truncate.
#include "merge/formats/gcov/dialects.h"
#include "merge/formats/gcov/gcov.h"
#include "merge/formats/gcov/program_records.h"

enum { WORD = 4, COUNTER = 8, RECORD_HEAD = 2 * WORD, SHORT_HEADER = 3 * WORD };

// It stays in registers, which matters: a PGO file is mostly records of a few bytes.
typedef struct {
    Counts *counts;
    GcovDialect dialect;
    Span image;
    size_t at; // the record being read
    uint32_t tag;
    uint32_t function_count, record_count;
    uint64_t counters, arcs;
    bool has_summary;
    bool old; // It is constant in each of the two copies of the parser, so the newer pays nothing.
} Parser;

static ParseError error_here(const Parser *parser, ParseErrorKind kind)
{
    return (ParseError){kind, parser->tag, parser->at};
}

static size_t header_size(const GcovDialect *dialect)
{
    return SHORT_HEADER + (dialect->has_checksum ? WORD : 0);
}

static bool is_omitted(const GcovDialect *dialect, uint32_t length)
{
    return dialect->omits_zeros && (int32_t)length < 0;
}

static uint64_t payload_size(const GcovDialect *dialect, uint32_t length)
{
    return is_omitted(dialect, length) ? 0 : (uint64_t)length * dialect->length_unit;
}

// clang 10 has the runs in the third of nine words, and then an empty summary of the program.
static ParseError parse_clang_10_summary(Parser *parser, Span payload)
{
    const bool of_program = parser->tag == TAG_PROGRAM_SUMMARY;
    if (parser->has_summary != of_program ||
        payload.size != (of_program ? 0 : PROGRAM_WORDS * (size_t)WORD))
        return error_here(parser, PARSE_BAD_RECORD);
    parser->has_summary = true;
    if (!of_program)
        parser->counts->runs = load_u32(payload.data + COUNTER);
    parser->at += RECORD_HEAD + payload.size;
    return NO_PARSE_ERROR;
}

static ParseError parse_summary(Parser *parser, Span payload)
{
    Counts *counts = parser->counts;
    if (parser->old && parser->dialect.common.id == DIALECT_CLANG_10)
        return parse_clang_10_summary(parser, payload);
    if (parser->old && !parser->dialect.clang) // GCC's come first, and have been read.
        return error_here(parser, PARSE_BAD_RECORD);
    const bool of_program = parser->tag == TAG_PROGRAM_SUMMARY;
    if (parser->has_summary || of_program != (counts->layout.dialect->id == DIALECT_CLANG) ||
        payload.size != (of_program ? 3U : 2U) * (size_t)WORD)
        return error_here(parser, PARSE_BAD_RECORD);
    parser->has_summary = true;
    counts->runs = load_u32(payload.data + (of_program ? COUNTER : 0));
    counts->sum_max = of_program ? 0 : load_u32(payload.data + WORD);

    if (!of_program && parser->function_count) { // Only clang puts it last.
        // It writes zeros out too. A file that only claims them would grow without bound.
        if (parser->dialect.has_checksum || parser->counters > parser->at / COUNTER ||
            parser->record_count > parser->function_count)
            return error_here(parser, PARSE_BAD_RECORD);
        for (uint32_t i = 0; i < parser->record_count; i++)
            if (counts->layout.records[i].kind != KIND_ARCS)
                return error_here(parser, PARSE_BAD_RECORD);
        counts->layout.dialect = gcov_find_dialect(DIALECT_CLANG_AS_GCC);
        parser->dialect = *gcov_dialect(counts->layout.dialect);
    }
    parser->at += RECORD_HEAD + payload.size;
    return NO_PARSE_ERROR;
}

// The number of sites in `counters` counters of value lists, or -1 if they do not come out even.
static int64_t count_sites(ListShape shape, const uint8_t *payload, uint64_t counters)
{
    if (list_width(shape)) {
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

// The kind of a counter record, or a number past all kinds for any other tag.
static uint32_t kind_of_tag(const Parser *parser)
{
    const uint32_t distance = parser->tag - TAG_FIRST_COUNTER;
    const uint32_t place = distance / TAG_COUNTER_STEP +
                           distance % TAG_COUNTER_STEP * (UINT32_MAX / TAG_COUNTER_STEP + 1);
    if (!parser->old || !parser->dialect.has_delta || place <= KIND_TOPN)
        return place;
    return place == KIND_TOPN + 1 ? KIND_COUNT : place - 1;
}

static ParseError cut_short(Span image)
{
    return (ParseError){PARSE_CUT_SHORT, 0, image.size};
}

// The bytes after the head of the record being read.
static Span rest_of_image(const Parser *parser)
{
    const size_t start = parser->at + RECORD_HEAD;
    return (Span){parser->image.data + start, parser->image.size - start};
}

// For a record that is not empty. Fills in the size of `record`, and `counters` unless all are
// zero.
static ParseError parse_counters(Parser *parser, uint32_t length, Record *record,
                                 const uint8_t **counters)
{
    const bool omitted = is_omitted(&parser->dialect, length);
    const uint64_t bytes = (uint64_t)(omitted ? 0 - length : length) * parser->dialect.length_unit;
    const Span payload = {rest_of_image(parser).data, bytes};
    if (!omitted && bytes > rest_of_image(parser).size)
        return cut_short(parser->image);
    if (bytes % COUNTER)
        return error_here(parser, PARSE_BAD_RECORD);
    parser->counters += bytes / COUNTER;
    if (parser->counters > COUNTERS_MAX)
        return error_here(parser, PARSE_TOO_LARGE);

    const MergeRule rule = kinds[record->kind].rule;
    int64_t size = (int64_t)(bytes / COUNTER);
    if (rule == RULE_VALUES)
        size =
            omitted ? -1 : count_sites(parser->dialect.common.lists, payload.data, bytes / COUNTER);
    if (size < 0)
        return error_here(parser, PARSE_BAD_RECORD);
    record->size = (uint32_t)size;
    if (omitted)
        return NO_PARSE_ERROR;

    uint64_t sum;
    const uint64_t bits = payload_sum(payload, &sum);
    if (bits > COUNT_MAX && rule == RULE_ADD)
        return error_here(parser, PARSE_NEGATIVE_COUNT);
    if (record->kind == KIND_ARCS)
        parser->arcs = count_add(parser->arcs, sum);
    *counters = bits ? payload.data : NULL;
    parser->at += bytes;
    return NO_PARSE_ERROR;
}

// The counter records that follow a function, in tag order.
static ParseError parse_blocks(Parser *parser)
{
    Record *records = parser->counts->layout.records;
    const uint8_t **payloads = parser->counts->payloads;
    for (uint32_t lowest = 0; parser->at + RECORD_HEAD <= parser->image.size;
         parser->at += RECORD_HEAD) {
        parser->tag = load_u32(parser->image.data + parser->at);
        Record record = {kind_of_tag(parser), 0};
        if (record.kind >= parser->dialect.kind_count || record.kind < lowest)
            break;
        const uint32_t length = load_u32(parser->image.data + parser->at + WORD);
        const uint8_t *counters = NULL;
        if (length) {
            const ParseError error = parse_counters(parser, length, &record, &counters);
            if (error.kind)
                return error;
        }
        records[parser->record_count] = record;
        payloads[parser->record_count++] = counters;
        lowest = record.kind + 1;
    }
    return NO_PARSE_ERROR;
}

static void make_room_for_function(Counts *counts, uint32_t functions, uint32_t records)
{
    if (functions == counts->function_room) {
        counts->function_room = MAX(64, 2 * functions);
        counts->layout.functions =
            g_renew(Function, counts->layout.functions, counts->function_room);
    }
    if (records + KIND_COUNT > counts->record_room) {
        counts->record_room = MAX(64, 2 * records);
        counts->layout.records = g_renew(Record, counts->layout.records, counts->record_room);
        counts->payloads = g_renew(const uint8_t *, counts->payloads, counts->record_room);
    }
}

// What follows the identity is a string: its length in words, and then its bytes and 1 to 4 NULs.
static bool parse_name(Parser *parser, Span rest)
{
    Layout *layout = &parser->counts->layout;
    char *name = layout->names + layout->names_size;
    size_t length = 0;
    if (rest.size) {
        const size_t size = rest.size - WORD;
        for (size_t at = 0; at < size; at += WORD) {
            const uint32_t word = load_u32(rest.data + WORD + at);
            const uint32_t bytes = layout->swapped ? GUINT32_SWAP_LE_BE(word) : word;
            memcpy(name + at, &bytes, WORD);
        }
        length = strnlen(name, size);
        if (load_u32(rest.data) != size / WORD || length / WORD + 1 != size / WORD)
            return false;
    }
    name[length] = '\0';
    layout->names_size += (uint32_t)length + 1;
    return true;
}

static size_t identity_size(uint32_t version)
{
    return (version == CLANG_10_VERSION ? 2 : 3) * (size_t)WORD;
}

static ParseError parse_function(Parser *parser, uint32_t length)
{
    const uint8_t *identity = rest_of_image(parser).data;
    const uint64_t size = (uint64_t)length * parser->dialect.length_unit;
    const size_t known =
        parser->old ? identity_size(parser->counts->layout.version) : 3 * (size_t)WORD;
    const bool named = parser->old && parser->dialect.common.names_functions;
    if (size != 0 && (named ? size < known : size != known))
        return error_here(parser, PARSE_BAD_RECORD);
    if (named && !parse_name(parser, size ? (Span){identity + known, size - known} : (Span){0}))
        return error_here(parser, PARSE_BAD_RECORD);
    if (parser->function_count == FUNCTIONS_MAX)
        return error_here(parser, PARSE_TOO_LARGE);
    make_room_for_function(parser->counts, parser->function_count, parser->record_count);
    Function *function = &parser->counts->layout.functions[parser->function_count++];
    const uint32_t first = parser->record_count;
    if (size == 0) {
        *function = (Function){.first_record = first, .placeholder = true};
        parser->at += RECORD_HEAD;
        return NO_PARSE_ERROR;
    }
    parser->at += RECORD_HEAD + (named ? size : known);
    const ParseError error = parse_blocks(parser);
    *function = (Function){load_u32(identity),
                           load_u32(identity + WORD),
                           known > COUNTER ? load_u32(identity + COUNTER) : 0,
                           first,
                           (uint16_t)(parser->record_count - first),
                           false};
    return error;
}

static ParseError parse_record(Parser *parser)
{
    const uint32_t length = load_u32(parser->image.data + parser->at + WORD);
    const Span payload = {rest_of_image(parser).data, payload_size(&parser->dialect, length)};
    if (payload.size > rest_of_image(parser).size)
        return cut_short(parser->image);
    if (parser->tag == TAG_FUNCTION)
        return parse_function(parser, length);
    if (parser->tag == TAG_OBJECT_SUMMARY || parser->tag == TAG_PROGRAM_SUMMARY)
        return parse_summary(parser, payload);
    const bool out_of_place = kind_of_tag(parser) < parser->dialect.kind_count;
    return error_here(parser, out_of_place ? PARSE_BAD_RECORD : PARSE_UNKNOWN_RECORD);
}

static ParseError parse_records(Parser *parser)
{
    const Span image = parser->image;
    for (;;) {
        if (parser->at + WORD > image.size) {
            parser->counts->lacks_end_mark = parser->at == image.size && !parser->has_summary;
            return cut_short(image);
        }
        parser->tag = load_u32(image.data + parser->at);
        if (parser->tag == 0) {
            // Without the summary that ends clang's files, this is a zeroed tail.
            const bool whole = parser->has_summary || !parser->dialect.clang;
            return whole ? NO_PARSE_ERROR : (ParseError){PARSE_CUT_SHORT, 0, parser->at};
        }
        if (parser->at + RECORD_HEAD > image.size)
            return cut_short(image);
        const ParseError error = parse_record(parser);
        if (error.kind)
            return error;
    }
}

static Span swap_words(Counts *counts, Span image)
{
    counts->converted = g_realloc(counts->converted, image.size);
    memcpy(counts->converted, image.data, image.size);
    uint32_t *words = (uint32_t *)counts->converted;
    for (size_t i = 0; i < image.size / WORD; i++)
        words[i] = GUINT32_SWAP_LE_BE(words[i]);
    return (Span){counts->converted, image.size};
}

bool gcov_recognise(Span start)
{
    const uint32_t magic = load_u32(start.data);
    return magic == GCDA_MAGIC || magic == GUINT32_SWAP_LE_BE(GCDA_MAGIC);
}

static ParseError parse_body(Parser *parser)
{
    const ParseError error = parse_records(parser);
    parser->counts->layout.function_count = parser->function_count;
    parser->counts->layout.record_count = parser->record_count;
    parser->counts->arcs = parser->arcs;
    return parser->counts->lacks_end_mark ? gcov_judge_unmarked(parser->counts, parser->image.size)
                                          : error;
}

// Three writers share the version words before GCC 9's, and the first summary tells them apart.
// Without one, the first key does, which is 0 with clang. NULL stands for a fourth, GCC 4.2.
static const GcovDialect *find_old_dialect(Span image, uint32_t version)
{
    const GcovDialect *clang_10 = gcov_dialect(gcov_find_dialect(DIALECT_CLANG_10));
    const GcovDialect *found = gcov_dialect_of_clang(version);
    const size_t first_key = SHORT_HEADER + RECORD_HEAD;
    if (version != CLANG_10_VERSION && first_key + WORD <= image.size &&
        load_u32(image.data + first_key))
        found = gcov_dialect_of_gcc(version);
    for (uint64_t at = SHORT_HEADER; at + RECORD_HEAD <= image.size;) {
        const uint32_t tag = load_u32(image.data + at);
        const uint64_t size = (uint64_t)load_u32(image.data + at + WORD) * WORD;
        if (tag == TAG_PROGRAM_SUMMARY && size >= PROGRAM_WORDS * (size_t)WORD)
            return gcov_dialect_of_gcc(version);
        if (tag == TAG_PROGRAM_SUMMARY)
            return found == clang_10 ? found : gcov_dialect_of_clang(version);
        if (tag == 0)
            break;
        if (tag == TAG_OBJECT_SUMMARY || (tag == TAG_FUNCTION && size > identity_size(version)))
            found = clang_10;
        at += RECORD_HEAD + size;
    }
    return found;
}

__attribute__((flatten, noinline)) static ParseError parse_old(Counts *counts, Span image)
{
    Layout *layout = &counts->layout;
    const GcovDialect *dialect = find_old_dialect(image, layout->version);
    if (!dialect)
        return (ParseError){PARSE_UNKNOWN_VERSION, layout->version, WORD};
    layout->dialect = &dialect->common;
    counts->runs = counts->sum_max = 0;
    counts->lacks_end_mark = false;
    if (dialect->common.names_functions) {
        layout->names = g_realloc(layout->names, image.size);
        layout->names_size = 0;
    }
    size_t at = SHORT_HEADER;
    if (dialect->common.summary) {
        make_room_for_function(counts, 0, 0);
        layout->records[layout->own_record_count++] = (Record){KIND_SUMMARY, 1};
        const ParseError error = program_records_parse(counts, image, &at);
        if (error.kind)
            return error;
    }
    return parse_body(&(Parser){.counts = counts,
                                .dialect = *dialect,
                                .image = image,
                                .at = at,
                                .record_count = layout->own_record_count,
                                .has_summary = at > SHORT_HEADER,
                                .old = true});
}

__attribute__((flatten)) ParseError gcov_parse(Counts *counts, Span image)
{
    Layout *layout = &counts->layout;
    layout->swapped = load_u32(image.data) != GCDA_MAGIC;
    if (layout->swapped)
        image = swap_words(counts, image);
    if (image.size < SHORT_HEADER + WORD)
        return cut_short(image);

    layout->version = load_u32(image.data + WORD);
    const GcovDialect *dialect = gcov_dialect_of_version(layout->version);
    if (!dialect)
        return (ParseError){PARSE_UNKNOWN_VERSION, layout->version, WORD};
    layout->dialect = &dialect->common;
    layout->own_record_count = layout->code_size = 0;
    layout->code_start = 0;
    layout->checksum = dialect->has_checksum ? load_u32(image.data + SHORT_HEADER) : 0;
    counts->stamp = load_u32(image.data + COUNTER);
    counts->runs = counts->sum_max = 0;

    if (layout->version != CLANG_VERSION && dialect->first_release < RELEASE_WITH_OBJECT_SUMMARY)
        return parse_old(counts, image);
    const ParseError error = parse_body(&(Parser){
        .counts = counts, .dialect = *dialect, .image = image, .at = header_size(dialect)});
    // Today's clang has the version word of GCC 4.8, and so may an older one.
    return layout->version == CLANG_VERSION && (error.kind || counts->lacks_end_mark)
               ? parse_old(counts, image)
               : error;
}

static uint32_t word_at(Span image, size_t offset, bool swapped)
{
    const uint32_t word = load_u32(image.data + offset);
    return swapped ? GUINT32_SWAP_LE_BE(word) : word;
}

bool gcov_is_complete(Span image, size_t *cursor)
{
    if (image.size < SHORT_HEADER)
        return false;
    const bool swapped = load_u32(image.data) != GCDA_MAGIC;
    const GcovDialect *dialect = gcov_dialect_of_version(word_at(image, WORD, swapped));
    if (!dialect)
        return false;
    *cursor = MAX(*cursor, header_size(dialect));
    while (*cursor + WORD <= image.size) {
        if (load_u32(image.data + *cursor) == 0)
            return true;
        if (*cursor + RECORD_HEAD > image.size)
            break;
        *cursor += RECORD_HEAD + payload_size(dialect, word_at(image, *cursor + WORD, swapped));
    }
    return false;
}
