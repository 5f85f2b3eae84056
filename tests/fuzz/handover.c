// A slot of the spool, header and records, as any process of the user may have left it.
#include "fs/run/spool_slot.h"
#include "merge/base/names.h"
#include "tests/fuzz/support.h"

// Its terminator is a gap.
static void seed_with_dump(Span dump)
{
    const SpoolGap gap = {.zeros = 64};
    const size_t kept = dump.size - sizeof(uint32_t);
    g_autoptr(GByteArray) stored = g_byte_array_append(g_byte_array_new(), dump.data, (guint)kept);
    const Span image = span_of(g_byte_array_append(stored, (const uint8_t *)&gap, sizeof gap));
    static const char texts[] = "label\0command\0d/x.gcda";
    const SpoolRecord record = {.stored_size = (uint32_t)image.size,
                                .image_size = (uint32_t)kept + gap.zeros,
                                .first_gap = (uint32_t)kept,
                                .label_size = sizeof "label",
                                .command_size = sizeof "command",
                                .path_size = sizeof "d/x.gcda"};
    const size_t size = spool_image_offset(&record) + spool_padded(image.size);
    const SpoolSlot slot = {.id = 1, .head = size, .begun = size};
    g_autofree uint8_t *bytes = g_malloc0(sizeof slot + size);
    memcpy(bytes, &slot, sizeof slot);
    memcpy(bytes + sizeof slot, &record, sizeof record);
    memcpy(bytes + sizeof slot + sizeof record, texts, sizeof texts);
    memcpy(bytes + sizeof slot + spool_image_offset(&record), image.data, image.size);
    fuzz_seed((Span){bytes, sizeof slot + size});
}

void fuzz_start(void)
{
    fuzz_each_sample("gcc12/coverage/run-a.gcda", seed_with_dump);
}

void fuzz_one(Span input)
{
    const int directory = fuzz_home()->store;
    SlotReader slot = slot_reader_named(0);
    auto_fd fd = openat(directory, slot.name, O_WRONLY | O_CREAT, 0600);
    g_assert(write_all(fd, input, 0) == 0 && ftruncate(fd, (off_t)input.size) == 0);
    if (!slot_reader_open(&slot, directory))
        return;
    g_autoptr(GByteArray) buffer = g_byte_array_new();
    g_autoptr(GByteArray) room = g_byte_array_new();
    const uint64_t head = slot_reader_head(&slot);
    while (slot.cursor != head && slot_reader_fetch(&slot, head, buffer) == 0) {
        Handover handover;
        g_assert(handover_parse(span_of(buffer), slot.cursor, &handover) == HANDOVER_WHOLE);
        g_assert(path_is_plain(handover.path));
        g_assert(handover.stored.data + handover.stored.size <= buffer->data + buffer->len);
        g_assert(handover_image(&handover, room).size == handover.record.image_size);
        slot.cursor += handover.size;
    }
    slot_reader_close(&slot);
}
