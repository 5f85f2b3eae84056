#include "tools/preload/llvm_image.h"

#include "fs/run/spool_names.h"

#define MAGIC (sizeof(void *) == 8 ? UINT64_C(0xff6c70726f667281) : UINT64_C(0xff6c70726f665281))
#define FLAG_BYTE_COUNTERS (UINT64_C(1) << 60)
#define FLAGS_UNMERGEABLE (UINT64_C(1) << 59 | UINT64_C(3) << 62) // correlated, memory, temporal

enum { OLDEST = 8, WITH_BITMAPS = 9, WITH_VTABLES = 10, WITH_UNIFORM = 11, NEWEST = 11 };

// The words of the header. The last two are there from their versions on.
enum {
    WORD_MAGIC,
    WORD_VERSION,
    WORD_IDS_SIZE,
    WORD_FUNCTIONS,
    WORD_COUNTERS = 5,
    WORD_BITMAP_SIZE = 7,
    WORD_UNIFORM_COUNTERS = 9,
};

static uint32_t version_of(const LlvmImage *image)
{
    return (uint32_t)image->header[WORD_VERSION];
}

static size_t header_size(const LlvmImage *image)
{
    static const uint8_t words[] = {11, 14, 16, 19};
    return words[version_of(image) - OLDEST] * sizeof(uint64_t);
}

static size_t counters_size(const LlvmImage *image)
{
    const bool are_bytes = image->header[WORD_VERSION] & FLAG_BYTE_COUNTERS;
    return (size_t)image->header[WORD_COUNTERS] * (are_bytes ? 1 : sizeof(uint64_t));
}

static size_t bitmaps_size(const LlvmImage *image)
{
    return version_of(image) >= WITH_BITMAPS ? (size_t)image->header[WORD_BITMAP_SIZE] : 0;
}

// A record has two hashes, then pointers of which the last leads to the values, the number of
// counters, the number of sites of each kind, and the size of its bitmap.
static size_t values_offset(const LlvmImage *image)
{
    const uint32_t version = version_of(image);
    return 2 * sizeof(uint64_t) +
           sizeof(void *) * (2U + (version >= WITH_BITMAPS) + (version >= WITH_UNIFORM));
}

static size_t record_size(const LlvmImage *image)
{
    const uint32_t version = version_of(image);
    const size_t words = version >= WITH_VTABLES ? 4 : version >= WITH_BITMAPS ? 3 : 2;
    return spool_padded(values_offset(image) + sizeof(void *) + words * sizeof(uint32_t));
}

static bool has_known_header(const LlvmImage *image)
{
    const uint64_t *header = image->header;
    return header[WORD_MAGIC] == MAGIC && version_of(image) >= OLDEST &&
           version_of(image) <= NEWEST && !(header[WORD_VERSION] & FLAGS_UNMERGEABLE) &&
           (header[WORD_FUNCTIONS] > 0 || header[WORD_COUNTERS] == 0) &&
           (version_of(image) < WITH_UNIFORM || header[WORD_UNIFORM_COUNTERS] == 0);
}

static void note_records(LlvmImage *image, const uint8_t *records)
{
    image->records = records;
    image->function_count = (size_t)image->header[WORD_FUNCTIONS];
    image->counter_count = (size_t)image->header[WORD_COUNTERS];
    image->record_size = record_size(image);
    image->values_offset = values_offset(image);
    image->has_vtable_sites = version_of(image) >= WITH_VTABLES;
    image->has_only_words =
        !(image->header[WORD_VERSION] & FLAG_BYTE_COUNTERS) && bitmaps_size(image) == 0;
}

void llvm_image_note(LlvmImage *image, const void *bytes, size_t size)
{
    const size_t at = image->written;
    const uintptr_t address = (uintptr_t)bytes;
    image->written += size;
    if (at == 0)
        memcpy(image->header, bytes, size < sizeof image->header ? size : sizeof image->header);
    if (!has_known_header(image) || at < header_size(image) + image->header[WORD_IDS_SIZE] ||
        address < image->start || address >= image->end)
        return;
    if (!image->records && size == image->header[WORD_FUNCTIONS] * record_size(image))
        note_records(image, bytes);
    else if (image->records && !image->counters && size == counters_size(image))
        image->counters = (uint8_t *)address;
    else if (image->counters && !image->bitmaps && size == bitmaps_size(image))
        image->bitmaps = (uint8_t *)address;
}

bool llvm_image_is_mergeable(const LlvmImage *image)
{
    if (image->header[WORD_FUNCTIONS] == 0) // It has only the names of functions that are unused.
        return has_known_header(image);
    return image->counters && (image->bitmaps || bitmaps_size(image) == 0);
}

static void clear_values(LlvmFunction function)
{
    const uint32_t count = (uint32_t)function.sites[0] + function.sites[1] + function.sites[2];
    for (uint32_t i = 0; function.values && i < count; i++)
        for (LlvmValue *value = function.values[i]; value; value = value->next)
            value->count = 0;
}

// A page that holds no count is only read, so a child of fork need not copy it.
static void fill(uint8_t *bytes, size_t size, uint8_t value)
{
    for (size_t i = 0; i < size; i++)
        if (bytes[i] != value)
            bytes[i] = value;
}

void llvm_image_clear_counts(const LlvmImage *image)
{
    const bool are_bytes = image->header[WORD_VERSION] & FLAG_BYTE_COUNTERS;
    if (are_bytes)
        fill(image->counters, counters_size(image), UINT8_MAX);
    uint64_t *counters = (uint64_t *)image->counters;
    for (size_t i = 0; !are_bytes && i < image->header[WORD_COUNTERS]; i++)
        if (counters[i])
            counters[i] = 0;
    fill(image->bitmaps, bitmaps_size(image), 0);
    for (size_t i = 0; i < image->header[WORD_FUNCTIONS]; i++)
        clear_values(llvm_function(image, i));
}
