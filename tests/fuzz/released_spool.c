// A slot of the spool of version 0.1.0, header and records, as a crash may have left it.
#include "fs/run/released_spool.h"
#include "tests/fuzz/support.h"

static void seed_with_dump(Span dump)
{
    static const char texts[] = "label\0command\0d/x.gcda";
    g_autoptr(GByteArray) stored = g_byte_array_new();
    const SpoolRecord sizes = fuzz_store_with_gap(dump, stored);
    g_autoptr(GByteArray) records = g_byte_array_new();
    for (int i = 0; i < 2; i++) {
        const SlotRecord record = {.position = records->len,
                                   .stored_size = stored->len,
                                   .image_size = sizes.image_size,
                                   .first_gap = sizes.first_gap,
                                   .label_size = sizeof "label",
                                   .command_size = sizeof "command",
                                   .path_size = sizeof "d/x.gcda"};
        wire_put_raw(records, &record, sizeof record);
        wire_put_raw(records, texts, sizeof texts);
        fuzz_pad(records);
        wire_put_raw(records, stored->data, stored->len);
        fuzz_pad(records);
    }
    const Slot slot = {.id = 1, .head = records->len, .begun = records->len};
    fuzz_seed(span_of(g_byte_array_prepend(records, (const uint8_t *)&slot, sizeof slot)));
}

void fuzz_start(void)
{
    fuzz_each_sample("gcc12/coverage/run-a.gcda", seed_with_dump);
}

void fuzz_one(Span input)
{
    Slot slot;
    if (input.size < sizeof slot)
        return;
    memcpy(&slot, input.data, sizeof slot);
    SlotRecord record;
    Handover handover;
    size_t total = sizeof slot;
    for (size_t size; (size = released_spool_parse(input, slot.tail, &record, &handover));) {
        slot.tail += size;
        total += size;
        g_assert(total <= input.size);
        g_assert(strlen(handover.texts[TEXT_LABEL]) < record.label_size);
        g_assert(strlen(handover.texts[TEXT_COMMAND]) < record.command_size);
        g_assert(strlen(handover.texts[TEXT_PATH]) < record.path_size);
        fuzz_fill_gaps(&handover);
    }
}
