#include "tools/affected/compiled_sources.h"

#include "fs/base/system.h"
#include "merge/base/digest.h"
#include "merge/base/names.h"
#include "merge/coverage/sources.h"
#include "tools/affected/source_tree.h"

typedef struct {
    const Profile *profile;
    const NotesIndex *notes;
    Readings readings;
    GPtrArray **found; // for each entry, or NULL if it has no notes
    bool knows_binaries;
    _Atomic bool damaged;
} Loading;

// Whether the last block returns and follows straight on another, which an optimiser would join.
static bool has_loose_return(const Graph *graph)
{
    const uint32_t last = graph->block_count - 1;
    uint32_t straight = 0;
    for (const Arc *arc = graph->arcs; arc < graph->arcs + graph->arc_count; arc++) {
        const bool is_straight = (arc->from == last - 1 && arc->to == last) ||
                                 (arc->from == last && arc->to == EXIT_BLOCK);
        if ((arc->from >= last - 1 || arc->to == last) && (!is_straight || arc->fake))
            return false;
        straight += is_straight;
    }
    return straight == 2 && last - 1 > EXIT_BLOCK;
}

// Notes do not say, but at -O0 GCC so ends each function that has one `return VALUE`. A few in
// many would prove too little.
static bool may_be_optimised(Reading *reading)
{
    enum { FUNCTIONS_PER_PROOF = 20 };
    const Notes *notes = &reading->notes;
    for (guint i = 0, proofs = 0; i < notes->functions->len && !notes->dialect->counts_as_written;
         i++) {
        const NotesFunction *function = &g_array_index(notes->functions, NotesFunction, i);
        proofs +=
            flow_build(&reading->flow, notes, function) && has_loose_return(&reading->flow.graph);
        if (proofs * FUNCTIONS_PER_PROOF >= notes->functions->len)
            return false;
    }
    return !notes->dialect->counts_as_written;
}

// Whether it is a module whose counts, as far as they are not stale, all show in the mapped
// sources.
static bool follows_its_binaries(const Profile *profile, const ProfileEntry *entry)
{
    if (!entry->object || entry->module || entry->object->builds->len == 0)
        return false;
    const Choice choice = profile_choose(profile, entry);
    FOR_EACH (const Build, build, entry->object->builds)
        if (!build->binary || (build->successor && !choice_follows_code(&choice)))
            return false;
    return true;
}

static void load_entry(uint32_t index, uint32_t worker, void *context)
{
    Loading *loading = context;
    Reading *reading = &loading->readings.of[worker];
    const ProfileEntry *entry = loading->profile->entries->pdata[index];
    if (loading->knows_binaries && follows_its_binaries(loading->profile, entry)) {
        loading->found[index] = g_ptr_array_new();
        return;
    }
    if (!reading_load_layout(reading, loading->profile, entry)) {
        reading_complain(reading);
        loading->damaged = true;
        return;
    }
    const Notes *notes = reading_find_notes(reading, loading->notes);
    if (reading->fit < FIT_EXACT)
        return;
    const Choice choice = entry->object ? profile_choose(loading->profile, entry) : (Choice){0};
    const bool has_hashes =
        choice.notes && choice.code && choice.code->source_count == notes->sources->len;
    g_autofree char *directory = reading_sources_directory(reading);
    const bool optimised = may_be_optimised(reading);
    loading->found[index] = g_ptr_array_new();
    for (uint32_t i = 0; i < notes->sources->len; i++) {
        g_autofree char *path = source_path(directory, notes->sources->pdata[i]);
        g_autofree char *tidy = g_canonicalize_filename(path, "/");
        const CompiledSource source = {
            g_intern_string(tidy), has_hashes ? choice.code->sources[i] : 0, index, i, optimised};
        g_ptr_array_add(loading->found[index], g_memdup2(&source, sizeof source));
    }
}

static GPtrArray *list_named(const CompiledSources *sources, const char *path)
{
    GPtrArray *list = g_hash_table_lookup(sources->by_name, last_component(path));
    if (!list)
        g_hash_table_insert(sources->by_name, g_strdup(last_component(path)),
                            list = g_ptr_array_new_with_free_func(g_free));
    return list;
}

int compiled_sources_load(CompiledSources *sources, const Profile *profile, const NotesIndex *notes)
{
    *sources = (CompiledSources){
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref),
        g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    g_autofree GPtrArray **found = g_new0(GPtrArray *, profile->entries->len);
    MappedSources *mapped = &sources->mapped;
    TRY(mapped_sources_load(mapped, profile, (MappedChoice){.by_label = true}));
    for (uint32_t i = 0; i < mapped->sources->len; i++) {
        const MappedText text = mapped->texts[i];
        const char *path = g_intern_string(g_array_index(mapped->sources, MappedSource, i).path);
        const CompiledSource source = {path, text.hashes_differ ? 0 : text.hash, MAPPED_ENTRY, i};
        g_ptr_array_add(list_named(sources, path), g_memdup2(&source, sizeof source));
    }
    Loading loading = {profile, notes, .found = found, .knows_binaries = !mapped->unmapped->len};
    parallel_each("reading notes", profile->entries->len, load_entry, &loading);
    readings_clear(&loading.readings);
    for (uint32_t i = 0; i < profile->entries->len; i++) {
        g_autoptr(GPtrArray) of_entry = found[i];
        if (!of_entry) {
            g_array_append_val(sources->without_notes, i);
            continue;
        }
        FOR_EACH (CompiledSource, source, of_entry)
            g_ptr_array_add(list_named(sources, source->path), source);
    }
    return loading.damaged ? -EINVAL : 0;
}

void compiled_sources_clear(CompiledSources *sources)
{
    g_clear_pointer(&sources->by_name, g_hash_table_unref);
    g_clear_pointer(&sources->without_notes, g_array_unref);
    mapped_sources_clear(&sources->mapped);
}

const GPtrArray *compiled_sources_named(const CompiledSources *sources, const char *path)
{
    static const GPtrArray none;
    const GPtrArray *list = g_hash_table_lookup(sources->by_name, last_component(path));
    return list ? list : &none;
}

GBytes *source_text_read(const char *path)
{
    GBytes *text = NULL;
    return g_file_test(path, G_FILE_TEST_IS_REGULAR) &&
                   read_file_at(AT_FDCWD, path, SOURCE_SIZE_MAX, &text) == 0
               ? text
               : NULL;
}

uint64_t hash_of_source(const char *path)
{
    g_autoptr(GBytes) text = source_text_read(path);
    return text ? fingerprint_of(span_of_bytes(text)) : 0;
}

typedef struct {
    char *path;
    uint64_t hash; // It becomes 0 if the file has no other.
} Suspect;

static void clear_suspect(uint32_t index, uint32_t worker, void *suspects)
{
    (void)worker;
    Suspect *suspect = &g_array_index((GArray *)suspects, Suspect, index);
    const uint64_t hash = hash_of_source(suspect->path);
    suspect->hash = hash && hash != suspect->hash ? hash : 0;
}

static gint by_path_and_hash(gconstpointer a, gconstpointer b)
{
    const CompiledSource *x = a;
    const CompiledSource *y = b;
    return x->path != y->path ? strcmp(x->path, y->path) : COMPARE(x->hash, y->hash);
}

char *compiled_sources_find_edited(const CompiledSources *sources, const char *compiled_in,
                                   const char *directory, GHashTable *excepted)
{
    g_autoptr(GTree) distinct = g_tree_new(by_path_and_hash);
    FOR_EACH_VALUE (const GPtrArray, list, sources->by_name)
        FOR_EACH (CompiledSource, source, list)
            if (source->hash && path_below(source->path, compiled_in) &&
                !g_hash_table_contains(excepted, source))
                g_tree_insert(distinct, source, source);
    g_autoptr(GArray) suspects = g_array_new(FALSE, FALSE, sizeof(Suspect));
    for (GTreeNode *at = g_tree_node_first(distinct); at; at = g_tree_node_next(at)) {
        const CompiledSource *source = g_tree_node_value(at);
        const Suspect suspect = {
            g_build_filename(directory, path_below(source->path, compiled_in), NULL), source->hash};
        g_array_append_val(suspects, suspect);
    }
    parallel_each("comparing sources", suspects->len, clear_suspect, suspects);
    char *edited = NULL;
    for (guint i = 0; i < suspects->len; i++) {
        g_autofree char *path = g_array_index(suspects, Suspect, i).path;
        if (!edited && g_array_index(suspects, Suspect, i).hash)
            edited = g_steal_pointer(&path);
    }
    return edited;
}
