#include "fs/run/spool_record.h"

#include "merge/layout.h"
#include "merge/names.h"

G_STATIC_ASSERT(SPOOL_IMAGE_MAX == IMAGE_SIZE_MAX);

static const char *take_text(const uint8_t **at, size_t size)
{
    const char *text = (const char *)*at;
    *at += size;
    return size <= SPOOL_TEXT_MAX && strnlen(text, size) + 1 == size ? text : NULL;
}

// Returns whether the gaps are in order and make up the image's size. `image` may be NULL.
static bool fill_gaps(const Handover *handover, uint8_t *image)
{
    const Span stored = handover->stored;
    uint64_t from = 0;
    uint64_t to = 0;
    for (SpoolGap gap = {.next = handover->record.first_gap}; gap.next;) {
        if (gap.next < from || gap.next + (uint64_t)sizeof gap > stored.size)
            return false;
        const size_t kept = gap.next - from;
        memcpy(&gap, stored.data + gap.next, sizeof gap);
        if (image)
            memset(mempcpy(image + to, stored.data + from, kept), 0, gap.zeros);
        from += kept + sizeof gap;
        to += (uint64_t)kept + gap.zeros;
    }
    if (image)
        memcpy(image + to, stored.data + from, stored.size - from);
    return to + stored.size - from == handover->record.image_size;
}

HandoverState handover_parse(Span bytes, uint64_t position, Handover *handover)
{
    SpoolRecord *record = &handover->record;
    handover->size = sizeof *record;
    if (bytes.size < handover->size)
        return HANDOVER_PARTIAL;
    memcpy(record, bytes.data, sizeof *record);
    if (record->position != position || record->image_size > SPOOL_IMAGE_MAX ||
        record->stored_size > record->image_size)
        return HANDOVER_INVALID;
    handover->size = spool_image_offset(record) + spool_padded(record->stored_size);
    if (bytes.size < handover->size)
        return HANDOVER_PARTIAL;

    const uint8_t *texts = bytes.data + sizeof *record;
    handover->label = take_text(&texts, record->label_size);
    handover->command = take_text(&texts, record->command_size);
    handover->path = take_text(&texts, record->path_size);
    handover->stored = (Span){bytes.data + spool_image_offset(record), record->stored_size};
    const bool valid = handover->label && handover->command && handover->path &&
                       path_is_plain(handover->path) && name_is_counts(handover->path) &&
                       fill_gaps(handover, NULL);
    return valid ? HANDOVER_WHOLE : HANDOVER_INVALID;
}

Span handover_image(const Handover *handover, GByteArray *room)
{
    if (!handover->record.first_gap)
        return handover->stored;
    g_byte_array_set_size(room, handover->record.image_size);
    fill_gaps(handover, room->data);
    return span_of(room);
}
