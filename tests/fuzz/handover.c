// The records in a ring of the spool, as any process of a command may have written them.
#include "fs/run/spool.h"
#include "fs/run/spool_record.h"
#include "merge/base/names.h"
#include "tests/fuzz/support.h"

#include <sys/mman.h>

// The records start here, so that long inputs wrap around the ring's end.
#define START (SPOOL_RING_SIZE - UINT64_C(512))

static void put_record(GByteArray *out, SpoolRecord record, Span stored)
{
    static const char *const texts[TEXT_COUNT] = {"label",   "command",  "d/x.gcda",
                                                  "/x.gcda", "/program", "/"};
    record.position = START + out->len;
    record.stored_size = (uint32_t)stored.size;
    for (int text = 0; text < TEXT_COUNT; text++)
        record.text_sizes[text] = (uint16_t)(strlen(texts[text]) + 1);
    wire_put_raw(out, &record, sizeof record);
    for (int text = 0; text < TEXT_COUNT; text++)
        wire_put_raw(out, texts[text], record.text_sizes[text]);
    fuzz_pad(out);
    wire_put_raw(out, stored.data, stored.size);
    fuzz_pad(out);
}

static void seed_with_dump(Span dump)
{
    g_autoptr(GByteArray) stored = g_byte_array_new();
    const SpoolRecord gapped = fuzz_store_with_gap(dump, stored);
    g_autoptr(GByteArray) ring = g_byte_array_new();
    put_record(ring, gapped, span_of(stored));
    put_record(ring, (SpoolRecord){.image_size = (uint32_t)dump.size}, dump);
    for (uint32_t kind = RECORD_DUMP + 1; kind < RECORD_KINDS; kind++)
        put_record(ring, (SpoolRecord){.kind = kind}, span_of_text(""));
    Handover first;
    g_assert(handover_parse(span_of(ring), START, &first) == HANDOVER_WHOLE);
    fuzz_seed(span_of(ring));
}

void fuzz_start(void)
{
    fuzz_each_sample("gcc12/coverage/run-a.gcda", seed_with_dump);
}

static void check_whole(const Handover *handover, Span bytes)
{
    g_assert(handover->size <= bytes.size);
    g_assert(handover->stored.data + handover->stored.size <= bytes.data + handover->size);
    for (int text = 0; text < TEXT_COUNT; text++)
        g_assert(!handover->texts[text] || strlen(handover->texts[text]) < SPOOL_TEXT_MAX);
    const char *path = handover->texts[TEXT_PATH];
    if (handover->record.kind == RECORD_DUMP)
        g_assert(path_is_plain(path) && name_is_updated_in_place(path));
    fuzz_fill_gaps(handover);
}

// Returns the position after the whole records.
static uint64_t take_records(Span rest, uint64_t position)
{
    Handover handover;
    HandoverState state;
    while ((state = handover_parse(rest, position, &handover)) == HANDOVER_WHOLE) {
        check_whole(&handover, rest);
        position += handover.size;
        rest = (Span){rest.data + handover.size, rest.size - handover.size};
    }
    g_assert(state == HANDOVER_INVALID || handover.size > rest.size);
    return position;
}

static Spool *spool_holding(Span input)
{
    static SpoolHeader header;
    static Spool spool = {.header = &header};
    if (!spool.buffer) {
        spool.fd = memfd_create("spool", MFD_CLOEXEC);
        spool.buffer = g_byte_array_new();
    }
    const size_t first = MIN(input.size, SPOOL_RING_SIZE - START);
    const off_t ring = (off_t)spool_ring_offset(0);
    g_assert(write_all(spool.fd, (Span){input.data, first}, ring + (off_t)START) == 0);
    g_assert(write_all(spool.fd, (Span){input.data + first, input.size - first}, ring) == 0);
    header.rings[0].tail = spool.rings[0].cursor = START;
    header.rings[0].head = START + input.size;
    return &spool;
}

// Through the ring, the engine must get the records that the input holds, and reach its end.
void fuzz_one(Span input)
{
    const uint64_t whole = take_records(input, START);
    Spool *spool = spool_holding(input);
    uint64_t taken = START;
    for (Span bytes; spool_has_records(spool); spool_release(spool, 0))
        if (spool_fetch(spool, 0, &bytes) == 0)
            taken = spool->rings[0].cursor = take_records(bytes, spool->rings[0].cursor);
    g_assert(taken == whole);
}
