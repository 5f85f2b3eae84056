// Totals, then for each record that is not all zero: its distance from the last, its number of
// counters, and the counters, each zero followed by how many more come after it.
#include "merge/counts/dump_pack.h"

enum { COUNTER = sizeof(uint64_t) };

// How many counters a record takes, or more than `limit` if its lists run past that.
static uint64_t counters_in(const Layout *layout, Record record, const uint8_t *payload,
                            uint64_t limit)
{
    const ListShape shape = dialects[layout->dialect].lists;
    if (kinds[record.kind].rule != RULE_VALUES)
        return record.size;
    if (shape != LIST_COUNTED)
        return record.size * list_width(shape);
    uint64_t at = 0;
    for (uint32_t site = 0; site < record.size; site++) {
        if (at + 2 > limit)
            return limit + 1;
        at += 2 + 2 * MIN(load_counter(payload + (at + 1) * COUNTER), limit);
    }
    return at;
}

static uint8_t *pack_payload(uint8_t *out, const uint8_t *at, const uint8_t *end)
{
    while (at < end) {
        const uint64_t counter = load_counter(at);
        at += COUNTER;
        const uint8_t *start = at;
        out = wire_encode(out, counter);
        if (counter)
            continue;
        at = payload_skip_zeros(at, end);
        out = wire_encode(out, (uint64_t)(at - start) / COUNTER);
    }
    return out;
}

void dump_pack(const Dump *dump, size_t image_size, GByteArray *out)
{
    // No counter takes more than twice its room in the image, and no record's head does.
    g_byte_array_set_size(out, (guint)(2 * image_size + 3 * (size_t)WIRE_NUMBER_MAX));
    uint8_t *end =
        wire_encode(wire_encode(wire_encode(out->data, dump->runs), dump->sum_max), dump->arcs);
    const uint8_t *const *payloads = dump->payloads;
    const uint32_t record_count = dump->layout.record_count;
    for (uint32_t index = 0, previous = 0; (index = dump_next_payload(dump, index)) < record_count;
         index++) {
        const uint64_t counters =
            counters_in(&dump->layout, dump->layout.records[index], payloads[index], COUNTERS_MAX);
        end = wire_encode(wire_encode(end, index - previous), counters);
        end = pack_payload(end, payloads[index], payloads[index] + counters * COUNTER);
        previous = index;
    }
    g_byte_array_set_size(out, (guint)(end - out->data));
}

// With `payload` NULL, it only steps over the counters.
static void unpack_payload(Wire *in, uint64_t counters, uint8_t *payload)
{
    for (uint64_t i = 0; i < counters && !in->failed; i++) {
        const uint64_t counter = wire_get(in);
        const uint32_t words[] = {(uint32_t)counter, (uint32_t)(counter >> 32)};
        if (counter == 0)
            i += wire_get_up_to(in, counters - i - 1);
        else if (payload)
            memcpy(payload + i * COUNTER, words, COUNTER);
    }
}

static uint64_t total_counters(Wire in)
{
    uint64_t total = 0;
    while (wire_left(&in) > 0) {
        wire_get(&in);
        const uint64_t counters = wire_get_up_to(&in, COUNTERS_MAX - total);
        unpack_payload(&in, counters, NULL);
        total += counters;
    }
    return total;
}

bool dump_unpack(Dump *dump, const Layout *layout, Span packed)
{
    g_autofree Layout *copy = layout_copy(layout);
    Wire in = wire_open(packed);
    dump_clear(dump);
    dump->layout = *copy;
    dump->function_room = layout->function_count;
    dump->record_room = layout->record_count;
    dump->payloads = g_new0(const uint8_t *, layout->record_count);
    dump->runs = wire_get_u32(&in);
    dump->sum_max = wire_get_u32(&in);
    dump->arcs = wire_get_up_to(&in, COUNT_MAX);

    uint64_t room = total_counters(in);
    uint8_t *payload = dump->converted = g_malloc0_n(room + 1, COUNTER);
    for (uint64_t index = 0; wire_left(&in) > 0;) {
        index += wire_get_u32(&in);
        const uint64_t counters = wire_get_up_to(&in, room);
        unpack_payload(&in, counters, payload);
        if (in.failed || index >= layout->record_count ||
            counters_in(layout, layout->records[index], payload, counters) != counters)
            return false;
        dump->payloads[index] = payload;
        payload += counters * COUNTER;
        room -= counters;
    }
    return !in.failed;
}
