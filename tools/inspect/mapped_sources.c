#include "tools/inspect/mapped_sources.h"

#include "fs/engine/intake_modules.h"
#include "merge/base/names.h"
#include "tools/inspect/label_tallies.h"
#include "tools/profile/profile_store.h"

typedef struct {
    Reading reading;
    KeyedList keys;
    uint64_t names_hash;
    GPtrArray *programs; // that dumped it, as far as the store knows
} DumpedModule;

typedef struct {
    const Profile *profile;
    MappedChoice choice;
    GPtrArray *modules; // of DumpedModule
    Binaries binaries;
    guint named_count; // The user named the first of them.
    GPtrArray *mappings;
    GByteArray *total;
    GByteArray **by_label; // for each label's number, or NULL
    KeyedList links;       // of the current module
} Loading;

static void dumped_module_free(void *data)
{
    DumpedModule *module = data;
    reading_clear(&module->reading);
    g_free(module->keys.items);
    g_clear_pointer(&module->programs, g_ptr_array_unref);
    g_free(module);
}

static void loading_clear(Loading *loading)
{
    for (uint32_t label = 0; label < profile_label_count(loading->profile); label++)
        g_clear_pointer(&loading->by_label[label], g_byte_array_unref);
    g_free(loading->by_label);
    g_byte_array_unref(loading->total);
    g_ptr_array_unref(loading->mappings);
    binaries_clear(&loading->binaries);
    g_ptr_array_unref(loading->modules);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Loading, loading_clear)

void mapped_sources_clear(MappedSources *mapped)
{
    g_clear_pointer(&mapped->sources, g_array_unref);
    g_clear_pointer(&mapped->linked, g_array_unref);
    g_clear_pointer(&mapped->unmapped, g_ptr_array_unref);
}

bool entry_is_module(const ProfileEntry *entry)
{
    return entry->has_counts && !entry->problem &&
           (entry->module || name_is_module_object(entry->path));
}

static int read_modules(Loading *loading)
{
    const StoredProfile *stored = profile_stored(loading->profile);
    g_autoptr(GHashTable) facts = facts_new();
    FOR_EACH (const ProfileEntry, entry, loading->profile->entries) {
        if (!entry_is_module(entry))
            continue;
        if (stored && loading->modules->len == 0)
            TRY(store_load_facts(stored->reader->store, facts));
        DumpedModule *module = g_new0(DumpedModule, 1);
        g_ptr_array_add(loading->modules, module);
        if (!reading_load(&module->reading, loading->profile, entry)) {
            reading_complain(&module->reading);
            return -EINVAL;
        }
        module->keys = module_keys(&module->reading.counts.layout);
        module->names_hash = module_names_hash(&module->reading.counts.layout);
        module->programs = module_programs(facts, entry->path);
    }
    return 0;
}

static bool is_built_as(const DumpedModule *module, const Mapping *mapping)
{
    return mapping && mapping->names_hash == module->names_hash &&
           mapping_agrees_with(mapping, &module->reading.counts.layout, &module->keys);
}

// Whether one of the first `count` binaries is the build that wrote it.
static bool is_among(const DumpedModule *module, const Binaries *binaries, guint count)
{
    for (guint i = 0; i < count; i++)
        if (is_built_as(module, ((const Binary *)binaries->all->pdata[i])->mapping))
            return true;
    return false;
}

// An index may be of many programs, which together must have all its functions.
static bool is_mapped_index(const DumpedModule *module, const GPtrArray *mappings)
{
    const Layout *layout = &module->reading.counts.layout;
    if (!module_came_from_index(layout))
        return false;
    FOR_EACH (const Mapping, mapping, mappings)
        if (!mapping_agrees_with(mapping, layout, &module->keys))
            return false;
    for (uint32_t f = 0; f < layout->function_count; f++) {
        bool is_known = false;
        for (guint m = 0; !is_known && m < mappings->len; m++)
            is_known = keyed_find(&((const Mapping *)mappings->pdata[m])->keys,
                                  layout->functions[f].key) != NULL;
        if (!is_known)
            return false;
    }
    return true;
}

static int find_binaries(Loading *loading, GPtrArray *unmapped)
{
    Binaries *binaries = &loading->binaries;
    for (guint i = 0; loading->choice.binaries && i < loading->choice.binaries->len; i++)
        TRY(binaries_add_named(binaries, loading->choice.binaries->pdata[i]));
    loading->named_count = binaries->all->len;
    bool lacks_some = false;
    FOR_EACH (const DumpedModule, module, loading->modules) {
        // A program that the user names stands in for those that ran as it, wherever they were.
        if (is_among(module, binaries, loading->named_count))
            continue;
        FOR_EACH (const char, program, module->programs) {
            const Binary *found = NULL;
            TRY(binaries_add_program(binaries, program, &found));
            if (!found)
                g_ptr_array_add(unmapped, g_strdup(program));
        }
        lacks_some |= !is_among(module, binaries, binaries->all->len);
    }
    return lacks_some ? binaries_add_libraries(binaries) : 0;
}

// A module's own name tells people nothing, so its last program goes with it.
static void name_unmapped(const DumpedModule *module, GPtrArray *unmapped)
{
    const GPtrArray *programs = module->programs;
    const char *program = programs->len ? programs->pdata[programs->len - 1] : NULL;
    g_autofree char *name = profile_entry_name(module->reading.profile, module->reading.entry);
    if (!program)
        g_ptr_array_add(unmapped, g_strconcat("the program of ", name, NULL));
    else if (!g_ptr_array_find_with_equal_func(unmapped, program, g_str_equal, NULL))
        g_ptr_array_add(unmapped, g_strdup_printf("%s or a library of it (%s)", program, name));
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
static void add_module(Loading *loading, const MappedPoints *points, const DumpedModule *module,
                       GPtrArray *unmapped)
{
    const Reading *reading = &module->reading;
    const GPtrArray *mappings = loading->mappings;
    g_autofree bool *own = g_new(bool, mappings->len + 1);
    bool has_own = false;
    for (guint m = 0; m < mappings->len; m++)
        has_own |= own[m] = is_built_as(module, mappings->pdata[m]);
    if (!has_own && !is_mapped_index(module, mappings))
        name_unmapped(module, unmapped);
    loading->links =
        mapped_points_link(points, &reading->counts.layout, &module->keys, has_own ? own : NULL);
    if (loading->choice.by_policy) {
        g_autoptr(Tally) tally = tally_new(&reading->counts.layout);
        tally_add_counts(tally, &reading->counts);
        mapped_counters_add(loading->total, &loading->links, tally);
    }
    if (loading->choice.by_label || !loading->choice.by_policy)
        reading_each_label_of(reading, loading->choice.labels, add_label, loading);
    g_free(loading->links.items);
}

int mapped_sources_load(MappedSources *mapped, const Profile *profile, MappedChoice choice)
{
    g_auto(Loading) loading = {profile,
                               choice,
                               g_ptr_array_new_with_free_func(dumped_module_free),
                               binaries_new(),
                               .mappings = g_ptr_array_new(),
                               .total = g_byte_array_new(),
                               .by_label = g_new0(GByteArray *, profile_label_count(profile))};
    mapped->unmapped = g_ptr_array_new_with_free_func(g_free);
    mapped->linked = g_array_new(FALSE, FALSE, sizeof(int64_t));
    TRY(read_modules(&loading));
    TRY(find_binaries(&loading, mapped->unmapped));
    FOR_EACH (const Binary, binary, loading.binaries.all) {
        if (binary->mapping) {
            g_ptr_array_add(loading.mappings, binary->mapping);
            g_array_append_val(mapped->linked, binary->linked);
        }
    }
    g_autoptr(MappedPoints) points =
        mapped_points_new(loading.mappings, choice.is_wanted, choice.context);
    FOR_EACH (const DumpedModule, module, loading.modules)
        add_module(&loading, points, module, mapped->unmapped);
    mapped_points_count(points, span_of(loading.total));
    for (uint32_t label = 0; label < profile_label_count(profile); label++)
        if (loading.by_label[label])
            mapped_points_count_label(points, span_of(loading.by_label[label]), label);
    mapped->sources = mapped_points_take(points);
    names_sort_unique(mapped->unmapped);
    return 0;
}
