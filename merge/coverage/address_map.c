#include "merge/coverage/address_map.h"

#include "merge/base/keyed.h"
#include "merge/base/wire.h"

typedef enum { RANGE_ROUTINE, RANGE_COPY, RANGE_LINE } RangeKind;

typedef struct {
    RangeKind kind;
    uint32_t end;
    Stretch content;
} Range;

AddressMap *address_map_new(void)
{
    AddressMap *map = g_new(AddressMap, 1);
    *map = (AddressMap){g_array_new(FALSE, FALSE, sizeof(Routine)),
                        g_array_new(FALSE, FALSE, sizeof(InlinedCopy)),
                        g_array_new(FALSE, FALSE, sizeof(Stretch)), g_string_chunk_new(4096),
                        g_array_new(FALSE, FALSE, sizeof(Range))};
    return map;
}

void address_map_free(AddressMap *map)
{
    g_array_unref(map->routines);
    g_array_unref(map->copies);
    g_array_unref(map->stretches);
    g_array_unref(map->ranges);
    g_string_chunk_free(map->texts);
    g_free(map);
}

const char *address_map_text(AddressMap *map, const char *text)
{
    return text ? g_string_chunk_insert_const(map->texts, text) : NULL;
}

static void put_range(AddressMap *map, Range range)
{
    if (range.content.start < range.end)
        g_array_append_val(map->ranges, range);
}

void address_map_put_routine(AddressMap *map, uint32_t start, uint32_t end, uint32_t routine)
{
    put_range(map, (Range){RANGE_ROUTINE, end, {start, .routine = routine}});
}

void address_map_put_copy(AddressMap *map, uint32_t start, uint32_t end, uint32_t copy)
{
    put_range(map, (Range){RANGE_COPY, end, {start, .copy = copy}});
}

void address_map_put_line(AddressMap *map, uint32_t start, uint32_t end, SourcePlace place)
{
    put_range(map, (Range){RANGE_LINE, end, {start, .place = place}});
}

uint32_t address_map_find(const AddressMap *map, uint64_t address)
{
    uint32_t low = 0;
    for (uint32_t high = map->stretches->len; high - low > 1;) {
        const uint32_t middle = low + (high - low) / 2;
        if (address_map_stretch(map, middle)->start <= address)
            low = middle;
        else
            high = middle;
    }
    return low;
}

static void cut_at_all_ends(AddressMap *map)
{
    KeyedList cuts = {0};
    keyed_add(&cuts, (Keyed){0});
    for (guint i = 0; i < map->ranges->len; i++) {
        const Range *range = &g_array_index(map->ranges, Range, i);
        keyed_add(&cuts, (Keyed){range->content.start});
        keyed_add(&cuts, (Keyed){range->end});
    }
    keyed_sort(cuts.items, cuts.count);
    g_array_set_size(map->stretches, 0);
    for (uint32_t i = 0; i < cuts.count; i = keyed_run_end(cuts.items, cuts.count, i))
        g_array_append_val(map->stretches,
                           ((Stretch){(uint32_t)cuts.items[i].key, NOT_MAPPED, NOT_MAPPED}));
    g_free(cuts.items);
}

static void join_equal_neighbours(AddressMap *map)
{
    guint kept = 1;
    for (guint i = 1; i < map->stretches->len; i++) {
        const Stretch *last = address_map_stretch(map, kept - 1);
        const Stretch *next = address_map_stretch(map, i);
        if (next->routine != last->routine || next->copy != last->copy ||
            next->place.source != last->place.source || next->place.line != last->place.line)
            *address_map_stretch(map, kept++) = *next;
    }
    g_array_set_size(map->stretches, kept);
}

void address_map_finish(AddressMap *map)
{
    cut_at_all_ends(map);
    for (guint i = 0; i < map->ranges->len; i++) {
        const Range *range = &g_array_index(map->ranges, Range, i);
        for (Stretch *at = address_map_stretch(map, address_map_find(map, range->content.start));
             at->start < range->end; at++) {
            if (range->kind == RANGE_ROUTINE)
                at->routine = range->content.routine;
            else if (range->kind == RANGE_COPY)
                at->copy = range->content.copy;
            else
                at->place = range->content.place;
        }
    }
    join_equal_neighbours(map);
}

// A text is written out the first time, and is a number from then on.
typedef struct {
    WireBatch batch;
    GHashTable *numbers;
} Encoder;

enum { TEXT_NONE, TEXT_NEW, TEXT_FIRST_NUMBER };

static void put_text(Encoder *encoder, const char *text)
{
    const guint known = GPOINTER_TO_UINT(g_hash_table_lookup(encoder->numbers, text));
    wire_batch_put(&encoder->batch, known ? known : text ? TEXT_NEW : TEXT_NONE);
    if (known || !text)
        return;
    g_hash_table_insert(encoder->numbers, (char *)text,
                        GUINT_TO_POINTER(TEXT_FIRST_NUMBER + g_hash_table_size(encoder->numbers)));
    wire_batch_flush(&encoder->batch);
    wire_put_text(encoder->batch.out, text);
}

static void put_place(Encoder *encoder, SourcePlace place)
{
    put_text(encoder, place.source);
    wire_batch_put(&encoder->batch, place.line);
}

GBytes *address_map_encode(const AddressMap *map)
{
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
    Encoder encoder = {{g_byte_array_new()}, numbers};
    WireBatch *batch = &encoder.batch;
    wire_batch_put(batch, map->routines->len);
    for (guint i = 0; i < map->routines->len; i++) {
        const Routine *routine = address_map_routine(map, i);
        put_text(&encoder, routine->symbol);
        put_text(&encoder, routine->file);
        put_text(&encoder, routine->debug_name);
        put_place(&encoder, routine->defined);
    }
    wire_batch_put(batch, map->copies->len);
    for (guint i = 0; i < map->copies->len; i++) {
        const InlinedCopy *copy = address_map_copy(map, i);
        put_text(&encoder, copy->debug_name);
        put_place(&encoder, copy->defined);
        put_place(&encoder, copy->called);
        wire_batch_put(batch, (uint32_t)(copy->outer + 1));
    }
    wire_batch_put(batch, map->stretches->len);
    for (guint i = 0; i < map->stretches->len; i++) {
        const Stretch *stretch = address_map_stretch(map, i);
        wire_batch_put(batch, i ? stretch->start - stretch[-1].start : 0);
        wire_batch_put(batch, (uint32_t)(stretch->routine + 1));
        wire_batch_put(batch, (uint32_t)(stretch->copy + 1));
        put_place(&encoder, stretch->place);
    }
    wire_batch_flush(batch);
    return g_byte_array_free_to_bytes(batch->out);
}

typedef struct {
    Wire in;
    AddressMap *map;
    GPtrArray *texts;
} Decoder;

static const char *get_text(Decoder *decoder)
{
    const uint64_t number =
        wire_get_up_to(&decoder->in, TEXT_FIRST_NUMBER + (uint64_t)decoder->texts->len - 1);
    if (number != TEXT_NEW)
        return number == TEXT_NONE ? NULL : decoder->texts->pdata[number - TEXT_FIRST_NUMBER];
    const char *text = address_map_text(decoder->map, wire_get_text(&decoder->in));
    g_ptr_array_add(decoder->texts, (char *)text);
    return text;
}

static const char *get_name(Decoder *decoder)
{
    const char *name = get_text(decoder);
    if (!name)
        wire_fail(&decoder->in);
    return name;
}

static SourcePlace get_place(Decoder *decoder)
{
    SourcePlace place = {get_text(decoder)};
    place.line = wire_get_u32(&decoder->in);
    return place;
}

static uint32_t get_index(Decoder *decoder, const GArray *list)
{
    return (uint32_t)wire_get_up_to(&decoder->in, list->len) - 1;
}

static void get_copies(Decoder *decoder)
{
    const uint32_t count = wire_get_length(&decoder->in);
    g_autofree uint16_t *depths = g_new0(uint16_t, count + 1);
    for (uint32_t i = 0; i < count && !decoder->in.failed; i++) {
        InlinedCopy copy = {get_name(decoder)};
        copy.defined = get_place(decoder);
        copy.called = get_place(decoder);
        copy.outer = get_index(decoder, decoder->map->copies);
        depths[i] = copy.outer == NOT_MAPPED ? 0 : (uint16_t)(depths[copy.outer] + 1);
        if (depths[i] > INLINING_DEPTH_MAX)
            wire_fail(&decoder->in);
        g_array_append_val(decoder->map->copies, copy);
    }
}

AddressMap *address_map_decode(Span encoded)
{
    g_autoptr(AddressMap) map = address_map_new();
    g_autoptr(GPtrArray) texts = g_ptr_array_new();
    Decoder decoder = {wire_open(encoded), map, texts};
    Wire *in = &decoder.in;
    for (uint32_t left = wire_get_length(in); left > 0 && !in->failed; left--) {
        Routine routine = {get_name(&decoder)};
        routine.file = get_text(&decoder);
        routine.debug_name = get_text(&decoder);
        routine.defined = get_place(&decoder);
        g_array_append_val(map->routines, routine);
    }
    get_copies(&decoder);
    for (uint32_t left = wire_get_length(in), start = 0; left > 0 && !in->failed; left--) {
        start += (uint32_t)wire_get_up_to(in, map->stretches->len ? UINT32_MAX - start : 0);
        Stretch stretch = {start, get_index(&decoder, map->routines)};
        stretch.copy = get_index(&decoder, map->copies);
        stretch.place = get_place(&decoder);
        g_array_append_val(map->stretches, stretch);
    }
    return in->failed || map->stretches->len == 0 ? NULL : g_steal_pointer(&map);
}
