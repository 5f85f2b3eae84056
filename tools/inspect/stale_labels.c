#include "tools/inspect/stale_labels.h"

#include "merge/formats/notes.h"
#include "merge/model/staleness.h"
#include "merge/model/succession.h"
#include "tools/profile/symbols.h"

#include <inttypes.h>

GPtrArray *stale_labels(const Profile *profile)
{
    const Viewpoint *viewpoint = &profile->viewpoint;
    GPtrArray *names = g_ptr_array_new();
    for (LabelId label = 0; viewpoint->labels && label < labels_count(viewpoint->labels); label++)
        if (label_is_stale(viewpoint->staleness, label) &&
            (viewpoint->only_label == NO_LABEL || viewpoint->only_label == label))
            g_ptr_array_add(names, (char *)labels_name(viewpoint->labels, label));
    g_ptr_array_sort(names, by_text);
    return names;
}

typedef struct {
    const Profile *profile;
    GHashTable *causes; // a label's name -> its JSON array
    json_t *object;     // the path of the one being visited
    const Build *build; // the one that `names` are from
    GHashTable *names;  // a function's key -> its JSON string
} Explanation;

static void name_functions(Explanation *explanation, const Build *build)
{
    const ProfileSource *source = &explanation->profile->source;
    explanation->build = build;
    g_hash_table_remove_all(explanation->names);
    g_autoptr(GBytes) file = NULL;
    g_auto(Notes) notes = {0};
    const bool has_notes = build->notes.size &&
                           source->read_notes(source->state, &build->notes.file, &file) == 0 &&
                           !notes_parse(&notes, span_of_bytes(file)).kind;
    g_auto(GStrv) own =
        layout_is_module(build->layout) ? module_function_names(build->layout) : NULL;
    for (uint32_t f = 0; f < build->layout->function_count; f++) {
        const Function *function = &build->layout->functions[f];
        const NotesFunction *named = has_notes ? notes_find(&notes, function) : NULL;
        g_autofree char *name = named ? symbol_demangle(named->name, named->source)
                                : own ? symbol_demangle(module_function_symbol(own[f]), "")
                                      : g_strdup_printf("ident %" PRIu64, function->key);
        if (!function->placeholder)
            g_hash_table_insert(explanation->names, (void *)&function->key, json_text(name));
    }
}

static void add_cause(const Choice *choice, const Build *build, LabelId label, void *context)
{
    static const char *const changes[] = {
        [CHANGE_UNKNOWN] = "unknown", [CHANGE_DATA] = "data", [CHANGE_FUNCTIONS] = "functions"};
    Explanation *explanation = context;
    json_t *causes =
        g_hash_table_lookup(explanation->causes, labels_name(choice->viewpoint.labels, label));
    if (!causes)
        return;
    g_autoptr(GArray) keys = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    const ChangeKind change =
        succession_explain(build, choice_successor(choice, build), label, keys);
    if (keys->len && build != explanation->build)
        name_functions(explanation, build);
    json_t *functions = json_array();
    for (guint i = 0; i < keys->len; i++)
        json_array_append(
            functions, g_hash_table_lookup(explanation->names, &g_array_index(keys, uint64_t, i)));
    json_t *object = build->binary ? json_text(build->binary) : json_incref(explanation->object);
    json_array_append_new(causes, json_pack("{so ss so}", "object", object, "change",
                                            changes[change], "functions", functions));
}

json_t *stale_labels_explain(const Profile *profile)
{
    g_autoptr(GPtrArray) labels = stale_labels(profile);
    g_autoptr(GHashTable) causes = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) names =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)json_decref);
    json_t *rows = json_array();
    FOR_EACH (const char, label, labels) {
        json_t *list = json_array();
        g_hash_table_insert(causes, (char *)label, list);
        json_array_append_new(rows,
                              json_pack("{so so}", "label", json_text(label), "causes", list));
    }
    FOR_EACH (const ProfileEntry, entry, profile->entries) {
        if (!entry->object || labels->len == 0)
            continue;
        g_autoptr(json_t) object = json_text(entry->path);
        const Choice choice = profile_choose(profile, entry);
        choice_each_stale_label(&choice, add_cause,
                                &(Explanation){profile, causes, object, .names = names});
    }
    return rows;
}
