#include "merge/model/staleness.h"

#include "merge/model/succession.h"

struct Staleness {
    GArray *causes;        // of uint32_t: for each label, how often the lists below name it
    GHashTable *by_object; // the labels that each makes stale, unless there are none
};

Staleness *staleness_new(void)
{
    const Staleness empty = {
        g_array_new(FALSE, TRUE, sizeof(uint32_t)),
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, (GDestroyNotify)g_array_unref)};
    return g_memdup2(&empty, sizeof empty);
}

void staleness_free(Staleness *staleness)
{
    g_array_unref(staleness->causes);
    g_hash_table_unref(staleness->by_object);
    g_free(staleness);
}

bool label_is_stale(const Staleness *staleness, LabelId label)
{
    return staleness && label < staleness->causes->len &&
           g_array_index(staleness->causes, uint32_t, label);
}

uint32_t staleness_count(const Staleness *staleness)
{
    uint32_t count = 0;
    for (LabelId label = 0; staleness && label < staleness->causes->len; label++)
        count += label_is_stale(staleness, label);
    return count;
}

static bool has_sound_counts(const Choice *choice, LabelId label)
{
    FOR_EACH (const Build, build, choice->object->builds)
        if (build_has_label(build, label) &&
            (choice_adds(choice, build) ||
             !succession_spoils(build, choice_compilation(choice), label)))
            return true;
    return false;
}

void choice_each_stale_label(const Choice *choice, StaleVisitor *visit, void *context)
{
    if (!choice_follows_code(choice))
        return;
    FOR_EACH (const Build, build, choice->object->builds) {
        if (choice_adds(choice, build))
            continue;
        const GArray *spoiled = succession_spoiled_labels(build, choice_compilation(choice));
        for (guint i = 0; i < spoiled->len; i++) {
            const LabelId label = g_array_index(spoiled, LabelId, i);
            if (build_has_label(build, label) && !has_sound_counts(choice, label))
                visit(choice, build, label, context);
        }
    }
}

static void list_label(const Choice *choice, const Build *build, LabelId label, void *context)
{
    (void)choice, (void)build;
    GArray **labels = context;
    if (!*labels)
        *labels = g_array_new(FALSE, FALSE, sizeof label);
    g_array_append_val(*labels, label);
}

void staleness_update(Staleness *staleness, uint64_t object, const Choice *choice)
{
    GArray *causes = staleness->causes;
    const GArray *old = g_hash_table_lookup(staleness->by_object, &object);
    for (guint i = 0; old && i < old->len; i++)
        g_array_index(causes, uint32_t, g_array_index(old, LabelId, i))--;
    g_hash_table_remove(staleness->by_object, &object);

    GArray *labels = NULL;
    if (choice)
        choice_each_stale_label(choice, list_label, &labels);
    for (guint i = 0; labels && i < labels->len; i++) {
        const LabelId label = g_array_index(labels, LabelId, i);
        g_array_set_size(causes, MAX(causes->len, label + 1));
        g_array_index(causes, uint32_t, label)++;
    }
    if (labels)
        g_hash_table_insert(staleness->by_object, g_memdup2(&object, sizeof object), labels);
}
