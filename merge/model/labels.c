#include "merge/model/labels.h"

#include "merge/base/digest.h"

#include <inttypes.h>
#include <limits.h>

typedef struct {
    LabelId id;
    LabelMark mark;
    uint64_t serial;
    char *name, *directory;
} Label;

struct Labels {
    GPtrArray *by_id; // NULL for a number that is free
    GHashTable *by_name, *by_directory;
    LabelId lowest_free; // No lower number is free.
    uint64_t last_serial;
};

static void label_free(void *data)
{
    Label *label = data;
    if (!label)
        return;
    g_free(label->name);
    g_free(label->directory);
    g_free(label);
}

Labels *labels_new(void)
{
    Labels *labels = g_new0(Labels, 1);
    labels->by_id = g_ptr_array_new_with_free_func(label_free);
    labels->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    labels->by_directory = g_hash_table_new(g_str_hash, g_str_equal);
    labels_intern(labels, "default");
    return labels;
}

void labels_free(Labels *labels)
{
    g_hash_table_unref(labels->by_name);
    g_hash_table_unref(labels->by_directory);
    g_ptr_array_unref(labels->by_id);
    g_free(labels);
}

static char *directory_for(const char *name)
{
    enum { KEPT = 200 };
    GString *directory = g_string_new(NULL);
    for (const char *at = name; *at; at++) {
        if (*at == '/' || *at == '%' || g_ascii_iscntrl(*at) || (*at == '.' && at == name))
            g_string_append_printf(directory, "%%%02X", (unsigned char)*at);
        else
            g_string_append_c(directory, *at);
    }
    if (directory->len > NAME_MAX) {
        const char *cut = g_utf8_find_prev_char(directory->str, directory->str + KEPT);
        g_string_truncate(directory, cut ? (gsize)(cut - directory->str) : KEPT);
        // No escaped name holds "%~", so this one is taken by no other label.
        g_string_append_printf(directory, "%%~%016" PRIx64, fingerprint_of(span_of_text(name)));
    }
    return g_string_free(directory, FALSE);
}

static LabelId find_in(GHashTable *table, const char *key)
{
    const Label *label = g_hash_table_lookup(table, key);
    return label ? label->id : NO_LABEL;
}

LabelId labels_find(const Labels *labels, const char *name)
{
    return name && *name ? find_in(labels->by_name, name) : DEFAULT_LABEL;
}

LabelId labels_find_directory(const Labels *labels, const char *directory)
{
    return find_in(labels->by_directory, directory);
}

static Label *label_at(const Labels *labels, LabelId id)
{
    return id < labels->by_id->len ? labels->by_id->pdata[id] : NULL;
}

// `id` is free, or one past the last.
static LabelId put(Labels *labels, LabelId id, const char *name)
{
    if (id >= LABELS_MAX || strlen(name) > LABEL_SIZE_MAX)
        return NO_LABEL;
    Label *label = g_new(Label, 1);
    *label = (Label){id, LABEL_UNSEEN, ++labels->last_serial, g_strdup(name), directory_for(name)};
    if (id == labels->by_id->len)
        g_ptr_array_add(labels->by_id, NULL);
    labels->by_id->pdata[id] = label;
    g_hash_table_insert(labels->by_name, label->name, label);
    g_hash_table_insert(labels->by_directory, label->directory, label);
    return id;
}

LabelId labels_intern(Labels *labels, const char *name)
{
    const LabelId known = labels_find(labels, name);
    if (known != NO_LABEL)
        return known;
    while (label_at(labels, labels->lowest_free))
        labels->lowest_free++;
    return put(labels, labels->lowest_free, name);
}

bool labels_append(Labels *labels, const char *name)
{
    if (name)
        return labels_find(labels, name) == NO_LABEL &&
               put(labels, labels->by_id->len, name) != NO_LABEL;
    g_ptr_array_add(labels->by_id, NULL);
    return labels->by_id->len <= LABELS_MAX;
}

void labels_remove(Labels *labels, LabelId id)
{
    Label *label = label_at(labels, id);
    if (!label || id == DEFAULT_LABEL)
        return;
    g_hash_table_remove(labels->by_name, label->name);
    g_hash_table_remove(labels->by_directory, label->directory);
    label_free(g_steal_pointer(&labels->by_id->pdata[id]));
    while (!label_at(labels, labels->by_id->len - 1))
        g_ptr_array_remove_index(labels->by_id, labels->by_id->len - 1);
    labels->lowest_free = MIN(labels->lowest_free, id);
}

uint32_t labels_count(const Labels *labels)
{
    return labels->by_id->len;
}

uint32_t labels_taken(const Labels *labels)
{
    return g_hash_table_size(labels->by_name);
}

uint64_t labels_serial(const Labels *labels, LabelId id)
{
    return label_at(labels, id) ? label_at(labels, id)->serial : 0;
}

LabelMark labels_mark(const Labels *labels, LabelId id)
{
    return label_at(labels, id) ? label_at(labels, id)->mark : LABEL_UNSEEN;
}

void labels_set_mark(Labels *labels, LabelId id, LabelMark mark)
{
    if (label_at(labels, id))
        label_at(labels, id)->mark = mark;
}

const char *labels_name(const Labels *labels, LabelId id)
{
    return label_at(labels, id) ? label_at(labels, id)->name : "";
}

const char *labels_directory(const Labels *labels, LabelId id)
{
    return label_at(labels, id) ? label_at(labels, id)->directory : "";
}
