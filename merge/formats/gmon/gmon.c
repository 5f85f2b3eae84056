#include "merge/formats/gmon/gmon.h"

#include <stdlib.h>

#define GMON_VERSION 1U
#define UNIT "seconds\0\0\0\0\0\0\0\0s" // 15 bytes of name, and its letter

enum { HEADER_SIZE = 20, UNIT_SIZE = 16, TAG_HISTOGRAM = 0, TAG_CALL = 1 };
enum { RECORD_TOTAL, RECORD_SAMPLES, RECORD_CALLS, RECORDS };

// A site is a stretch of callers, so short that its list stays exact. A value holds the caller's
// place in that stretch, and above it the callee.
enum { STRETCH_BITS = 6, STRETCH = 1 << STRETCH_BITS };

typedef struct {
    uint32_t address_size;
    uint64_t low, high;
    uint32_t bins, rate;
} Histogram;

typedef struct {
    uint32_t site;
    ValueCount pair;
} Call;

static uint64_t get_number(Wire *in, size_t size)
{
    union {
        uint16_t u16;
        uint32_t u32;
        uint64_t u64;
    } number = {.u64 = 0};
    wire_get_raw(in, &number, size);
    if (size == sizeof number.u64)
        return number.u64;
    return size == sizeof number.u32 ? number.u32 : number.u16;
}

static void put_number(GByteArray *out, uint64_t number, size_t size)
{
    const uint16_t u16 = (uint16_t)number;
    const uint32_t u32 = (uint32_t)number;
    const void *narrow = size == sizeof u32 ? (const void *)&u32 : (const void *)&u16;
    wire_put_raw(out, size == sizeof number ? &number : narrow, size);
}

// The file does not say how wide an address is, but the unit follows two of them.
static Histogram get_histogram(Wire *in)
{
    const size_t wide = 2 * sizeof(uint64_t) + 2 * sizeof(uint32_t);
    const bool is_wide =
        wire_left(in) >= wide + UNIT_SIZE && memcmp(in->at + wide, UNIT, UNIT_SIZE) == 0;
    Histogram histogram = {.address_size = is_wide ? sizeof(uint64_t) : sizeof(uint32_t)};
    histogram.low = get_number(in, histogram.address_size);
    histogram.high = get_number(in, histogram.address_size);
    histogram.bins = (uint32_t)get_number(in, sizeof(uint32_t));
    histogram.rate = (uint32_t)get_number(in, sizeof(uint32_t));
    char unit[UNIT_SIZE];
    wire_get_raw(in, unit, sizeof unit);
    if (memcmp(unit, UNIT, sizeof unit) != 0 || histogram.high < histogram.low)
        histogram.address_size = 0;
    return histogram;
}

static uint64_t count_sites(const Histogram *histogram)
{
    return (histogram->high - histogram->low) / STRETCH + 2;
}

typedef struct {
    Histogram histogram;
    GArray *samples; // of uint64_t; NULL until the first histogram
    GArray *calls;
    uint64_t total;
} Reading;

static FaultKind read_histogram(Reading *reading, Wire *in)
{
    const Histogram histogram = get_histogram(in);
    if (in->failed || histogram.bins > wire_left(in) / sizeof(uint16_t))
        return FAULT_CUT_SHORT;
    const Histogram *first = reading->samples ? &reading->histogram : &histogram;
    // A bin covers a few bytes, so a small file cannot claim a large range.
    if (!histogram.address_size || count_sites(&histogram) > (uint64_t)histogram.bins + 2 ||
        histogram.address_size != first->address_size || histogram.low != first->low ||
        histogram.high != first->high || histogram.bins != first->bins ||
        histogram.rate != first->rate)
        return FAULT_BAD_RECORD;
    if (histogram.bins + count_sites(&histogram) >= COUNTERS_MAX)
        return FAULT_TOO_LARGE;
    if (!reading->samples)
        reading->samples =
            g_array_set_size(g_array_new(FALSE, TRUE, sizeof(uint64_t)), histogram.bins);
    reading->histogram = histogram;
    for (uint32_t i = 0; i < histogram.bins; i++)
        g_array_index(reading->samples, uint64_t, i) += get_number(in, sizeof(uint16_t));
    return FAULT_NONE;
}

static FaultKind read_call(Reading *reading, Wire *in)
{
    const Histogram *histogram = &reading->histogram;
    if (!reading->samples)
        return FAULT_BAD_RECORD;
    const uint64_t caller = get_number(in, histogram->address_size) - histogram->low;
    const uint64_t callee = get_number(in, histogram->address_size) - histogram->low;
    const Call call = {
        (uint32_t)(caller / STRETCH),
        {callee << STRETCH_BITS | caller % STRETCH, get_number(in, sizeof(uint32_t))}};
    if (in->failed)
        return FAULT_CUT_SHORT;
    if (caller / STRETCH >= count_sites(histogram))
        return FAULT_BAD_RECORD;
    g_array_append_val(reading->calls, call);
    reading->total += call.pair.count;
    return FAULT_NONE;
}

static Fault read_records(Reading *reading, Span image)
{
    Wire in = wire_open((Span){image.data + HEADER_SIZE, image.size - HEADER_SIZE});
    while (wire_left(&in) > 0) {
        const size_t offset = (size_t)(in.at - image.data);
        const uint8_t tag = *in.at++;
        FaultKind kind = FAULT_UNKNOWN_RECORD;
        if (tag <= TAG_CALL)
            kind = tag == TAG_CALL ? read_call(reading, &in) : read_histogram(reading, &in);
        if (kind)
            return (Fault){kind, tag, kind == FAULT_CUT_SHORT ? image.size : offset};
    }
    return reading->samples ? NO_FAULT : (Fault){FAULT_CUT_SHORT, 0, image.size};
}

static int by_site(gconstpointer a, gconstpointer b)
{
    return COMPARE(((const Call *)a)->site, ((const Call *)b)->site);
}

static uint8_t *put_counter(uint8_t *at, uint64_t counter)
{
    const uint32_t words[] = {(uint32_t)counter, (uint32_t)(counter >> 32)};
    memcpy(at, words, sizeof words);
    return at + sizeof words;
}

// Lays the counts out as a .gcda file has them.
static void fill_payloads(Dump *dump, const Reading *reading, uint32_t sites)
{
    const GArray *calls = reading->calls;
    const size_t counters = 1 + reading->samples->len + 2 * ((size_t)sites + calls->len);
    uint8_t *at = dump->converted = g_realloc_n(dump->converted, counters, sizeof(uint64_t));
    dump->payloads[RECORD_TOTAL] = reading->total ? at : NULL;
    at = put_counter(at, reading->total);
    dump->payloads[RECORD_SAMPLES] = reading->samples->len ? at : NULL;
    for (guint i = 0; i < reading->samples->len; i++)
        at = put_counter(at, g_array_index(reading->samples, uint64_t, i));
    dump->payloads[RECORD_CALLS] = calls->len ? at : NULL;
    for (uint32_t site = 0, next = 0; site < sites; site++) {
        uint8_t *head = at;
        uint64_t total = 0;
        const uint32_t first = next;
        for (at += 2 * sizeof(uint64_t);
             next < calls->len && g_array_index(calls, Call, next).site == site; next++) {
            const ValueCount pair = g_array_index(calls, Call, next).pair;
            at = put_counter(put_counter(at, pair.value), pair.count);
            total += pair.count;
        }
        put_counter(put_counter(head, total), next - first);
    }
}

static void fill_dump(Dump *dump, const Reading *reading)
{
    const Histogram *histogram = &reading->histogram;
    const uint32_t sites = (uint32_t)count_sites(histogram);
    dump_clear(dump);
    const Function function = {(uint32_t)histogram->low,
                               (uint32_t)(histogram->low >> 32),
                               (uint32_t)(histogram->high - histogram->low),
                               0,
                               RECORDS,
                               false};
    const Record records[RECORDS] = {
        {KIND_ARCS, 1}, {KIND_SAMPLES, histogram->bins}, {KIND_CALLS, sites}};
    *dump = (Dump){.layout = {DIALECT_GMON, false, histogram->address_size, histogram->rate, 1,
                              RECORDS, g_memdup2(&function, sizeof function),
                              g_memdup2(records, sizeof records)},
                   .runs = 1,
                   .arcs = reading->total,
                   .payloads = g_new(const uint8_t *, RECORDS),
                   .function_room = 1,
                   .record_room = RECORDS};
    fill_payloads(dump, reading, sites);
}

Fault gmon_parse(Dump *dump, Span image)
{
    if (image.size < HEADER_SIZE)
        return (Fault){FAULT_CUT_SHORT, 0, image.size};
    const uint32_t version = load_u32(image.data + strlen(GMON_MAGIC));
    if (version != GMON_VERSION)
        return (Fault){FAULT_UNKNOWN_VERSION, version, strlen(GMON_MAGIC)};
    g_autoptr(GArray) calls = g_array_new(FALSE, FALSE, sizeof(Call));
    Reading reading = {.calls = calls};
    const Fault fault = read_records(&reading, image);
    g_autoptr(GArray) samples = reading.samples;
    if (samples && !fault.kind) {
        g_array_sort(calls, by_site);
        fill_dump(dump, &reading);
    }
    return fault;
}

static uint64_t take_up_to(uint64_t count, uint64_t round, uint64_t most)
{
    return count / most > round ? most : count / most == round ? count % most : 0;
}

static void put_histograms(GByteArray *out, const Histogram *histogram, const uint64_t *samples)
{
    uint64_t largest = 1;
    for (uint32_t i = 0; samples && i < histogram->bins; i++)
        largest = MAX(largest, samples[i]);
    const size_t room =
        IMAGE_SIZE_MAX / 2 / (histogram->bins * sizeof(uint16_t) + 2 * (size_t)HEADER_SIZE + 1);
    for (uint64_t round = 0; round < MIN((largest + UINT16_MAX - 1) / UINT16_MAX, MAX(room, 1));
         round++) {
        wire_put_raw(out, &(uint8_t){TAG_HISTOGRAM}, 1);
        put_number(out, histogram->low, histogram->address_size);
        put_number(out, histogram->high, histogram->address_size);
        put_number(out, histogram->bins, sizeof(uint32_t));
        put_number(out, histogram->rate, sizeof(uint32_t));
        wire_put_raw(out, UNIT, UNIT_SIZE);
        const guint start = out->len;
        g_byte_array_set_size(out, start + histogram->bins * (guint)sizeof(uint16_t));
        for (uint32_t i = 0; i < histogram->bins; i++) {
            const uint16_t bin =
                (uint16_t)(samples ? take_up_to(samples[i], round, UINT16_MAX) : 0);
            memcpy(out->data + start + i * sizeof bin, &bin, sizeof bin);
        }
    }
}

static void put_calls(GByteArray *out, const Histogram *histogram, uint32_t site, ValueCount pair)
{
    const uint64_t caller = histogram->low + (uint64_t)site * STRETCH + pair.value % STRETCH;
    const uint64_t callee = histogram->low + (uint64_t)((int64_t)pair.value >> STRETCH_BITS);
    for (uint64_t left = pair.count; left > 0 && out->len < IMAGE_SIZE_MAX - MIB;
         left -= MIN(left, UINT32_MAX)) {
        wire_put_raw(out, &(uint8_t){TAG_CALL}, 1);
        put_number(out, caller, histogram->address_size);
        put_number(out, callee, histogram->address_size);
        put_number(out, MIN(left, UINT32_MAX), sizeof(uint32_t));
    }
}

GBytes *gmon_write(const Tally *tally)
{
    const Layout *layout = tally->layout;
    GByteArray *out = g_byte_array_new();
    wire_put_raw(out, GMON_MAGIC, strlen(GMON_MAGIC));
    wire_put_raw(out, (const uint32_t[]){GMON_VERSION, 0, 0, 0}, HEADER_SIZE - strlen(GMON_MAGIC));
    // An archive can claim this dialect for any layout.
    if (layout->record_count != RECORDS || layout->records[RECORD_SAMPLES].kind != KIND_SAMPLES ||
        layout->records[RECORD_CALLS].kind != KIND_CALLS)
        return g_byte_array_free_to_bytes(out);

    const Function *function = layout->functions;
    const uint64_t low = function->ident | (uint64_t)function->line_checksum << 32;
    const Histogram histogram = {
        layout->version == sizeof(uint32_t) ? sizeof(uint32_t) : sizeof(uint64_t), low,
        low + function->cfg_checksum, layout->records[RECORD_SAMPLES].size, layout->checksum};
    put_histograms(out, &histogram, tally->blocks[RECORD_SAMPLES].counters);
    const ValueList *lists = tally->blocks[RECORD_CALLS].lists;
    for (uint32_t site = 0; lists && site < layout->records[RECORD_CALLS].size; site++)
        for (uint32_t i = 0; i < lists[site].length; i++)
            put_calls(out, &histogram, site, lists[site].pairs[i]);
    return g_byte_array_free_to_bytes(out);
}
