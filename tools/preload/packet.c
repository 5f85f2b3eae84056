#include "tools/preload/packet.h"

enum { NEWS_MIN = 4096 }; // Fewer bytes of descriptions are not worth waking the engine for.
enum { NUMBER_MAX = 10, CHUNK_HEAD_MAX = 3 * NUMBER_MAX, WIDTH_BITS = 2, FULL_WIDTH_LOG = 3 };

static struct {
    Room room;
    size_t size;
    size_t object; // where the last one starts
    uint64_t key;
    uint32_t objects, last_record;
    bool describes, has_news, failed;
} packet;

void packet_reserve(void)
{
    room_grow(&packet.room, 0, SPOOL_IMAGE_MAX);
}

static uint8_t *byte_at(size_t offset)
{
    return (uint8_t *)packet.room.bytes + offset;
}

// Gives the end, with room for `size` more bytes, or NULL.
static inline uint8_t *room_for(size_t size)
{
    if (__builtin_expect(size > packet.room.size - packet.size, 0))
        packet.failed |= size > SPOOL_IMAGE_MAX - packet.size ||
                         !room_grow(&packet.room, packet.size, packet.size + size);
    return packet.failed ? NULL : byte_at(packet.size);
}

static inline void end_at(const uint8_t *end)
{
    packet.size = (size_t)(end - byte_at(0));
}

static inline uint8_t *encode(uint8_t *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *out++ = (uint8_t)(number | 0x80);
    *out++ = (uint8_t)number;
    return out;
}

void packet_begin(void)
{
    packet.size = packet.objects = packet.last_record = 0;
    packet.key = 0;
    packet.describes = packet.has_news = packet.failed = false;
    if (room_for(sizeof(SpoolCounts)))
        packet.size = sizeof(SpoolCounts);
}

void packet_add_number(uint64_t number)
{
    uint8_t *out = room_for(NUMBER_MAX);
    if (out)
        end_at(encode(out, number));
}

void packet_begin_object(const Aim *aim)
{
    uint8_t *out = room_for(sizeof(SpoolObject) + aim->place_length + 1);
    packet.object = packet.size;
    if (out)
        end_at(mempcpy(out + sizeof(SpoolObject), aim->place, aim->place_length + 1));
}

bool packet_engine_knows(const Aim *aim, uint64_t key)
{
    return key && aim->name && aim->name->described == key;
}

void packet_end_object(const Aim *aim, uint64_t key)
{
    if (packet.failed)
        return;
    const size_t start = packet.object + sizeof(SpoolObject);
    key = key ? key : spool_name_key((const char *)byte_at(start), packet.size - start);
    if (packet_engine_knows(aim, key))
        packet.size = start;
    packet.describes |= packet.size > start;
    packet.has_news |= packet.size > start && packet.size > NEWS_MIN;
    const SpoolObject object = {key, (uint32_t)(packet.size - start), aim->made_file};
    __builtin_memcpy(byte_at(packet.object), &object, sizeof object);
    packet.objects++;
}

void packet_name_objects(uint64_t key)
{
    packet.key = key;
}

bool packet_has_new_object(void)
{
    return packet.describes;
}

size_t packet_size(void)
{
    return packet.size;
}

void packet_rewind(size_t size)
{
    packet.size = size;
}

static inline uint8_t *begin_chunk(uint32_t record, uint32_t first, size_t count,
                                   unsigned width_log)
{
    uint8_t *out = room_for(CHUNK_HEAD_MAX + (count << width_log));
    if (!out)
        return NULL;
    out = encode(out, record - packet.last_record + 1);
    out = encode(encode(out, first), count << WIDTH_BITS | width_log);
    packet.last_record = record;
    end_at(out + (count << width_log));
    return out;
}

static inline void narrow(uint8_t *restrict out, const UnalignedCounter *restrict counters,
                          size_t count, size_t width)
{
    for (size_t i = 0; i < count; i++) {
        const uint64_t counter = counters[i];
        if (width == 1)
            out[i] = (uint8_t)counter;
        else
            __builtin_memcpy(out + i * width, &counter, width);
    }
}

void packet_add_counters(uint32_t record, uint32_t first, const void *counters, uint32_t count,
                         uint64_t bits)
{
    const UnalignedCounter *values = counters;
    while (count > 1 && !values[count - 1])
        count--;
    const unsigned width_log = bits > UINT32_MAX ? 3 : bits > UINT16_MAX ? 2 : bits > UINT8_MAX;
    uint8_t *out = begin_chunk(record, first, count, width_log);
    if (!out)
        return;
    if (width_log == 0)
        narrow(out, values, count, sizeof(uint8_t));
    else if (width_log == 1)
        narrow(out, values, count, sizeof(uint16_t));
    else if (width_log == 2)
        narrow(out, values, count, sizeof(uint32_t));
    else
        narrow(out, values, count, sizeof(uint64_t));
}

uint8_t *packet_add_lists(uint32_t record, size_t count)
{
    packet.failed |= count > SPOOL_IMAGE_MAX;
    return begin_chunk(record, 0, count, FULL_WIDTH_LOG);
}

void packet_end_counters(void)
{
    packet_add_number(0);
    packet.last_record = 0;
}

bool packet_finish(Post *message, uint32_t runs, uint64_t sum_max)
{
    if (packet.failed)
        return false;
    *(SpoolCounts *)packet.room.bytes = (SpoolCounts){packet.key, sum_max, runs, packet.objects};
    message->record.kind = RECORD_COUNTS;
    message->record.stored_size = message->record.image_size = (uint32_t)packet.size;
    message->is_urgent = packet.has_news;
    message->image = packet.room.bytes;
    return true;
}
