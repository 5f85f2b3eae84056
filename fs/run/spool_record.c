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

HandoverState handover_parse(Span bytes, uint64_t position, Handover *handover)
{
    SpoolRecord *record = &handover->record;
    handover->size = sizeof *record;
    if (bytes.size < handover->size)
        return HANDOVER_PARTIAL;
    memcpy(record, bytes.data, sizeof *record);
    if (record->position != position || record->image_size > SPOOL_IMAGE_MAX)
        return HANDOVER_INVALID;
    handover->size = spool_image_offset(record) + spool_padded(record->image_size);
    if (bytes.size < handover->size)
        return HANDOVER_PARTIAL;

    const uint8_t *texts = bytes.data + sizeof *record;
    handover->label = take_text(&texts, record->label_size);
    handover->command = take_text(&texts, record->command_size);
    handover->path = take_text(&texts, record->path_size);
    handover->image = (Span){bytes.data + spool_image_offset(record), record->image_size};
    const bool valid = handover->label && handover->command && handover->path &&
                       path_is_plain(handover->path) && name_is_counts(handover->path);
    return valid ? HANDOVER_WHOLE : HANDOVER_INVALID;
}
