#include "fs/run/descriptions.h"

#include "fs/run/spool_record.h"
#include "merge/base/names.h"
#include "merge/base/wire.h"
#include "merge/formats/modules.h"

struct Descriptions {
    Spool *spool;
    GHashTable *by_key;
    GHashTable *lists;
    GArray *unpublished;       // of Announcement
    GByteArray *unsaved_bytes; // for each, its key and its text, and then those of a list's objects
};

typedef struct {
    uint64_t name_key, key;
} Announcement;

static void description_free(void *data)
{
    Description *description = data;
    counts_clear(&description->zeros);
    g_free(description->place);
    g_free(description);
}

static Description *add(Descriptions *descriptions, uint64_t key, Span text)
{
    const char *place = (const char *)text.data;
    const size_t size = text.size ? strnlen(place, text.size) + 1 : 1;
    if (size > text.size || size > SPOOL_TEXT_MAX ||
        !(handover_place_is_valid(place) || (path_is_plain(place) && name_is_module_object(place))))
        return NULL;
    Description *description = g_new(Description, 1);
    *description = (Description){key, g_strdup(place)};
    if (!format_of_name(place)->parse_description(&description->zeros,
                                                  (Span){text.data + size, text.size - size})) {
        description_free(description);
        return NULL;
    }
    g_hash_table_add(descriptions->by_key, description);
    return description;
}

static void load_list(Descriptions *descriptions, uint64_t key, Wire *in)
{
    g_autoptr(GPtrArray) list = g_ptr_array_new();
    for (uint32_t left = wire_get_length(in); left > 0; left--)
        g_ptr_array_add(list, g_hash_table_lookup(descriptions->by_key, &(uint64_t){wire_get(in)}));
    if (!g_ptr_array_find(list, NULL, NULL))
        g_hash_table_insert(descriptions->lists, g_memdup2(&key, sizeof key),
                            g_steal_pointer(&list));
}

Descriptions *descriptions_new(Spool *spool)
{
    Descriptions *descriptions = g_new(Descriptions, 1);
    *descriptions = (Descriptions){
        spool, g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, description_free),
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free,
                              (GDestroyNotify)g_ptr_array_unref),
        g_array_new(FALSE, FALSE, sizeof(Announcement)), g_byte_array_new()};
    g_autoptr(GByteArray) saved = spool_read_descriptions(spool);
    for (Wire in = wire_open(span_of(saved)); wire_left(&in) > 0;) {
        const uint64_t key = wire_get(&in);
        const Span text = wire_get_span(&in);
        if (text.size)
            add(descriptions, key, text);
        else
            load_list(descriptions, key, &in);
    }
    return descriptions;
}

void descriptions_free(Descriptions *descriptions)
{
    g_hash_table_unref(descriptions->by_key);
    g_hash_table_unref(descriptions->lists);
    g_array_unref(descriptions->unpublished);
    g_byte_array_unref(descriptions->unsaved_bytes);
    g_free(descriptions);
}

Description *descriptions_find(Descriptions *descriptions, uint64_t key, Span text)
{
    Description *description = g_hash_table_lookup(descriptions->by_key, &key);
    if (description && !text.size)
        return description;
    // Two builds of one object may take turns, and the library's table has room for one.
    if (!description && (description = add(descriptions, key, text))) {
        wire_put(descriptions->unsaved_bytes, key);
        wire_put_span(descriptions->unsaved_bytes, text);
    }
    const char *place = description ? description->place : NULL;
    if (place)
        g_array_append_val(descriptions->unpublished,
                           ((Announcement){spool_name_key(place, strlen(place)), key}));
    return description;
}

void descriptions_add_module(Descriptions *descriptions, uint64_t key, const char *path, Span image)
{
    g_auto(Counts) counts = {0};
    if (g_hash_table_contains(descriptions->by_key, &key) || format_parse(&counts, image).kind ||
        !layout_is_module(&counts.layout))
        return;
    g_autoptr(GByteArray) text = g_byte_array_new();
    const ModuleName name = module_name(&counts.layout, counts.stamp);
    wire_put_raw(text, path, (size_t)(last_component(path) - path));
    wire_put_raw(text, name.text, strlen(name.text) + 1);
    wire_put_raw(text, image.data, image.size);
    if (descriptions_find(descriptions, key, span_of(text)))
        g_array_append_val(descriptions->unpublished, ((Announcement){key, key}));
    descriptions_publish(descriptions);
}

const GPtrArray *descriptions_find_list(const Descriptions *descriptions, uint64_t key)
{
    return g_hash_table_lookup(descriptions->lists, &key);
}

void descriptions_add_list(Descriptions *descriptions, uint64_t key, GPtrArray *list)
{
    g_hash_table_insert(descriptions->lists, g_memdup2(&key, sizeof key), list);
    wire_put(descriptions->unsaved_bytes, key);
    wire_put_span(descriptions->unsaved_bytes, (Span){NULL, 0});
    wire_put(descriptions->unsaved_bytes, list->len);
    FOR_EACH (const Description, description, list)
        wire_put(descriptions->unsaved_bytes, description->key);
    g_array_append_val(descriptions->unpublished, ((Announcement){key, key}));
}

// If they cannot be saved, the library goes on sending them, and this is tried again.
void descriptions_publish(Descriptions *descriptions)
{
    if (spool_save_descriptions(descriptions->spool, span_of(descriptions->unsaved_bytes)) == 0) {
        g_free(g_byte_array_steal(descriptions->unsaved_bytes, NULL));
        const Announcement *each = (const Announcement *)descriptions->unpublished->data;
        for (guint i = 0; i < descriptions->unpublished->len; i++)
            spool_set_described(descriptions->spool, each[i].name_key, each[i].key);
    }
    g_array_set_size(descriptions->unpublished, 0);
}
