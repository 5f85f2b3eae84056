#include "merge/labels.h"

#include "merge/digest.h"

#include <inttypes.h>
#include <limits.h>

typedef struct {
    LabelId id;
    char *name, *directory;
} Label;

struct Labels {
    GPtrArray *by_id;
    GHashTable *by_name, *by_directory;
};

static void label_free(void *data)
{
    Label *label = data;
    g_free(label->name);
    g_free(label->directory);
    g_free(label);
}

Labels *labels_new(void)
{
    Labels *labels = g_new(Labels, 1);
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

LabelId labels_intern(Labels *labels, const char *name)
{
    const LabelId known = labels_find(labels, name);
    if (known != NO_LABEL || labels->by_id->len >= LABELS_MAX || strlen(name) > LABEL_SIZE_MAX)
        return known;
    Label *label = g_new(Label, 1);
    *label = (Label){labels->by_id->len, g_strdup(name), directory_for(name)};
    g_ptr_array_add(labels->by_id, label);
    g_hash_table_insert(labels->by_name, label->name, label);
    g_hash_table_insert(labels->by_directory, label->directory, label);
    return label->id;
}

uint32_t labels_count(const Labels *labels)
{
    return labels->by_id->len;
}

const char *labels_name(const Labels *labels, LabelId id)
{
    return ((const Label *)labels->by_id->pdata[id])->name;
}

const char *labels_directory(const Labels *labels, LabelId id)
{
    return ((const Label *)labels->by_id->pdata[id])->directory;
}
