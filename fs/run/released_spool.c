#include "fs/run/released_spool.h"

#include "fs/engine/intake.h"
#include "merge/base/names.h"

#define DIRECTORY "spool"
#define FACT_CURSOR "spool/"
#define SLOT_SIZE_MAX (1024 * MIB)

typedef struct {
    uint64_t slot_id, position;
} Cursor;

// `file` holds at least a Slot.
static Span bytes_from(Span file, uint64_t position)
{
    Slot slot;
    memcpy(&slot, file.data, sizeof slot);
    const size_t offset = sizeof slot + MIN(position - slot.base, file.size - sizeof slot);
    return (Span){file.data + offset, file.size - offset};
}

size_t released_spool_parse(Span file, uint64_t position, SlotRecord *record, Handover *handover)
{
    const Span bytes = bytes_from(file, position);
    if (bytes.size < sizeof *record)
        return 0;
    memcpy(record, bytes.data, sizeof *record);
    const size_t sizes[] = {[TEXT_LABEL] = record->label_size,
                            [TEXT_COMMAND] = record->command_size,
                            [TEXT_PATH] = record->path_size};
    size_t offset = sizeof *record;
    for (size_t text = 0; text < G_N_ELEMENTS(sizes); text++) {
        handover->texts[text] = (const char *)bytes.data + offset;
        offset += sizes[text];
        if (sizes[text] == 0 || offset > bytes.size || bytes.data[offset - 1])
            return 0;
    }
    const size_t size = spool_padded(offset) + spool_padded(record->stored_size);
    if (record->position != position || record->image_size > SPOOL_IMAGE_MAX || size > bytes.size)
        return 0;
    handover->record =
        (SpoolRecord){.image_size = record->image_size, .first_gap = record->first_gap};
    handover->stored = (Span){bytes.data + spool_padded(offset), record->stored_size};
    return handover_gaps_fit(handover) ? size : 0;
}

static int take_record(Engine *engine, const SlotRecord *record, const Handover *handover)
{
    const Writer writer = {.run = record->run,
                           .pid = (pid_t)record->pid,
                           .uid = record->uid,
                           .gid = record->gid,
                           .command = handover->texts[TEXT_COMMAND],
                           .label = handover->texts[TEXT_LABEL],
                           .linked = record->linked > 0 ? record->linked : INT64_MAX};
    g_autoptr(GByteArray) room = g_byte_array_new();
    const int status =
        intake_dump(engine, &writer, handover->texts[TEXT_PATH], handover_image(handover, room));
    return status == -EINVAL ? 0 : status;
}

static int take_slot(Engine *engine, Span file, const char *fact, const char *path)
{
    Slot slot = {0};
    Cursor cursor = {0};
    const Span noted = state_fact(&engine->state, fact);
    if (file.size >= sizeof slot)
        memcpy(&slot, file.data, sizeof slot);
    if (noted.size == sizeof cursor)
        memcpy(&cursor, noted.data, sizeof cursor);
    cursor = (Cursor){slot.id, MAX(slot.tail, cursor.slot_id == slot.id ? cursor.position : 0)};
    // A dump that its writer died in is a last record with no image, which is rejected.
    while (cursor.position < MAX(slot.head, slot.begun)) {
        SlotRecord record;
        Handover handover;
        const size_t size = released_spool_parse(file, cursor.position, &record, &handover);
        if (size == 0) {
            intake_reject(engine, &engine->self, path, bytes_from(file, cursor.position),
                          "the rest of this file is damaged");
            break;
        }
        TRY(take_record(engine, &record, &handover));
        cursor.position += size;
        engine_set_fact(engine, fact, (Span){(const uint8_t *)&cursor, sizeof cursor});
        TRY(engine_flush(engine));
    }
    return 0;
}

int released_spool_take_in(Engine *engine)
{
    auto_fd directory = openat(engine->home->store, DIRECTORY, O_PATH | O_DIRECTORY | O_CLOEXEC);
    g_autoptr(GPtrArray) entries = NULL;
    if (directory < 0)
        return 0;
    TRY(list_directory(directory, &entries));
    FOR_EACH (const DirectoryEntry, entry, entries) {
        g_autofree char *fact = g_strconcat(FACT_CURSOR, entry->name, NULL);
        g_autofree char *path = g_strconcat(STORE_NAME "/" DIRECTORY "/", entry->name, NULL);
        g_autoptr(GBytes) file = NULL;
        if (g_ascii_isdigit(*entry->name)) {
            TRY(read_file_at(directory, entry->name, SLOT_SIZE_MAX, &file));
            TRY(take_slot(engine, span_of_bytes(file), fact, path));
        }
        if (unlinkat(directory, entry->name, 0) == 0)
            engine_set_fact(engine, fact, (Span){NULL, 0});
    }
    unlinkat(engine->home->store, DIRECTORY, AT_REMOVEDIR);
    return 0;
}
