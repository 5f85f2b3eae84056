// The file knows addresses, not functions, so its layout has only records of its own: the number of
// calls (by which policies rank labels), the histogram, and the calls by caller and callee. The
// layout's version is the size of an address, and its checksum the rate of sampling. The C library
// leaves three words of the header spare, and gcdafs keeps the program's stamp in the first.
#include "merge/formats/gmon/gmon.h"

#include "merge/base/wire.h"

#define GMON_VERSION 1U
#define UNIT "seconds\0\0\0\0\0\0\0\0s" // 15 bytes of name, and its letter

enum { STAMP_OFFSET = 8, HEADER_SIZE = 20, UNIT_SIZE = 16, TAG_HISTOGRAM = 0, TAG_CALL = 1 };
enum { RECORD_TOTAL, RECORD_SAMPLES, RECORD_CALLS, RECORDS };

// A site is a stretch of callers, so short that its list stays exact. A value holds the caller's
// place in that stretch, and above it the callee.
enum { STRETCH_BITS = 6, STRETCH = 1 << STRETCH_BITS };

static const Dialect dialect = {
    .format = &gmon_format,
    .id = 8,
    .kinds = 1U << KIND_ARCS | 1U << KIND_SAMPLES | 1U << KIND_CALLS,
    .lists = LIST_UNCUT,
    .runs_limit = 1,
    .has_own_records = true,
};

typedef struct {
    uint32_t address_size;
    uint64_t low, high;
    uint32_t bins, rate;
} SampleBins;

typedef struct {
    uint32_t site;
    ValueCount pair;
} SampledCall;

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
static SampleBins get_histogram(Wire *in)
{
    const size_t wide = 2 * sizeof(uint64_t) + 2 * sizeof(uint32_t);
    const bool is_wide =
        wire_left(in) >= wide + UNIT_SIZE && memcmp(in->at + wide, UNIT, UNIT_SIZE) == 0;
    SampleBins histogram = {.address_size = is_wide ? sizeof(uint64_t) : sizeof(uint32_t)};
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

static uint64_t count_sites(const SampleBins *histogram)
{
    return (histogram->high - histogram->low) / STRETCH + 2;
}

typedef struct {
    SampleBins histogram;
    GArray *samples; // of uint64_t; NULL until the first histogram
    GArray *calls;
    uint64_t total;
} GmonFile;

static ParseErrorKind read_histogram(GmonFile *file, Wire *in)
{
    const SampleBins histogram = get_histogram(in);
    if (in->failed || histogram.bins > wire_left(in) / sizeof(uint16_t))
        return PARSE_CUT_SHORT;
    const SampleBins *first = file->samples ? &file->histogram : &histogram;
    // A bin covers a few bytes, so a small file cannot claim a large range.
    if (!histogram.address_size || count_sites(&histogram) > (uint64_t)histogram.bins + 2 ||
        histogram.address_size != first->address_size || histogram.low != first->low ||
        histogram.high != first->high || histogram.bins != first->bins ||
        histogram.rate != first->rate)
        return PARSE_BAD_RECORD;
    if (histogram.bins + count_sites(&histogram) >= COUNTERS_MAX)
        return PARSE_TOO_LARGE;
    if (!file->samples)
        file->samples =
            g_array_set_size(g_array_new(FALSE, TRUE, sizeof(uint64_t)), histogram.bins);
    file->histogram = histogram;
    for (uint32_t i = 0; i < histogram.bins; i++)
        g_array_index(file->samples, uint64_t, i) += get_number(in, sizeof(uint16_t));
    return PARSE_OK;
}

static ParseErrorKind read_call(GmonFile *file, Wire *in)
{
    const SampleBins *histogram = &file->histogram;
    if (!file->samples)
        return PARSE_BAD_RECORD;
    const uint64_t caller = get_number(in, histogram->address_size) - histogram->low;
    const uint64_t callee = get_number(in, histogram->address_size) - histogram->low;
    const SampledCall call = {
        (uint32_t)(caller / STRETCH),
        {callee << STRETCH_BITS | caller % STRETCH, get_number(in, sizeof(uint32_t))}};
    if (in->failed)
        return PARSE_CUT_SHORT;
    if (caller / STRETCH >= count_sites(histogram))
        return PARSE_BAD_RECORD;
    g_array_append_val(file->calls, call);
    file->total += call.pair.count;
    return PARSE_OK;
}

static ParseError read_records(GmonFile *file, Span image)
{
    Wire in = wire_open((Span){image.data + HEADER_SIZE, image.size - HEADER_SIZE});
    while (wire_left(&in) > 0) {
        const size_t offset = (size_t)(in.at - image.data);
        const uint8_t tag = *in.at++;
        ParseErrorKind kind = PARSE_UNKNOWN_RECORD;
        if (tag <= TAG_CALL)
            kind = tag == TAG_CALL ? read_call(file, &in) : read_histogram(file, &in);
        if (kind)
            return (ParseError){kind, tag, kind == PARSE_CUT_SHORT ? image.size : offset};
    }
    return file->samples ? NO_PARSE_ERROR : (ParseError){PARSE_CUT_SHORT, 0, image.size};
}

static int by_site(gconstpointer a, gconstpointer b)
{
    return COMPARE(((const SampledCall *)a)->site, ((const SampledCall *)b)->site);
}

static void fill_payloads(Counts *counts, const GmonFile *file, uint32_t sites)
{
    const GArray *calls = file->calls;
    const size_t counters = 1 + file->samples->len + 2 * ((size_t)sites + calls->len);
    uint8_t *at = counts->converted = g_realloc_n(counts->converted, counters, sizeof(uint64_t));
    counts->payloads[RECORD_TOTAL] = file->total ? at : NULL;
    at = store_counter(at, file->total);
    counts->payloads[RECORD_SAMPLES] = file->samples->len ? at : NULL;
    for (guint i = 0; i < file->samples->len; i++)
        at = store_counter(at, g_array_index(file->samples, uint64_t, i));
    counts->payloads[RECORD_CALLS] = calls->len ? at : NULL;
    for (uint32_t site = 0, next = 0; site < sites; site++) {
        uint8_t *head = at;
        uint64_t total = 0;
        const uint32_t first = next;
        for (at += 2 * sizeof(uint64_t);
             next < calls->len && g_array_index(calls, SampledCall, next).site == site; next++) {
            const ValueCount pair = g_array_index(calls, SampledCall, next).pair;
            at = store_counter(store_counter(at, pair.value), pair.count);
            total += pair.count;
        }
        store_counter(store_counter(head, total), next - first);
    }
}

static void fill_counts(Counts *counts, const GmonFile *file)
{
    const SampleBins *histogram = &file->histogram;
    const uint32_t sites = (uint32_t)count_sites(histogram);
    Record records[RECORDS] = {
        {KIND_ARCS, 1}, {KIND_SAMPLES, histogram->bins}, {KIND_CALLS, sites}};
    counts_start(counts, &(Layout){.dialect = &dialect,
                                   .version = histogram->address_size,
                                   .checksum = histogram->rate,
                                   .record_count = RECORDS,
                                   .records = records,
                                   .own_record_count = RECORDS,
                                   .code_start = histogram->low,
                                   .code_size = (uint32_t)(histogram->high - histogram->low)});
    counts->runs = 1;
    counts->arcs = file->total;
    counts->lacks_end_mark = true;
    fill_payloads(counts, file, sites);
}

static ParseError parse(Counts *counts, Span image)
{
    if (image.size < HEADER_SIZE)
        return (ParseError){PARSE_CUT_SHORT, 0, image.size};
    const uint32_t version = load_u32(image.data + strlen(GMON_MAGIC));
    if (version != GMON_VERSION)
        return (ParseError){PARSE_UNKNOWN_VERSION, version, strlen(GMON_MAGIC)};
    g_autoptr(GArray) calls = g_array_new(FALSE, FALSE, sizeof(SampledCall));
    GmonFile file = {.calls = calls};
    const ParseError error = read_records(&file, image);
    g_autoptr(GArray) samples = file.samples;
    if (samples && !error.kind) {
        g_array_sort(calls, by_site);
        fill_counts(counts, &file);
        counts->stamp = load_u32(image.data + STAMP_OFFSET);
    }
    return error;
}

static uint64_t take_up_to(uint64_t count, uint64_t round, uint64_t most)
{
    return count / most > round ? most : count / most == round ? count % most : 0;
}

static void put_histograms(GByteArray *out, const SampleBins *histogram, const uint64_t *samples)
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

static uint64_t caller_of(uint32_t site, ValueCount pair)
{
    return (uint64_t)site * STRETCH + pair.value % STRETCH;
}

static uint64_t callee_of(ValueCount pair)
{
    return (uint64_t)((int64_t)pair.value >> STRETCH_BITS);
}

static void put_calls(GByteArray *out, const SampleBins *histogram, uint32_t site, ValueCount pair)
{
    const uint64_t caller = histogram->low + caller_of(site, pair);
    const uint64_t callee = histogram->low + callee_of(pair);
    for (uint64_t left = pair.count; left > 0 && out->len < IMAGE_SIZE_MAX - MIB;
         left -= MIN(left, UINT32_MAX)) {
        wire_put_raw(out, &(uint8_t){TAG_CALL}, 1);
        put_number(out, caller, histogram->address_size);
        put_number(out, callee, histogram->address_size);
        put_number(out, MIN(left, UINT32_MAX), sizeof(uint32_t));
    }
}

static bool can_hold(const Layout *layout)
{
    return layout->function_count == 0 && layout->record_count == RECORDS &&
           layout->records[RECORD_SAMPLES].kind == KIND_SAMPLES &&
           layout->records[RECORD_CALLS].kind == KIND_CALLS;
}

// A bin holds 16 bits and a call count 32. Larger counts are spread over repeated records, which
// gprof adds up in wider numbers.
static GBytes *write_file(const Tally *tally, uint32_t stamp)
{
    const Layout *layout = tally->layout;
    GByteArray *out = g_byte_array_new();
    wire_put_raw(out, GMON_MAGIC, strlen(GMON_MAGIC));
    wire_put_raw(out, (const uint32_t[]){GMON_VERSION, stamp, 0, 0},
                 HEADER_SIZE - strlen(GMON_MAGIC));
    if (!can_hold(layout)) // A damaged store can claim this dialect for any layout.
        return g_byte_array_free_to_bytes(out);

    const SampleBins histogram = {layout->version == sizeof(uint32_t) ? sizeof(uint32_t)
                                                                      : sizeof(uint64_t),
                                  layout->code_start, layout->code_start + layout->code_size,
                                  layout->records[RECORD_SAMPLES].size, layout->checksum};
    put_histograms(out, &histogram, tally->blocks[RECORD_SAMPLES].counters);
    const ValueList *lists = tally->blocks[RECORD_CALLS].lists;
    for (uint32_t site = 0; lists && site < layout->records[RECORD_CALLS].size; site++)
        for (uint32_t i = 0; i < lists[site].length; i++)
            put_calls(out, &histogram, site, lists[site].pairs[i]);
    return g_byte_array_free_to_bytes(out);
}

static double sampling_period(const Layout *layout)
{
    return 1.0 / MAX(layout->checksum, 1);
}

// The bins share out the range evenly, in steps of two bytes, which is how gprof reads them.
static uint32_t start_of_bin(const Layout *layout, uint32_t bin)
{
    return (uint32_t)((uint64_t)bin * (layout->code_size / 2) /
                      layout->records[RECORD_SAMPLES].size * 2);
}

static void each_sample(const Tally *tally, SampleVisitor visit, void *context)
{
    const Layout *layout = tally->layout;
    if (!can_hold(layout))
        return;
    const uint64_t *bins = tally->blocks[RECORD_SAMPLES].counters;
    for (uint32_t i = 0; bins && i < layout->records[RECORD_SAMPLES].size; i++)
        if (bins[i])
            visit.sample(start_of_bin(layout, i),
                         MAX(start_of_bin(layout, i + 1), start_of_bin(layout, i) + 1),
                         (double)bins[i] * sampling_period(layout), context);
    const ValueList *lists = tally->blocks[RECORD_CALLS].lists;
    for (uint32_t site = 0; lists && visit.call && site < layout->records[RECORD_CALLS].size;
         site++)
        for (uint32_t i = 0; i < lists[site].length; i++)
            visit.call(caller_of(site, lists[site].pairs[i]), callee_of(lists[site].pairs[i]),
                       lists[site].pairs[i].count, context);
}

static bool recognise(Span start)
{
    return memcmp(start.data, GMON_MAGIC, strlen(GMON_MAGIC)) == 0;
}

static const Dialect *find_dialect(uint32_t id)
{
    return id == dialect.id ? &dialect : NULL;
}

static VersionText name_compiler(const Dialect *own, uint32_t version)
{
    (void)own, (void)version;
    return (VersionText){"-pg"};
}

const Format gmon_format = {
    .ending = "gmon.out",
    .ending_is_whole_name = true,
    .process_prefix = "gmon",
    .counts_addresses = true,
    .find_dialect = find_dialect,
    .compiler_name = name_compiler,
    .recognise = recognise,
    .parse = parse,
    .write = write_file,
    .can_hold = can_hold,
    .each_sample = each_sample,
    .sampling_period = sampling_period,
};
