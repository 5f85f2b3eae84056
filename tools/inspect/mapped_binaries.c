#include "tools/inspect/mapped_binaries.h"

#include "fs/engine/intake_modules.h"
#include "merge/base/names.h"
#include "merge/coverage/module_keys.h"
#include "tools/profile/build_trees.h"
#include "tools/profile/profile_store.h"

static void dumped_module_free(void *data)
{
    DumpedModule *module = data;
    reading_clear(&module->reading);
    g_free(module->keys.items);
    g_clear_pointer(&module->programs, g_ptr_array_unref);
    g_ptr_array_unref(module->own);
    g_free(module);
}

void mapped_binaries_clear(MappedBinaries *found)
{
    if (!found->modules)
        return;
    g_ptr_array_unref(found->modules);
    binaries_clear(&found->binaries);
    g_ptr_array_unref(found->chosen);
    g_hash_table_unref(found->codes);
    g_clear_pointer(&found->unmapped, g_ptr_array_unref);
}

bool entry_is_module(const ProfileEntry *entry)
{
    return entry->has_counts && !entry->problem &&
           (entry->module || name_is_module_object(entry->path));
}

static int read_modules(MappedBinaries *found, const Profile *profile)
{
    const StoredProfile *stored = profile_stored(profile);
    g_autoptr(GHashTable) facts = facts_new();
    FOR_EACH (const ProfileEntry, entry, profile->entries) {
        if (!entry_is_module(entry))
            continue;
        if (stored && found->modules->len == 0)
            TRY(store_load_facts(stored->reader->store, facts));
        DumpedModule *module = g_new0(DumpedModule, 1);
        module->own = g_ptr_array_new();
        g_ptr_array_add(found->modules, module);
        if (!reading_load(&module->reading, profile, entry)) {
            reading_complain(&module->reading);
            return -EINVAL;
        }
        module->keys = module_keys(&module->reading.counts.layout);
        module->names_hash = module_names_hash(&module->reading.counts.layout);
        module->programs = module_programs(facts, entry->path);
    }
    return 0;
}

// The builds of an entry that know their binaries. The caller frees the array.
static GPtrArray *bound_builds(const ProfileEntry *entry)
{
    GPtrArray *builds = g_ptr_array_new();
    if (entry->object)
        FOR_EACH (Build, build, entry->object->builds)
            if (build->binary)
                g_ptr_array_add(builds, build);
    return builds;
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

// A program that the user names stands in for those that ran as it, wherever they were. One whose
// counts are all hidden still has its code.
static int add_those_that_ran(MappedBinaries *found, const Profile *profile)
{
    Binaries *binaries = &found->binaries;
    const guint named_count = binaries->all->len;
    guint next = 0;
    FOR_EACH (const ProfileEntry, entry, profile->entries) {
        const DumpedModule *module = entry_is_module(entry) ? found->modules->pdata[next++] : NULL;
        if (module && is_among(module, binaries, named_count))
            continue;
        g_autoptr(GPtrArray) builds = bound_builds(entry);
        FOR_EACH (const Build, build, builds)
            binaries_add(binaries, build->binary);
        for (guint i = 0; module && i < module->programs->len; i++)
            if (!binaries_add(binaries, module->programs->pdata[i]))
                g_ptr_array_add(found->unmapped, g_strdup(module->programs->pdata[i]));
    }
    TRY(binaries_read_sound(binaries));
    FOR_EACH (const DumpedModule, module, found->modules)
        if (!is_among(module, binaries, binaries->all->len))
            return binaries_add_libraries(binaries);
    return 0;
}

// The binary of a build, if that is as the profile last saw it. Adding it again only finds it.
static Binary *binary_as_seen(MappedBinaries *found, const Build *build)
{
    Binary *binary = binaries_add(&found->binaries, build->binary);
    return binary && binary->mapping &&
                   binary->mapping->checksum == build_current_code(build)->mapping_checksum &&
                   binary->mapping->sources->len == build_current_code(build)->source_count
               ? binary
               : NULL;
}

static void find_codes(MappedBinaries *found, const Profile *profile)
{
    FOR_EACH (const ProfileEntry, entry, profile->entries) {
        g_autoptr(GPtrArray) builds = bound_builds(entry);
        FOR_EACH (const Build, build, builds) {
            Binary *binary = binary_as_seen(found, build);
            if (binary)
                g_hash_table_insert(found->codes, binary, (Code *)build_current_code(build));
        }
    }
}

static int newest_first(gconstpointer a, gconstpointer b)
{
    const Binary *x = *(Binary *const *)a;
    const Binary *y = *(Binary *const *)b;
    return x->linked != y->linked ? COMPARE(y->linked, x->linked) : strcmp(x->path, y->path);
}

// A module that has no binary yet may be of one that was found, such as a library that dlopen
// loaded. Returns the others, which never ran.
static GPtrArray *choose_those_that_ran(MappedBinaries *found, guint known_count)
{
    const GPtrArray *all = found->binaries.all;
    GPtrArray *others = g_ptr_array_new();
    for (guint i = 0; i < all->len; i++) {
        Binary *binary = all->pdata[i];
        if (binary->error.kind)
            g_ptr_array_add(found->unmapped, g_strdup(binary->path));
        if (binary->mapping)
            g_ptr_array_add(i < known_count ? found->chosen : others, binary);
    }
    g_ptr_array_sort(others, newest_first);
    FOR_EACH (const DumpedModule, module, found->modules) {
        g_autoptr(GPtrArray) builds = bound_builds(module->reading.entry);
        bool has_binary = false;
        FOR_EACH (const Build, build, builds)
            has_binary |= binary_as_seen(found, build) != NULL;
        for (guint i = 0; !has_binary && i < found->chosen->len; i++)
            has_binary = is_built_as(module, ((const Binary *)found->chosen->pdata[i])->mapping);
        for (guint i = 0; !has_binary && i < others->len; i++) {
            has_binary = is_built_as(module, ((const Binary *)others->pdata[i])->mapping);
            if (has_binary)
                g_ptr_array_add(found->chosen, g_ptr_array_remove_index(others, i));
        }
    }
    return others;
}

// For each source, the set of the lines on which functions start.
static GHashTable *starts_in(GHashTable *sources, const Mapping *mapping,
                             const MappedFunction *function, bool adds)
{
    char *path = mapping->sources->pdata[mapped_function_body(mapping, function)->source];
    GHashTable *starts = g_hash_table_lookup(sources, path);
    if (!starts && adds)
        g_hash_table_insert(sources, path, starts = g_hash_table_new(NULL, NULL));
    return starts;
}

static void *start_of(const Mapping *mapping, const MappedFunction *function)
{
    return GUINT_TO_POINTER(line_of_place(mapped_function_body(mapping, function)->start));
}

static void note_starts(GHashTable *sources, const Mapping *mapping)
{
    for (guint f = 0; f < mapping->functions->len; f++) {
        const MappedFunction *function = mapped_function_at(mapping, f);
        g_hash_table_add(starts_in(sources, mapping, function, true), start_of(mapping, function));
    }
}

typedef enum { TEXT_UNSEEN, TEXT_CURRENT, TEXT_NEWER, TEXT_DELETED } TextAge;

// Where the compiler's directory is gone too, the whole tree has moved.
static TextAge age_of(const Binary *binary, uint32_t source)
{
    const GPtrArray *paths = binary->mapping->sources;
    struct stat status;
    if (stat(paths->pdata[source], &status) < 0)
        return access(paths->pdata[0], F_OK) == 0 ? TEXT_DELETED : TEXT_CURRENT;
    return time_of(status.st_mtim) > binary->linked ? TEXT_NEWER : TEXT_CURRENT;
}

// Build trees keep outdated programs. So one that never ran adds only the functions that no other
// has, and from a source that was edited since, only if no other has any.
static void keep_new_functions(GHashTable *sources, const Binary *binary)
{
    Mapping *mapping = binary->mapping;
    MappedFunction *functions = (MappedFunction *)mapping->functions->data;
    g_autofree TextAge *ages = g_new0(TextAge, mapping->sources->len);
    guint kept = 0;
    for (guint f = 0; f < mapping->functions->len; f++) {
        GHashTable *starts = starts_in(sources, mapping, &functions[f], false);
        if (starts && g_hash_table_contains(starts, start_of(mapping, &functions[f])))
            continue;
        const uint32_t source = mapped_function_body(mapping, &functions[f])->source;
        ages[source] = ages[source] ? ages[source] : age_of(binary, source);
        if (ages[source] == TEXT_CURRENT || (ages[source] == TEXT_NEWER && !starts))
            functions[kept++] = functions[f];
    }
    g_array_set_size(mapping->functions, kept);
}

static void choose_those_that_never_ran(MappedBinaries *found, const GPtrArray *others)
{
    g_autoptr(GHashTable) sources =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_hash_table_unref);
    for (guint i = 0; others->len && i < found->chosen->len; i++)
        note_starts(sources, ((const Binary *)found->chosen->pdata[i])->mapping);
    FOR_EACH (Binary, binary, others) {
        keep_new_functions(sources, binary);
        note_starts(sources, binary->mapping);
        if (binary->mapping->functions->len)
            g_ptr_array_add(found->chosen, binary);
    }
}

// An index may be of many programs, which together must have all its functions.
static bool is_mapped_index(const DumpedModule *module, const GPtrArray *chosen)
{
    const Layout *layout = &module->reading.counts.layout;
    if (!module_came_from_index(layout))
        return false;
    FOR_EACH (const Binary, binary, chosen)
        if (!mapping_agrees_with(binary->mapping, layout, &module->keys))
            return false;
    for (uint32_t f = 0; f < layout->function_count; f++) {
        bool is_known = false;
        for (guint i = 0; !is_known && i < chosen->len; i++)
            is_known = keyed_find(&((const Binary *)chosen->pdata[i])->mapping->keys,
                                  layout->functions[f].key) != NULL;
        if (!is_known)
            return false;
    }
    return true;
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

// Whether a binary with the same functions can take the place of the build's own. Its sources are
// then expected to be those of the build.
static bool stands_in(MappedBinaries *found, Binary *binary, const Build *build)
{
    const Code *code = build_current_code(build);
    const Code *own = g_hash_table_lookup(found->codes, binary);
    if (code->source_count != binary->mapping->sources->len ||
        (code->mapping_checksum != binary->mapping->checksum && access(build->binary, F_OK) == 0))
        return false;
    for (uint32_t s = 0; own && s < code->source_count; s++)
        if (own->sources[s] && code->sources[s] && own->sources[s] != code->sources[s])
            return false;
    if (!own) {
        g_hash_table_insert(found->codes, binary, (Code *)code);
        binary->linked = MIN(binary->linked, build->binary_state.linked);
    }
    return true;
}

// The counts of an earlier build that still show are of the binary that has followed it.
static void find_own(MappedBinaries *found, DumpedModule *module)
{
    g_autoptr(GPtrArray) builds = bound_builds(module->reading.entry);
    g_autoptr(GPtrArray) lost = g_ptr_array_new();
    FOR_EACH (const Build, build, builds) {
        const Binary *binary = binary_as_seen(found, build);
        if (binary)
            g_ptr_array_add(module->own, binary->mapping);
        else
            g_ptr_array_add(lost, build->binary);
    }
    FOR_EACH (Binary, binary, found->chosen) {
        if (g_ptr_array_find(module->own, binary->mapping, NULL) ||
            !is_built_as(module, binary->mapping))
            continue;
        g_ptr_array_add(module->own, binary->mapping);
        FOR_EACH (const Build, build, builds)
            if (g_ptr_array_find(lost, build->binary, NULL) && stands_in(found, binary, build))
                g_ptr_array_remove(lost, build->binary);
    }
    FOR_EACH (const char, path, lost)
        g_ptr_array_add(found->unmapped, g_strdup(path));
    if (module->own->len == 0 && lost->len == 0 && !is_mapped_index(module, found->chosen))
        name_unmapped(module, found->unmapped);
}

// The directory of a mount is no build tree.
static const char *directory_to_search(const Profile *profile)
{
    const StoredProfile *stored = profile_stored(profile);
    const Home *home = stored ? &stored->reader->client.home : NULL;
    if (home)
        return home->mount == MOUNT_LIVE ? NULL : home->path;
    return profile->is_file ? NULL : profile->real_directory;
}

int mapped_binaries_find(MappedBinaries *found, const Profile *profile, const GPtrArray *named)
{
    *found = (MappedBinaries){g_ptr_array_new_with_free_func(dumped_module_free), binaries_new(),
                              g_ptr_array_new(), g_hash_table_new(NULL, NULL),
                              g_ptr_array_new_with_free_func(g_free)};
    Binaries *binaries = &found->binaries;
    TRY(read_modules(found, profile));
    TRY(named ? binaries_add_named(binaries, named) : 0);
    TRY(add_those_that_ran(found, profile));
    const guint known_count = binaries->all->len;
    g_autoptr(GPtrArray) ran = g_ptr_array_new();
    FOR_EACH (Binary, binary, binaries->all)
        if (binary->mapping)
            g_ptr_array_add(ran, binary);
    if (ran->len || found->modules->len)
        build_trees_search(binaries, ran, directory_to_search(profile));
    binaries_read(binaries);
    find_codes(found, profile);
    g_autoptr(GPtrArray) others = choose_those_that_ran(found, known_count);
    FOR_EACH (DumpedModule, module, found->modules)
        find_own(found, module);
    choose_those_that_never_ran(found, others);
    names_sort_unique(found->unmapped);
    return 0;
}
