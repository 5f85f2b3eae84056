#include "fs/run/spool_record.h"

#include "merge/base/names.h"
#include "merge/counts/layout.h"
#include "merge/formats/modules.h"

G_STATIC_ASSERT(SPOOL_IMAGE_MAX == IMAGE_SIZE_MAX);

static bool take_texts(Handover *handover, const char *at)
{
    for (int text = 0; text < TEXT_COUNT; text++) {
        const size_t size = handover->record.text_sizes[text];
        if (size > SPOOL_TEXT_MAX || (size && strnlen(at, size) + 1 != size))
            return false;
        handover->texts[text] = size ? at : NULL;
        at += size;
    }
    return true;
}

bool handover_place_is_valid(const char *place)
{
    return place && path_is_plain(place) && name_is_updated_in_place(place);
}

static bool paths_suit_kind(const Handover *handover)
{
    const char *path = handover->texts[TEXT_PATH];
    const char *outside = handover->texts[TEXT_OUTSIDE];
    const uint32_t kind = handover->record.kind;
    if (kind == RECORD_MODULE)
        return path && path_is_plain(path);
    if (kind == RECORD_DUMP && !outside)
        return path && path_is_plain(path) && name_is_object(path) && !name_is_module_object(path);
    if (kind != RECORD_DUMP && kind != RECORD_STAND_IN && kind != RECORD_LEFT_OUT &&
        kind != RECORD_USED && kind != REQUEST_WRITE && kind != REQUEST_LOOK)
        return kind < RECORD_KINDS;
    if (!handover_place_is_valid(path))
        return false;
    return outside
               ? *outside == '/' && path_is_plain(outside + 1) && name_is_updated_in_place(outside)
               : kind != RECORD_STAND_IN;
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

bool handover_gaps_fit(const Handover *handover)
{
    return fill_gaps(handover, NULL);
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
    handover->size = spool_record_size(record);
    if (bytes.size < handover->size)
        return HANDOVER_PARTIAL;

    handover->stored = (Span){bytes.data + spool_image_offset(record), record->stored_size};
    const bool valid = take_texts(handover, (const char *)bytes.data + sizeof *record) &&
                       paths_suit_kind(handover) && handover_gaps_fit(handover) &&
                       (!record_has_counts(record) || record->ending < ENDING_COUNT);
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
