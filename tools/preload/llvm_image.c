#include "tools/preload/llvm_image.h"

#include "fs/run/spool_names.h"
#include "tools/preload/llvm_values.h"

#define MAGIC (sizeof(void *) == 8 ? UINT64_C(0xff6c70726f667281) : UINT64_C(0xff6c70726f665281))
#define FLAG_IR (UINT64_C(1) << 56)
#define FLAG_BYTE_COUNTERS (UINT64_C(1) << 60)
#define FLAGS_UNMERGEABLE (UINT64_C(1) << 59 | UINT64_C(3) << 62) // correlated, memory, temporal

enum { OLDEST = 8, WITH_BITMAPS = 9, WITH_VTABLES = 10, WITH_UNIFORM = 11, NEWEST = 11 };

// The words of the header. The last four are there from their versions on.
enum {
    WORD_MAGIC,
    WORD_VERSION,
    WORD_IDS_SIZE,
    WORD_FUNCTIONS,
    WORD_PAD_BEFORE_COUNTERS,
    WORD_COUNTERS,
    WORD_PAD_AFTER_COUNTERS,
    WORD_BITMAP_SIZE,
    WORD_PAD_AFTER_BITMAP,
    WORD_UNIFORM_COUNTERS,
    WORD_PAD_AFTER_UNIFORM,
};

// The words that follow those, counted from the first.
enum { LATE_NAMES_SIZE, LATE_COUNTERS_DELTA, LATE_VTABLES = 4, LATE_VTABLE_NAMES_SIZE };

static bool has_byte_counters(const LlvmImage *image)
{
    return image->header[WORD_VERSION] & FLAG_BYTE_COUNTERS;
}

static bool has_known_header(const LlvmImage *image)
{
    const uint64_t *header = image->header;
    const uint32_t version = (uint32_t)header[WORD_VERSION];
    return header[WORD_MAGIC] == MAGIC && version >= OLDEST && version <= NEWEST &&
           !(header[WORD_VERSION] & FLAGS_UNMERGEABLE) &&
           (header[WORD_FUNCTIONS] > 0 || header[WORD_COUNTERS] == 0) &&
           (version < WITH_UNIFORM || header[WORD_UNIFORM_COUNTERS] == 0);
}

// A record has two hashes, then pointers of which the last leads to the values, the number of
// counters, the number of sites of each kind, and the size of its bitmap.
static void measure_records(LlvmView *view, uint32_t version)
{
    const size_t words = version >= WITH_VTABLES ? 4 : version >= WITH_BITMAPS ? 3 : 2;
    view->values_offset = 2 * sizeof(uint64_t) + sizeof(void *) * (2U + (version >= WITH_BITMAPS) +
                                                                   (version >= WITH_UNIFORM));
    view->record_size =
        spool_padded(view->values_offset + sizeof(void *) + words * sizeof(uint32_t));
    view->has_vtable_sites = version >= WITH_VTABLES;
}

static void add_section(LlvmView *view, LlvmSection section, uint64_t size, uint64_t padding)
{
    view->sizes[section] = (size_t)size;
    view->offsets[section + 1] = view->offsets[section] + (size_t)(size + padding);
}

static void add_names(LlvmView *view, LlvmSection section, uint64_t size)
{
    add_section(view, section, size, spool_padded((size_t)size) - size);
}

// All of the view but its sections, for a known header.
static void measure(const LlvmImage *image, LlvmView *view)
{
    static const uint8_t header_words[] = {11, 14, 16, 19};
    static const uint8_t first_late_words[] = {7, 9, 9, 12};
    const uint64_t *header = image->header;
    const uint32_t version = (uint32_t)header[WORD_VERSION];
    const uint64_t *late = header + first_late_words[version - OLDEST];
    const bool has_bitmaps = version >= WITH_BITMAPS;
    view->image = image;
    view->header_size = header_words[version - OLDEST] * sizeof *header;
    view->function_count = (size_t)header[WORD_FUNCTIONS];
    view->counters_delta = (uintptr_t)late[LATE_COUNTERS_DELTA];
    view->chains_mask = image->is_file ? 0 : UINTPTR_MAX;
    view->is_for_pgo = header[WORD_VERSION] & FLAG_IR;
    measure_records(view, version);
    view->offsets[LLVM_RECORDS] = view->header_size + (size_t)header[WORD_IDS_SIZE];
    add_section(view, LLVM_RECORDS, header[WORD_FUNCTIONS] * view->record_size,
                header[WORD_PAD_BEFORE_COUNTERS]);
    add_section(view, LLVM_COUNTERS,
                header[WORD_COUNTERS] * (has_byte_counters(image) ? 1 : sizeof(uint64_t)),
                header[WORD_PAD_AFTER_COUNTERS]);
    add_section(view, LLVM_BITMAPS, has_bitmaps ? header[WORD_BITMAP_SIZE] : 0,
                (has_bitmaps ? header[WORD_PAD_AFTER_BITMAP] : 0) +
                    (version >= WITH_UNIFORM ? header[WORD_PAD_AFTER_UNIFORM] : 0));
    add_names(view, LLVM_NAMES, late[LATE_NAMES_SIZE]);
    const size_t vtable_size = spool_padded(sizeof(uint64_t) + sizeof(void *) + sizeof(uint32_t));
    add_section(view, LLVM_VTABLE_RECORDS,
                view->has_vtable_sites ? late[LATE_VTABLES] * vtable_size : 0, 0);
    add_names(view, LLVM_VTABLE_NAMES, view->has_vtable_sites ? late[LATE_VTABLE_NAMES_SIZE] : 0);
    view->has_only_words = !has_byte_counters(image) && view->sizes[LLVM_BITMAPS] == 0;
}

static void note_header(LlvmImage *image, const void *bytes, size_t size)
{
    memcpy(image->header, bytes, size < sizeof image->header ? size : sizeof image->header);
}

void llvm_image_note(LlvmImage *image, const void *bytes, size_t size)
{
    const size_t at = image->written;
    image->written += size;
    if (at == 0)
        note_header(image, bytes, size);
    if (!has_known_header(image) || !module_holds(&image->memory, (uintptr_t)bytes))
        return;
    LlvmView view;
    measure(image, &view);
    for (LlvmSection section = 0; section < LLVM_SECTIONS; section++)
        if (at == view.offsets[section] && size == view.sizes[section])
            image->addresses[section] = (uintptr_t)bytes;
}

LlvmImage llvm_image_of_file(Room file)
{
    const uintptr_t start = (uintptr_t)file.bytes;
    LlvmImage image = {{start, start + file.size}, .written = file.size, .is_file = true};
    note_header(&image, file.bytes, file.size);
    if (!has_known_header(&image))
        return image;
    LlvmView view;
    measure(&image, &view);
    for (LlvmSection section = 0; section < LLVM_SECTIONS; section++)
        image.addresses[section] = start + view.offsets[section];
    return image;
}

bool llvm_image_view(const LlvmImage *image, LlvmView *view)
{
    if (!has_known_header(image))
        return false;
    measure(image, view);
    for (LlvmSection section = 0; section < LLVM_SECTIONS; section++) {
        view->sections[section] =
            memory_at(&image->memory, image->addresses[section], view->sizes[section]);
        if (view->sizes[section] && !view->sections[section])
            return false;
    }
    return true;
}

// A counter of one byte is 0 once its code has run.
static uint8_t unused_byte(const LlvmView *view, LlvmSection section)
{
    return section == LLVM_COUNTERS && has_byte_counters(view->image) ? UINT8_MAX : 0;
}

// The offset of the next byte that tells of a count, or the section's size.
static size_t next_count(const LlvmView *view, LlvmSection section, size_t at)
{
    const uint8_t *bytes = view->sections[section];
    const size_t size = view->sizes[section];
    const uint8_t unused = unused_byte(view, section);
    for (uint64_t word; size - at >= sizeof word; at += sizeof word) {
        __builtin_memcpy(&word, bytes + at, sizeof word);
        if (word != (unused ? UINT64_MAX : 0))
            break;
    }
    while (at < size && bytes[at] == unused)
        at++;
    return at;
}

bool llvm_image_has_counts(const LlvmView *view)
{
    return next_count(view, LLVM_COUNTERS, 0) < view->sizes[LLVM_COUNTERS];
}

// A page that holds no count is only read, so a child of fork need not copy it.
static void clear_section(const LlvmView *view, LlvmSection section)
{
    const uint64_t unused = unused_byte(view, section) ? UINT64_MAX : 0;
    const size_t size = view->sizes[section];
    const Module *memory = &view->image->memory;
    const uintptr_t start = view->image->addresses[section];
    for (size_t at = 0; at < size && (at = next_count(view, section, at)) < size;
         at += sizeof unused) {
        at -= at % sizeof unused; // Another thread must never meet half a counter.
        if (size - at >= sizeof unused)
            memory_put(memory, start + at, &unused, sizeof unused);
        else
            memory_put(memory, start + at, &unused, size - at);
    }
}

void llvm_image_clear_counts(const LlvmView *view)
{
    clear_section(view, LLVM_COUNTERS);
    clear_section(view, LLVM_BITMAPS);
    for (size_t i = 0; i < view->function_count; i++)
        llvm_values_clear(view, llvm_function(view, i));
    memory_write_back(&view->image->memory);
}
