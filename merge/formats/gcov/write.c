// Writes a tally as the .gcda file that its runtime would have written.
#include "merge/formats/gcov/dialects.h"
#include "merge/formats/gcov/gcov.h"
#include "merge/formats/gcov/program_records.h"

typedef struct {
    const GcovDialect *dialect;
    uint32_t *words;
    size_t length, room;
    uint32_t next_name;
} Words;

static uint32_t *extend(Words *image, size_t words)
{
    if (image->length + words > image->room) {
        image->room = 2 * (image->length + words);
        image->words = g_renew(uint32_t, image->words, image->room);
    }
    image->length += words;
    return image->words + image->length - words;
}

static void put_word(Words *image, uint32_t word)
{
    *extend(image, 1) = word;
}

// NULL writes zeros.
static void put_counters(Words *image, const uint64_t *counters, size_t count)
{
    uint32_t *words = extend(image, 2 * count);
    for (size_t i = 0; i < count; i++) {
        const uint64_t counter = counters ? counters[i] : 0;
        words[2 * i] = (uint32_t)counter;
        words[2 * i + 1] = (uint32_t)(counter >> 32);
    }
}

static uint32_t length_of(const Words *image, size_t words)
{
    return (uint32_t)(words * sizeof(uint32_t) / image->dialect->length_unit);
}

static void put_record(Words *image, uint32_t tag, const uint32_t *payload, size_t words)
{
    put_word(image, tag);
    put_word(image, length_of(image, words));
    memcpy(extend(image, words), payload, words * sizeof *payload);
}

static void put_summary(Words *image, const Tally *tally)
{
    const uint32_t runs = (uint32_t)MIN(tally->totals.runs, UINT32_MAX);
    const uint32_t sum_max = (uint32_t)MIN(tally->totals.sum_max, UINT32_MAX);
    const Dialect *dialect = tally->layout->dialect;
    if (dialect->summary) {
        g_autoptr(GArray) words = program_records_write(tally);
        memcpy(extend(image, words->len), words->data, words->len * sizeof(uint32_t));
    } else if (dialect->id == DIALECT_CLANG_10) {
        put_record(image, TAG_OBJECT_SUMMARY, (const uint32_t[PROGRAM_WORDS]){0, 0, runs},
                   PROGRAM_WORDS);
        put_word(image, TAG_PROGRAM_SUMMARY);
        put_word(image, 0);
    } else if (dialect->id == DIALECT_CLANG) {
        put_record(image, TAG_PROGRAM_SUMMARY, (const uint32_t[]){0, 0, runs}, 3);
    } else {
        put_record(image, TAG_OBJECT_SUMMARY, (const uint32_t[]){runs, sum_max}, 2);
    }
}

static void put_lists(Words *image, const ValueList *lists, uint32_t sites)
{
    static const ValueList empty;
    const ListShape shape = image->dialect->common.lists;
    const size_t length_at = image->length;
    put_word(image, 0);
    for (uint32_t site = 0; site < sites; site++) {
        const ValueList *list = lists ? &lists[site] : &empty;
        const size_t most = MAX(list_width(shape), 2 + 2 * (size_t)list->length);
        const uint8_t *end = value_list_write(list, shape, (uint8_t *)extend(image, 2 * most));
        image->length = (size_t)(end - (const uint8_t *)image->words) / sizeof(uint32_t);
    }
    image->words[length_at] = length_of(image, image->length - length_at - 1);
}

static void put_block(Words *image, Record record, Block block)
{
    const uint32_t place = record.kind + (image->dialect->has_delta && record.kind > KIND_TOPN);
    put_word(image, TAG_FIRST_COUNTER + place * TAG_COUNTER_STEP);
    const uint32_t length = length_of(image, 2 * (size_t)record.size);
    if (kinds[record.kind].rule == RULE_VALUES) {
        put_lists(image, block.lists, record.size);
    } else if (!block.counters && image->dialect->omits_zeros) {
        put_word(image, 0 - length);
    } else {
        put_word(image, length);
        put_counters(image, block.counters, record.size);
    }
}

// It becomes part of the record whose length is at `length_at`.
static void put_name(Words *image, const Layout *layout, size_t length_at)
{
    const Span name = layout_next_name(layout, &image->next_name);
    if (name.size == 0 || image->words[length_at] == 0)
        return;
    const uint32_t length = (uint32_t)(name.size / sizeof(uint32_t)) + 1;
    image->words[length_at] += 1 + length;
    put_word(image, length);
    uint32_t *words = extend(image, length);
    words[length - 1] = 0;
    memcpy(words, name.data, name.size);
    for (uint32_t i = 0; layout->swapped && i < length; i++) // Text has no byte order.
        words[i] = GUINT32_SWAP_LE_BE(words[i]);
}

static void put_function(Words *image, const Tally *tally, const Function *function)
{
    const uint32_t identity[] = {(uint32_t)function->key, function->line_checksum,
                                 function->cfg_checksum};
    const size_t words = G_N_ELEMENTS(identity) - (tally->layout->version == CLANG_10_VERSION);
    const size_t length_at = image->length + 1;
    put_record(image, TAG_FUNCTION, identity, function->placeholder ? 0 : words);
    if (image->dialect->common.names_functions)
        put_name(image, tally->layout, length_at);
    for (uint32_t r = 0; r < function->record_count; r++)
        put_block(image, tally->layout->records[function->first_record + r],
                  tally->blocks[function->first_record + r]);
}

GBytes *gcov_write(const Tally *tally, uint32_t stamp)
{
    const Layout *layout = tally->layout;
    Words image = {.dialect = gcov_dialect(layout->dialect)};
    put_word(&image, GCDA_MAGIC);
    put_word(&image, layout->version);
    put_word(&image, stamp);
    if (image.dialect->has_checksum)
        put_word(&image, layout->checksum);
    if (!image.dialect->clang)
        put_summary(&image, tally);
    for (uint32_t f = 0; f < layout->function_count; f++)
        put_function(&image, tally, &layout->functions[f]);
    if (image.dialect->clang) {
        put_summary(&image, tally);
        put_word(&image, 0);
    }
    put_word(&image, 0);

    for (size_t i = 0; layout->swapped && i < image.length; i++)
        image.words[i] = GUINT32_SWAP_LE_BE(image.words[i]);
    return g_bytes_new_take(image.words, image.length * sizeof(uint32_t));
}
