#include "tools/inspect/mapped_sources.h"

#include "fs/base/system.h"
#include "tools/cli/parallel.h"
#include "tools/inspect/label_tallies.h"

typedef struct {
    const Profile *profile;
    MappedChoice choice;
    GPtrArray *mappings;
    GByteArray *total;
    GByteArray **by_label; // for each label's number, or NULL
    KeyedList links;       // of the current module
} Loading;

static void loading_clear(Loading *loading)
{
    for (uint32_t label = 0; label < profile_label_count(loading->profile); label++)
        g_clear_pointer(&loading->by_label[label], g_byte_array_unref);
    g_free(loading->by_label);
    g_byte_array_unref(loading->total);
    g_ptr_array_unref(loading->mappings);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Loading, loading_clear)

void mapped_sources_clear(MappedSources *mapped)
{
    g_clear_pointer(&mapped->sources, g_array_unref);
    g_clear_pointer(&mapped->texts, g_free);
    g_clear_pointer(&mapped->unmapped, g_ptr_array_unref);
}

static void add_label(LabelId label, const Tally *tally, void *context)
{
    Loading *loading = context;
    const MappedChoice *choice = &loading->choice;
    if (!choice->by_policy)
        mapped_counters_add(loading->total, &loading->links, tally);
    if (!choice->by_label)
        return;
    GByteArray **own =
        &loading->by_label[choice->label_numbers ? choice->label_numbers[label] : label];
    *own = *own ? *own : g_byte_array_new();
    mapped_counters_add(*own, &loading->links, tally);
}

// Two programs may each have a `main` of the same hash, so counts stay with their own build where
// that is at hand. Those of any other go to all functions of their name and hash.
static void add_module(Loading *loading, const MappedPoints *points, const DumpedModule *module)
{
    const Reading *reading = &module->reading;
    const GPtrArray *mappings = loading->mappings;
    g_autofree bool *own = g_new(bool, mappings->len + 1);
    for (guint m = 0; m < mappings->len; m++)
        own[m] = g_ptr_array_find(module->own, mappings->pdata[m], NULL);
    loading->links = mapped_points_link(points, &reading->counts.layout, &module->keys,
                                        module->own->len ? own : NULL);
    if (loading->choice.by_policy) {
        g_autoptr(Tally) tally = tally_new(&reading->counts.layout);
        tally_add_counts(tally, &reading->counts);
        mapped_counters_add(loading->total, &loading->links, tally);
    }
    if (loading->choice.by_label || !loading->choice.by_policy)
        reading_each_label_of(reading, loading->choice.labels, add_label, loading);
    g_free(loading->links.items);
}

static MappedText *describe_texts(const GArray *sources, const MappedBinaries *found)
{
    MappedText *texts = g_new0(MappedText, sources->len + 1);
    g_autoptr(GHashTable) by_path = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < sources->len; i++) {
        const MappedSource *source = &g_array_index(sources, MappedSource, i);
        texts[i].compiled = ((const Binary *)found->chosen->pdata[source->mapping])->linked;
        g_hash_table_insert(by_path, source->path, &texts[i]);
    }
    FOR_EACH (const Binary, binary, found->chosen) {
        const Code *code = g_hash_table_lookup(found->codes, binary);
        for (uint32_t s = 0; code && s < code->source_count; s++) {
            MappedText *text = g_hash_table_lookup(by_path, binary->mapping->sources->pdata[s]);
            if (!text || !code->sources[s])
                continue;
            text->hashes_differ |= text->hash && text->hash != code->sources[s];
            text->hash = code->sources[s];
        }
    }
    return texts;
}

static void plan_source(uint32_t index, uint32_t worker, void *points)
{
    (void)worker;
    mapped_points_plan(points, index);
}

int mapped_sources_load(MappedSources *mapped, const Profile *profile, MappedChoice choice)
{
    g_auto(MappedBinaries) found = {0};
    TRY(mapped_binaries_find(&found, profile, choice.binaries));
    g_auto(Loading) loading = {profile, choice, g_ptr_array_new(), g_byte_array_new(),
                               g_new0(GByteArray *, profile_label_count(profile))};
    FOR_EACH (const Binary, binary, found.chosen)
        g_ptr_array_add(loading.mappings, binary->mapping);
    g_autoptr(MappedPoints) points =
        mapped_points_new(loading.mappings, choice.is_wanted, choice.context);
    parallel_each("reading mappings", mapped_points_source_count(points), plan_source, points);
    FOR_EACH (const DumpedModule, module, found.modules)
        add_module(&loading, points, module);
    mapped_points_count(points, span_of(loading.total));
    for (uint32_t label = 0; label < profile_label_count(profile); label++)
        if (loading.by_label[label])
            mapped_points_count_label(points, span_of(loading.by_label[label]), label);
    mapped->sources = mapped_points_take(points);
    mapped->texts = describe_texts(mapped->sources, &found);
    mapped->unmapped = g_steal_pointer(&found.unmapped);
    return 0;
}
