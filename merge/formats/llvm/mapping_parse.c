// Reads versions 6 and 7 of LLVM's coverage mapping, which clang 13 and Rust 1.60 on write.
#include "merge/formats/mapping.h"

#include "merge/base/large_pages.h"
#include "merge/base/wire.h"
#include "merge/formats/llvm/names.h"

#include <libdeflate.h>

const char *const mapping_section_names[MAPPING_SECTIONS] = {"__llvm_covmap", "__llvm_covfun",
                                                             "__llvm_prf_names"};

enum { OLDEST_VERSION = 6, NEWEST_VERSION = 7 };

// A reference to a count has a TermKind in its low bits. Where that is TERM_ZERO at the start of a
// region, the next bit marks a macro, and the rest is its view or else one of these.
enum { TAG_BITS = 2, TAG_MASK = 3, MACRO_BIT = 4, DETAIL_SHIFT = 3 };
enum { CODE = 0, SKIPPED = 2, BRANCH = 4, DECISION = 5, BRANCH_OF_DECISION = 6 };

enum { COUNTERS_SHARED = 64 }; // Any later counter has a term for each use.

#define GAP_BIT (1U << 31) // of a region's last column
#define NONE UINT32_MAX
#define PENDING (NONE - 1)

typedef struct __attribute__((packed)) {
    uint32_t unused, size, also_unused, version_less_one;
} UnitHeader;

typedef struct __attribute__((packed)) {
    uint64_t key;
    uint32_t size;
    uint64_t hash, unit;
} FunctionHeader;

// The references to it say whether it is a sum or a difference.
typedef struct {
    uint32_t operands[2];
    uint32_t term; // or NONE, or PENDING while its operands are being resolved
} Expression;

// A function has a view of its own text, and one for each use of a macro or an included file.
typedef struct {
    uint32_t source;
    uint32_t first_region; // or NONE
    uint32_t use;          // the region that it is the body of, or NONE
    uint32_t used_in;      // the view of that region
} View;

// A decision, or one of its conditions, as it is listed.
typedef struct {
    Region region;
    uint32_t view;
    uint32_t numbers[3]; // its place and size; or its own number, and the next after true and false
    uint32_t first_condition; // of a decision, in Mapping.conditions
} Listed;

typedef struct {
    Mapping *mapping;
    NameTable names;
    GHashTable *source_numbers; // path -> its index in Mapping.sources
    KeyedList units;            // by hash: a range of `unit_sources`
    GArray *unit_sources;       // of uint32_t
    size_t path_bytes;

    // Of the current function.
    Wire in;
    MappedFunction function;
    GArray *expressions, *views, *waiting;
    GArray *decisions, *conditions;          // of Listed
    GArray *region_views;                    // of uint32_t, for each of its regions
    uint32_t counter_terms[COUNTERS_SHARED]; // the term of each counter, or 0
} Parser;

static void parser_clear(Parser *parser)
{
    g_clear_pointer(&parser->mapping, mapping_free);
    name_table_clear(&parser->names);
    g_hash_table_unref(parser->source_numbers);
    g_free(parser->units.items);
    g_array_unref(parser->unit_sources);
    g_array_unref(parser->expressions);
    g_array_unref(parser->views);
    g_array_unref(parser->waiting);
    g_array_unref(parser->decisions);
    g_array_unref(parser->conditions);
    g_array_unref(parser->region_views);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Parser, parser_clear)

void mapping_free(Mapping *mapping)
{
    g_ptr_array_unref(mapping->sources);
    g_array_unref(mapping->functions);
    g_array_unref(mapping->terms);
    g_array_unref(mapping->regions);
    g_array_unref(mapping->decisions);
    g_array_unref(mapping->conditions);
    g_string_chunk_free(mapping->symbols);
    g_free(mapping->keys.items);
    g_free(mapping);
}

uint64_t module_names_hash(const Layout *layout)
{
    return name_hash(layout_names(layout).functions);
}

// Takes the bytes after a record's header, and the padding after them.
static Span take_body(Wire *in, Span section, size_t size)
{
    if (in->failed || size > wire_left(in)) {
        wire_fail(in);
        return (Span){NULL, 0};
    }
    const Span body = {in->at, size};
    in->at = section.data + MIN(padded((size_t)(in->at - section.data) + size), section.size);
    return body;
}

static char *take_path(Wire *in)
{
    const Span text = wire_get_span(in);
    if (text.size >= PATH_MAX)
        wire_fail(in);
    return in->failed || !text.size ? g_strdup(".") : g_strndup((const char *)text.data, text.size);
}

// Takes `path`.
static void add_source(Parser *parser, char *path)
{
    GPtrArray *sources = parser->mapping->sources;
    void *found = NULL;
    parser->path_bytes += strlen(path);
    if (g_hash_table_lookup_extended(parser->source_numbers, path, NULL, &found)) {
        g_free(path);
    } else {
        found = GUINT_TO_POINTER(sources->len);
        g_hash_table_insert(parser->source_numbers, path, found);
        g_ptr_array_add(sources, path);
    }
    const uint32_t number = GPOINTER_TO_UINT(found);
    g_array_append_val(parser->unit_sources, number);
}

// The first path is the directory of the compilation.
static ParseErrorKind read_paths(Parser *parser, Span text, uint32_t count)
{
    Wire in = wire_open(text);
    g_autofree char *named = take_path(&in);
    g_autofree char *directory = g_canonicalize_filename(named, NULL);
    add_source(parser, g_strdup(directory));
    for (uint32_t i = 1; i < count && !in.failed; i++) {
        g_autofree char *path = take_path(&in);
        add_source(parser, g_canonicalize_filename(path, directory));
        if (parser->path_bytes > IMAGE_SIZE_MAX)
            return PARSE_TOO_LARGE;
    }
    return in.failed ? PARSE_BAD_RECORD : PARSE_OK;
}

static ParseErrorKind read_unit(Parser *parser, Span body)
{
    Wire in = wire_open(body);
    const uint32_t count = wire_get_u32(&in);
    const size_t size = wire_get_u32(&in);
    const Span packed = wire_get_span(&in);
    if (in.failed || count == 0 || (packed.size && size / DEFLATE_RATIO_MAX > packed.size))
        return PARSE_BAD_RECORD;
    keyed_add(&parser->units, (Keyed){name_hash(body), parser->unit_sources->len, count});
    if (!packed.size)
        return read_paths(parser, (Span){in.at, wire_left(&in)}, count);
    parser->path_bytes += size;
    if (parser->path_bytes > IMAGE_SIZE_MAX)
        return PARSE_TOO_LARGE;
    g_autofree uint8_t *text = g_malloc(size + 1);
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    const bool sound = decompressor && !libdeflate_zlib_decompress(decompressor, packed.data,
                                                                   packed.size, text, size, NULL);
    libdeflate_free_decompressor(decompressor);
    return sound ? read_paths(parser, (Span){text, size}, count) : PARSE_BAD_RECORD;
}

static ParseError read_units(Parser *parser, Span section)
{
    for (Wire in = wire_open(section); wire_left(&in) > 0;) {
        const size_t offset = (size_t)(in.at - section.data);
        UnitHeader header = {0};
        wire_get_raw(&in, &header, sizeof header);
        const uint32_t version = header.version_less_one + 1;
        if (!in.failed && (version < OLDEST_VERSION || version > NEWEST_VERSION))
            return (ParseError){PARSE_UNKNOWN_VERSION, version, offset};
        const Span body = take_body(&in, section, header.size);
        const ParseErrorKind kind = in.failed ? PARSE_CUT_SHORT : read_unit(parser, body);
        if (kind)
            return (ParseError){kind, 0, offset};
    }
    keyed_sort(parser->units.items, parser->units.count);
    return NO_PARSE_ERROR;
}

// The arrays have room for all that the function can have, since appending would take most of the
// time.
static uint32_t add_term(Parser *parser, Term term)
{
    g_array_index(parser->mapping->terms, Term,
                  parser->function.first_term + parser->function.term_count) = term;
    return parser->function.term_count++;
}

static uint32_t term_of_counter(Parser *parser, uint32_t counter)
{
    if (counter >= COUNTERS_SHARED)
        return add_term(parser, (Term){TERM_COUNTER, counter});
    if (!parser->counter_terms[counter])
        parser->counter_terms[counter] = add_term(parser, (Term){TERM_COUNTER, counter});
    return parser->counter_terms[counter];
}

// NULL if the reference is to zero or a counter, or is bad.
static Expression *expression_of(Parser *parser, uint32_t reference)
{
    if ((reference & TAG_MASK) < TERM_DIFFERENCE)
        return NULL;
    if (reference >> TAG_BITS < parser->expressions->len)
        return &g_array_index(parser->expressions, Expression, reference >> TAG_BITS);
    wire_fail(&parser->in);
    return NULL;
}

// An expression must have been resolved. One that has not is part of itself.
static uint32_t term_of(Parser *parser, uint32_t reference)
{
    if ((reference & TAG_MASK) == TERM_COUNTER)
        return term_of_counter(parser, reference >> TAG_BITS);
    const Expression *expression = expression_of(parser, reference);
    if (expression && expression->term >= PENDING)
        wire_fail(&parser->in);
    return expression ? expression->term : 0;
}

// A long switch nests its expressions too deeply for recursion.
static uint32_t resolve(Parser *parser, uint32_t reference)
{
    uint32_t *waiting = (uint32_t *)parser->waiting->data;
    uint32_t count = 0;
    if (expression_of(parser, reference))
        waiting[count++] = reference;
    while (count && !parser->in.failed) {
        const uint32_t next = waiting[count - 1];
        Expression *expression = expression_of(parser, next);
        if (expression && expression->term == NONE) {
            expression->term = PENDING;
            waiting[count++] = expression->operands[0];
            waiting[count++] = expression->operands[1];
            continue;
        }
        if (expression && expression->term == PENDING) {
            const uint32_t left = term_of(parser, expression->operands[0]);
            const uint32_t right = term_of(parser, expression->operands[1]);
            expression->term = add_term(parser, (Term){next & TAG_MASK, left, right});
        }
        count--;
    }
    return term_of(parser, reference);
}

static View *view_at(const Parser *parser, uint32_t view)
{
    return &g_array_index(parser->views, View, view);
}

static Region *region_at(const Parser *parser, uint32_t region)
{
    return &g_array_index(parser->mapping->regions, Region, parser->function.first_region + region);
}

static void read_macro(Parser *parser, uint32_t body, uint32_t view)
{
    if (body >= parser->views->len || view_at(parser, body)->use != NONE) {
        wire_fail(&parser->in);
        return;
    }
    view_at(parser, body)->use = parser->function.region_count;
    view_at(parser, body)->used_in = view;
}

static Listed *read_listed(Parser *parser, GArray *list, uint32_t view, unsigned numbers)
{
    Listed listed = {.view = view};
    for (unsigned i = 0; i < numbers; i++)
        listed.numbers[i] = wire_get_u32(&parser->in);
    g_array_append_val(list, listed);
    return &g_array_index(list, Listed, list->len - 1);
}

// Reads what comes before a region's extent. Returns its entry if it is a decision, which is no
// region here, or a condition.
static Listed *read_kind(Parser *parser, uint32_t view, Region *region)
{
    Wire *in = &parser->in;
    const uint32_t head = wire_get_u32(in);
    const uint32_t detail = head >> DETAIL_SHIFT;
    if (head & TAG_MASK) {
        region->term = resolve(parser, head);
    } else if (head & MACRO_BIT) {
        region->kind = REGION_MACRO;
        read_macro(parser, detail, view);
    } else if (detail == BRANCH || detail == BRANCH_OF_DECISION) {
        region->kind = REGION_BRANCH;
        region->term = resolve(parser, wire_get_u32(in));
        region->false_term = resolve(parser, wire_get_u32(in));
        return detail == BRANCH ? NULL : read_listed(parser, parser->conditions, view, 3);
    } else if (detail == DECISION) {
        region->kind = REGION_CONDITION;
        return read_listed(parser, parser->decisions, view, 2);
    } else if (detail == SKIPPED) {
        region->kind = REGION_SKIPPED;
    } else if (detail != CODE) {
        wire_fail(in);
    }
    return NULL;
}

static void add_region(Parser *parser, uint32_t view, Region region)
{
    g_array_index(parser->region_views, uint32_t, parser->function.region_count) = view;
    *region_at(parser, parser->function.region_count++) = region;
}

static void read_regions(Parser *parser, uint32_t view)
{
    Wire *in = &parser->in;
    uint32_t line = 0;
    for (uint32_t left = wire_get_length(in); left > 0 && !in->failed; left--) {
        Region region = {.source = view_at(parser, view)->source};
        Listed *listed = read_kind(parser, view, &region);
        const bool is_kept = region.kind != REGION_CONDITION;
        line += (uint32_t)wire_get_up_to(in, UINT32_MAX - line);
        const uint32_t column = wire_get_u32(in);
        const uint32_t last_line = line + (uint32_t)wire_get_up_to(in, UINT32_MAX - line);
        const uint32_t end = wire_get_u32(in);
        const bool has_whole_lines = !column && !(end & ~GAP_BIT);
        region.kind = end & GAP_BIT ? REGION_GAP : region.kind;
        region.start = key_of_pair(line, has_whole_lines ? 1 : column);
        region.end = key_of_pair(last_line, has_whole_lines ? UINT32_MAX : end & ~GAP_BIT);
        if (line == 0 || region.start > region.end)
            wire_fail(in);
        if (listed)
            listed->region = region;
        if (!is_kept || in->failed)
            continue;
        if (view == 0 || parser->function.region_count == 0)
            parser->function.last_line = MAX(parser->function.last_line, last_line);
        if (view_at(parser, view)->first_region == NONE)
            view_at(parser, view)->first_region = parser->function.region_count;
        add_region(parser, view, region);
    }
}

// Whether the condition lies in the decision, or in a macro that is used there.
static bool holds(const Parser *parser, const Listed *decision, const Listed *condition)
{
    uint64_t place = condition->region.start;
    uint32_t view = condition->view;
    while (view > decision->view && view_at(parser, view)->use != NONE &&
           view_at(parser, view)->used_in < view) {
        place = region_at(parser, view_at(parser, view)->use)->start;
        view = view_at(parser, view)->used_in;
    }
    return view == decision->view && decision->region.start <= place &&
           place < decision->region.end;
}

// It belongs to the innermost decision that lacks its number. One that is constant has no region.
static void place_condition(Parser *parser, const Listed *listed)
{
    const uint32_t *numbers = listed->numbers;
    for (guint d = parser->decisions->len; d-- > 0 && numbers[0];) {
        const Listed *decision = &g_array_index(parser->decisions, Listed, d);
        const uint32_t count = decision->numbers[1];
        if (MAX(numbers[0], MAX(numbers[1], numbers[2])) > count ||
            !holds(parser, decision, listed))
            continue;
        MappedCondition *condition = &g_array_index(parser->mapping->conditions, MappedCondition,
                                                    decision->first_condition + numbers[0] - 1);
        if (condition->term)
            continue;
        *condition =
            (MappedCondition){{numbers[2], numbers[1]}, add_term(parser, (Term){TERM_ZERO})};
        const Region *whole = &decision->region;
        if (listed->region.term && listed->region.false_term)
            add_region(parser, decision->view,
                       (Region){whole->start, whole->start, REGION_CONDITION, whole->source,
                                condition->term, condition->term});
        return;
    }
}

static ParseErrorKind settle_decisions(Parser *parser)
{
    Mapping *mapping = parser->mapping;
    parser->function.first_decision = mapping->decisions->len;
    if ((uint64_t)parser->decisions->len * parser->conditions->len > COUNTERS_MAX)
        return PARSE_TOO_LARGE;
    for (guint d = 0, left = parser->conditions->len; d < parser->decisions->len; d++) {
        Listed *listed = &g_array_index(parser->decisions, Listed, d);
        const uint32_t count = listed->numbers[1] =
            listed->numbers[1] <= left ? listed->numbers[1] : 0;
        left -= count;
        listed->first_condition = mapping->conditions->len;
        g_array_set_size(mapping->conditions, mapping->conditions->len + count);
        if (count && count <= CONDITIONS_MAX)
            g_array_append_val(
                mapping->decisions,
                ((MappedDecision){listed->numbers[0], listed->first_condition, count}));
    }
    parser->function.decision_count = mapping->decisions->len - parser->function.first_decision;
    for (guint c = 0; c < parser->conditions->len; c++)
        place_condition(parser, &g_array_index(parser->conditions, Listed, c));
    g_array_set_size(parser->decisions, 0);
    g_array_set_size(parser->conditions, 0);
    return PARSE_OK;
}

// A macro runs as often as the first region of its body, and its branches move to its outermost
// use. Views are in the order of their depth, so one pass each way reaches any depth.
static void settle_macros(Parser *parser)
{
    for (uint32_t v = parser->views->len; v-- > 0;) {
        const View *view = view_at(parser, v);
        if (view->use != NONE && view->first_region != NONE)
            region_at(parser, view->use)->term = region_at(parser, view->first_region)->term;
    }
    for (uint32_t v = 0; v < parser->views->len; v++) {
        View *view = view_at(parser, v);
        if (view->use != NONE && view->used_in != 0)
            view->use = view_at(parser, view->used_in)->use;
    }
    for (uint32_t r = 0; r < parser->function.region_count; r++) {
        Region *region = region_at(parser, r);
        const uint32_t v = g_array_index(parser->region_views, uint32_t, r);
        const View *view = view_at(parser, v);
        if (region->kind < REGION_BRANCH || v == 0)
            continue;
        if (view->use == NONE) { // clang has lost track of the use, so they belong to no line.
            region->term = region->false_term = 0;
        } else {
            const Region *use = region_at(parser, view->use);
            region->source = use->source;
            region->start = region->end = use->start;
        }
    }
}

static void read_views(Parser *parser, const Keyed *unit)
{
    g_array_set_size(parser->views, wire_get_length(&parser->in));
    for (uint32_t v = 0; v < parser->views->len; v++) {
        const uint32_t named = unit->owner + (uint32_t)wire_get_up_to(&parser->in, unit->value - 1);
        *view_at(parser, v) =
            (View){g_array_index(parser->unit_sources, uint32_t, named), NONE, NONE};
    }
}

static void read_expressions(Parser *parser)
{
    g_array_set_size(parser->expressions, wire_get_length(&parser->in));
    for (uint32_t e = 0; e < parser->expressions->len; e++) {
        Expression *expression = &g_array_index(parser->expressions, Expression, e);
        expression->operands[0] = wire_get_u32(&parser->in);
        expression->operands[1] = wire_get_u32(&parser->in);
        expression->term = NONE;
    }
}

static ParseErrorKind read_function(Parser *parser, FunctionHeader header, Span body)
{
    Mapping *mapping = parser->mapping;
    const Keyed *unit = keyed_find(&parser->units, header.unit);
    const Span name = name_table_find(&parser->names, header.key);
    if (!unit || !name.size)
        return unit ? PARSE_BAD_FUNCTION_NAMES : PARSE_BAD_RECORD;
    if (mapping->functions->len == FUNCTIONS_MAX || body.size > MAPPED_FUNCTION_SIZE_MAX)
        return PARSE_TOO_LARGE;
    parser->in = wire_open(body);
    parser->function = (MappedFunction){header.key, header.hash, .first_term = mapping->terms->len,
                                        .first_region = mapping->regions->len};
    // No byte makes more than two terms, and a region takes five bytes, or two take ten.
    const guint most_regions = (guint)body.size / 5 + 1;
    g_array_set_size(mapping->terms, mapping->terms->len + 2 * (guint)body.size + 4);
    g_array_set_size(mapping->regions, mapping->regions->len + most_regions);
    g_array_set_size(parser->region_views, most_regions);
    memset(parser->counter_terms, 0, sizeof parser->counter_terms);
    add_term(parser, (Term){TERM_ZERO});
    read_views(parser, unit);
    read_expressions(parser);
    g_array_set_size(parser->waiting, 2 * parser->expressions->len + 1);
    for (uint32_t v = 0; v < parser->views->len; v++)
        read_regions(parser, v);
    if (parser->in.failed)
        return PARSE_BAD_RECORD;
    if (parser->decisions->len + parser->conditions->len > 0 && settle_decisions(parser))
        return PARSE_TOO_LARGE;
    settle_macros(parser);
    g_array_set_size(mapping->terms, parser->function.first_term + parser->function.term_count);
    g_array_set_size(mapping->regions,
                     parser->function.first_region + parser->function.region_count);
    parser->function.has_one_source = parser->views->len == 1;
    g_autofree char *text = g_strndup((const char *)name.data, name.size);
    parser->function.symbol = g_string_chunk_insert(mapping->symbols, module_function_symbol(text));
    if (parser->function.region_count)
        g_array_append_val(mapping->functions, parser->function);
    return PARSE_OK;
}

static ParseError read_functions(Parser *parser, Span section)
{
    for (Wire in = wire_open(section); wire_left(&in) > 0;) {
        const size_t offset = (size_t)(in.at - section.data);
        FunctionHeader header = {0};
        wire_get_raw(&in, &header, sizeof header);
        const Span body = take_body(&in, section, header.size);
        const ParseErrorKind kind =
            in.failed ? PARSE_CUT_SHORT : read_function(parser, header, body);
        if (kind)
            return (ParseError){kind, 0, offset};
    }
    return NO_PARSE_ERROR;
}

static uint64_t count_lines(const Mapping *mapping)
{
    g_autofree uint32_t *last = g_new0(uint32_t, mapping->sources->len + 1);
    uint64_t lines = 0;
    for (guint r = 0; r < mapping->regions->len; r++) {
        const Region *region = &g_array_index(mapping->regions, Region, r);
        const uint32_t line = MAX(last[region->source], line_of_place(region->end));
        lines += line - last[region->source];
        last[region->source] = line;
    }
    return lines;
}

static GArray *array_of(guint item_size)
{
    return g_array_new(FALSE, FALSE, item_size);
}

static GArray *large_array_of(guint item_size, size_t likely)
{
    GArray *array = g_array_sized_new(FALSE, FALSE, item_size, (guint)likely);
    prefer_large_pages(array->data, item_size * likely);
    return array;
}

static uint32_t checksum_of(Span section)
{
    return libdeflate_crc32(0, section.data, section.size);
}

ParseError mapping_parse(const Span sections[MAPPING_SECTIONS], Mapping **mapping)
{
    *mapping = NULL;
    for (MappingSection section = 0; section < MAPPING_SECTIONS; section++)
        if (sections[section].size > IMAGE_SIZE_MAX)
            return (ParseError){PARSE_TOO_LARGE};
    g_auto(Parser) parser = {g_new(Mapping, 1),
                             .source_numbers = g_hash_table_new(g_str_hash, g_str_equal),
                             .unit_sources = array_of(sizeof(uint32_t)),
                             .expressions = array_of(sizeof(Expression)),
                             .views = array_of(sizeof(View)),
                             .waiting = array_of(sizeof(uint32_t)),
                             .decisions = array_of(sizeof(Listed)),
                             .conditions = array_of(sizeof(Listed)),
                             .region_views = array_of(sizeof(uint32_t))};
    *parser.mapping =
        (Mapping){g_ptr_array_new_with_free_func(g_free),
                  array_of(sizeof(MappedFunction)),
                  large_array_of(sizeof(Term), sections[MAPPING_FUNCTIONS].size / 8),
                  large_array_of(sizeof(Region), sections[MAPPING_FUNCTIONS].size / 8),
                  array_of(sizeof(MappedDecision)),
                  g_array_new(FALSE, TRUE, sizeof(MappedCondition)),
                  .symbols = g_string_chunk_new(PATH_MAX),
                  .names_hash = name_hash(sections[MAPPING_NAMES]),
                  .checksum = key_of_pair(checksum_of(sections[MAPPING_SOURCES]),
                                          checksum_of(sections[MAPPING_FUNCTIONS])),
                  .dialect = llvm_dialect(0)};
    if (!name_table_add(&parser.names, sections[MAPPING_NAMES]))
        return (ParseError){PARSE_BAD_FUNCTION_NAMES};
    name_table_sort(&parser.names);
    ParseError error = read_units(&parser, sections[MAPPING_SOURCES]);
    if (!error.kind)
        error = read_functions(&parser, sections[MAPPING_FUNCTIONS]);
    if (error.kind)
        return error;
    const uint64_t lines = count_lines(parser.mapping);
    if (lines > MAPPED_LINES_MAX)
        return (ParseError){PARSE_TOO_LARGE};
    parser.mapping->lines = (uint32_t)lines;
    parser.mapping->keys = parser.names.by_hash;
    parser.names.by_hash = (KeyedList){0};
    *mapping = g_steal_pointer(&parser.mapping);
    return NO_PARSE_ERROR;
}
