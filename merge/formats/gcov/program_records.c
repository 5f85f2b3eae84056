// A record has the figures, then from GCC 4.8 on a bit for each bucket that holds counters, and
// then those buckets, the coldest first.
#include "merge/formats/gcov/program_records.h"

#include "merge/formats/gcov/programs.h"

enum { WORD = 4, WORD_BITS = 32, RECORD_HEAD = 2 * WORD, MAP_WORDS = 8, BUCKET_WORDS = 5 };

static uint32_t word_at(const uint8_t *payload, size_t index)
{
    return load_u32(payload + index * WORD);
}

// A negative count in another object of the program is no reason to lose this one.
static uint64_t count_at(const uint8_t *payload, size_t index)
{
    const uint64_t count = load_counter(payload + index * WORD);
    return count > COUNT_MAX ? 0 : count;
}

static bool read_program(Program *program, bool has_histogram, const uint8_t *payload, size_t words)
{
    const size_t fixed = PROGRAM_WORDS + (has_histogram ? MAP_WORDS : 0);
    if (words < fixed)
        return false;
    size_t buckets = 0;
    for (size_t i = PROGRAM_WORDS; i < fixed; i++)
        buckets += (size_t)__builtin_popcount(word_at(payload, i));
    if (words != fixed + buckets * BUCKET_WORDS)
        return false;
    program_start(program, (ProgramFigures){word_at(payload, 0), word_at(payload, 1),
                                            word_at(payload, 2), count_at(payload, 3),
                                            count_at(payload, 5), count_at(payload, 7)});
    while (buckets-- > 0) {
        const uint8_t *bucket = payload + (fixed + buckets * BUCKET_WORDS) * WORD;
        histogram_insert(&program->histogram,
                         (Bucket){word_at(bucket, 0), count_at(bucket, 1), count_at(bucket, 3)});
    }
    return true;
}

static ParseError read_programs(Counts *counts, GArray *programs, Span image, size_t *at)
{
    const bool has_histogram = gcov_dialect(counts->layout.dialect)->has_histogram;
    Program program;
    uint32_t listed = 0;
    while (*at + RECORD_HEAD <= image.size && load_u32(image.data + *at) == TAG_PROGRAM_SUMMARY) {
        const size_t words = word_at(image.data + *at, 1);
        if (words > (image.size - *at - RECORD_HEAD) / WORD)
            return (ParseError){PARSE_CUT_SHORT, 0, image.size};
        if (!read_program(&program, has_histogram, image.data + *at + RECORD_HEAD, words))
            return (ParseError){PARSE_BAD_RECORD, TAG_PROGRAM_SUMMARY, *at};
        if (++listed > PROGRAMS_MAX)
            return (ParseError){PARSE_TOO_MANY_PROGRAMS, TAG_PROGRAM_SUMMARY, *at};
        programs_append(programs, &program);
        counts->runs += program.figures.runs;
        counts->sum_max = count_add(counts->sum_max, program.figures.sum_max);
        *at += RECORD_HEAD + words * WORD;
    }
    return NO_PARSE_ERROR;
}

ParseError program_records_parse(Counts *counts, Span image, size_t *at)
{
    GArray *programs = programs_new();
    const ParseError error = read_programs(counts, programs, image, at);
    uint64_t *summary = programs_finish(programs);
    const size_t length = summary[0];
    for (size_t i = 0; i < length; i++)
        store_counter((uint8_t *)&summary[i], summary[i]);
    g_free(counts->summary);
    counts->summary = (uint8_t *)summary;
    counts->payloads[0] = length > 1 ? counts->summary : NULL;
    return error;
}

static void put_word(GArray *words, uint64_t number)
{
    const uint32_t word = (uint32_t)number;
    g_array_append_val(words, word);
}

static void put_count(GArray *words, uint64_t count)
{
    put_word(words, count);
    put_word(words, count >> WORD_BITS);
}

static void put_program(GArray *words, const Program *program, bool has_histogram)
{
    const Histogram *histogram = &program->histogram;
    put_word(words, TAG_PROGRAM_SUMMARY);
    put_word(words,
             PROGRAM_WORDS + (has_histogram ? MAP_WORDS + histogram->length * BUCKET_WORDS : 0));
    put_word(words, program->figures.checksum);
    put_word(words, program->figures.counters);
    put_word(words, program->figures.runs);
    put_count(words, program->figures.sum_all);
    put_count(words, program->figures.run_max);
    put_count(words, program->figures.sum_max);
    if (!has_histogram)
        return;
    uint32_t map[MAP_WORDS] = {0};
    for (uint32_t i = 0; i < histogram->length; i++) {
        const uint32_t place = histogram_place(histogram->buckets[i].smallest);
        map[place / WORD_BITS] |= 1U << place % WORD_BITS;
    }
    g_array_append_vals(words, map, MAP_WORDS);
    for (uint32_t i = histogram->length; i-- > 0;) {
        put_word(words, histogram->buckets[i].counters);
        put_count(words, histogram->buckets[i].smallest);
        put_count(words, histogram->buckets[i].sum);
    }
}

// The compiler needs a summary, and counts from a kernel or from another version have none.
static void take_object_as_program(const Tally *tally, uint64_t runs, Program *program)
{
    const uint64_t sum_max = tally->totals.sum_max;
    program_start(program, (ProgramFigures){.runs = runs, .run_max = sum_max, .sum_max = sum_max});
    ProgramFigures *figures = &program->figures;
    for (uint32_t r = 0; r < tally->layout->record_count; r++) {
        const Record record = tally->layout->records[r];
        for (uint32_t i = 0; record.kind == KIND_ARCS && i < record.size; i++) {
            const uint64_t count = tally->blocks[r].counters ? tally->blocks[r].counters[i] : 0;
            histogram_insert(&program->histogram, (Bucket){1, count, count});
            figures->counters++;
            figures->sum_all = count_add(figures->sum_all, count);
            figures->run_max = figures->sum_max = MAX(figures->sum_max, count);
        }
    }
    // The hottest count may be in another object, and the compiler checks that the sum holds it.
    if (figures->sum_all < sum_max) {
        histogram_insert(&program->histogram, (Bucket){1, sum_max, sum_max});
        figures->counters++;
        figures->sum_all = count_add(figures->sum_all, sum_max);
    }
}

GArray *program_records_write(const Tally *tally)
{
    const Layout *layout = tally->layout;
    const bool has_histogram = gcov_dialect(layout->dialect)->has_histogram;
    const uint32_t record = layout_find_record(layout, layout_own_records(layout), KIND_SUMMARY);
    const uint64_t *summary = record == NO_RECORD ? NULL : tally->blocks[record].counters;
    GArray *words = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    uint64_t runs_left = MIN(tally->totals.runs, UINT32_MAX);
    Program program;
    for (size_t at = 0; programs_next(summary, &at, &program);) {
        if (has_histogram && program.histogram.length == 0 && program.figures.sum_all)
            continue; // It was carried from GCC 4.7.
        // `peak` claims a single run. GCC 4.8 then checks that it explains the whole of sum_max.
        if (program.figures.runs > runs_left) {
            program.figures.runs = runs_left;
            program.figures.run_max = tally->totals.sum_max;
        }
        runs_left -= program.figures.runs;
        put_program(words, &program, has_histogram);
    }
    if (words->len == 0) {
        take_object_as_program(tally, runs_left, &program);
        put_program(words, &program, has_histogram);
    }
    return words;
}
