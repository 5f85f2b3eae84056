#include "tools/profile/reading.h"

#include "fs/base/system.h"
#include "merge/base/names.h"
#include "merge/base/places.h"
#include "merge/counts/tally_counts.h"
#include "merge/coverage/sources.h"
#include "tools/profile/profile_modules.h"
#include "tools/profile/profile_store.h"
#include "tools/profile/symbols.h"

#include <inttypes.h>

#define NAMELESS "ident "

typedef struct {
    const Profile *tree;
    const ProfileEntry *entry;
} IndexedNotes;

struct NotesIndex {
    GPtrArray *trees;
    GHashTable *by_name; // the last component of an origin -> GArray of IndexedNotes
    GPtrArray *programs; // of ProgramNames
};

static void index_tree(NotesIndex *index, const Profile *tree)
{
    FOR_EACH (const ProfileEntry, entry, tree->entries) {
        if (!entry->has_notes)
            continue;
        g_autofree char *origin = name_origin(entry->path);
        GArray *namesakes = g_hash_table_lookup(index->by_name, last_component(origin));
        if (!namesakes) {
            namesakes = g_array_new(FALSE, FALSE, sizeof(IndexedNotes));
            g_hash_table_insert(index->by_name, g_strdup(last_component(origin)), namesakes);
        }
        g_array_append_vals(namesakes, &(IndexedNotes){tree, entry}, 1);
    }
}

static int index_program(NotesIndex *index, const char *path)
{
    auto_fd file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return fail_errno("%s", path);
    g_autoptr(Elf) elf = elf_open_linked(file);
    if (!elf)
        return fail(ENOEXEC, "%s is no whole program or shared library", path);
    g_ptr_array_add(index->programs, program_names_read(elf));
    return 0;
}

int notes_index_open(const Arguments *arguments, NotesIndex **index)
{
    g_autoptr(NotesIndex) opened = g_new(NotesIndex, 1);
    opened->trees = g_ptr_array_new_with_free_func((GDestroyNotify)profile_free);
    opened->by_name =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    opened->programs = g_ptr_array_new_with_free_func((GDestroyNotify)program_names_free);
    g_autoptr(GPtrArray) programs = option_values(arguments, "binary");
    FOR_EACH (const char, path, programs)
        TRY(index_program(opened, path));
    g_autoptr(GPtrArray) directories = option_values(arguments, "notes");
    FOR_EACH (const char, directory, directories) {
        Profile *tree = NULL;
        TRY(profile_open_files(directory, &tree));
        g_ptr_array_add(opened->trees, tree);
        index_tree(opened, tree);
    }
    *index = g_steal_pointer(&opened);
    return 0;
}

void notes_index_free(NotesIndex *index)
{
    g_hash_table_unref(index->by_name);
    g_ptr_array_unref(index->trees);
    g_ptr_array_unref(index->programs);
    g_free(index);
}

static void forget_notes(Reading *reading)
{
    function_names_clear(&reading->function_names);
    notes_clear(&reading->notes);
    g_clear_pointer(&reading->notes_file, g_bytes_unref);
    g_clear_pointer(&reading->notes_path, g_free);
    reading->fit = FIT_NO_NOTES;
}

static void start(Reading *reading, const Profile *profile, const ProfileEntry *entry)
{
    forget_notes(reading);
    g_clear_pointer(&reading->image, g_bytes_unref);
    g_clear_pointer(&reading->problem, g_free);
    g_clear_pointer(&reading->names, g_strfreev);
    reading->is_of_unknown_version = false;
    reading->own_fit = FIT_NO_NOTES;
    reading->index = NULL;
    reading->profile = profile;
    reading->entry = entry;
    reading->has_layout = entry && entry->has_counts;
    Layout *layout = &reading->counts.layout;
    layout->function_count = layout->record_count = layout->own_record_count = 0;
    reading->counts.arcs = 0;
}

static bool is_whole_by_notes(Reading *reading)
{
    const Notes *notes = reading_find_notes(reading, NULL);
    const bool whole = notes && notes_prove_whole(notes, &reading->counts);
    forget_notes(reading);
    return whole;
}

bool reading_load(Reading *reading, const Profile *profile, const ProfileEntry *entry)
{
    start(reading, profile, entry);
    if (!entry->has_counts)
        return true;
    if (entry->problem) {
        reading->problem = g_strdup(entry->problem);
        reading->is_of_unknown_version = entry->is_unmergeable;
        return false;
    }
    if (entry->module) {
        g_autoptr(Tally) sum = profile_sum_module(profile, entry);
        counts_of_tally(&reading->counts, sum, entry->module->stamp);
        reading->time = entry->module->time;
        return true;
    }
    if (entry->object) {
        const Choice choice = profile_choose(profile, entry);
        choice_read(&choice, &reading->counts);
        reading->time = choice.build->last_dump;
        return true;
    }
    const int status = profile_read_file(profile, entry, &reading->image, &reading->time);
    if (status < 0) {
        reading->problem = g_strdup(g_strerror(-status));
        return false;
    }
    const ParseError error =
        format_parse_file(&reading->counts, entry->path, span_of_bytes(reading->image));
    if (!error.kind || (error.kind == PARSE_NEEDS_NOTES && is_whole_by_notes(reading)))
        return true;
    reading->problem = parse_error_describe(error);
    reading->is_of_unknown_version = error.kind == PARSE_UNKNOWN_VERSION;
    return false;
}

bool reading_load_layout(Reading *reading, const Profile *profile, const ProfileEntry *entry)
{
    const Choice choice = entry->object ? profile_choose(profile, entry) : (Choice){0};
    if (!choice.build)
        return reading_load(reading, profile, entry);
    start(reading, profile, entry);
    // Another build may fill placeholders. Merging a label that has no tallies gives just the
    // layout.
    Choice of_no_tallies = choice;
    of_no_tallies.viewpoint.only_label = LABELS_MAX;
    g_auto(Merged) merged =
        entry->object->builds->len > 1 ? choice_merge(&of_no_tallies) : (Merged){0};
    counts_start(&reading->counts, merged.layout ? merged.layout : choice.build->layout);
    reading->counts.stamp = choice_file_stamp(&choice);
    reading->has_layout = true;
    return true;
}

HeldCounts reading_hold(Reading *reading)
{
    if (reading->image)
        return (HeldCounts){.image = g_bytes_ref(reading->image)};
    const HeldCounts held = {.counts = g_memdup2(&reading->counts, sizeof(Counts))};
    reading->counts = (Counts){0};
    return held;
}

void held_counts_clear(HeldCounts *held)
{
    if (held->counts)
        counts_clear(held->counts);
    g_clear_pointer(&held->counts, g_free);
    g_clear_pointer(&held->image, g_bytes_unref);
}

void reading_resume(Reading *reading, const Profile *profile, const ProfileEntry *entry,
                    HeldCounts *held)
{
    start(reading, profile, entry);
    reading->image = g_steal_pointer(&held->image);
    if (reading->image) {
        format_parse(&reading->counts, span_of_bytes(reading->image));
        return;
    }
    counts_clear(&reading->counts);
    reading->counts = *held->counts;
    g_clear_pointer(&held->counts, g_free);
}

void reading_complain(const Reading *reading)
{
    g_autofree char *name = profile_entry_name(reading->profile, reading->entry);
    say("%s: %s", name, reading->problem);
}

static Fit fit_of(const Reading *reading, const Notes *notes)
{
    if (!reading->has_layout)
        return FIT_EXACT;
    if (!notes_describe(notes, &reading->counts.layout))
        return FIT_OTHER_CODE;
    return notes->stamp == reading->counts.stamp ? FIT_EXACT : FIT_OTHER_STAMP;
}

// Keeps the notes if they fit better than those held, and at least as well as `least`.
static void offer_notes(Reading *reading, GBytes *file, const char *path, Fit least)
{
    Notes notes;
    const Fit fit =
        notes_parse(&notes, span_of_bytes(file)).kind ? FIT_DAMAGED : fit_of(reading, &notes);
    if (fit <= reading->fit || fit < least) {
        notes_clear(&notes);
        return;
    }
    forget_notes(reading);
    reading->fit = fit;
    reading->notes = notes;
    reading->notes_file = g_bytes_ref(file);
    reading->notes_path = g_strdup(path);
}

static void search_index(Reading *reading, const NotesIndex *index)
{
    g_autofree char *origin = name_origin(reading->entry->path);
    const GArray *namesakes = g_hash_table_lookup(index->by_name, last_component(origin));
    for (guint i = 0; namesakes && i < namesakes->len && reading->fit != FIT_EXACT; i++) {
        const IndexedNotes *found = &g_array_index(namesakes, IndexedNotes, i);
        g_autoptr(GBytes) file = NULL;
        if (profile_read_notes(found->tree, found->entry, &file) < 0)
            continue;
        g_autofree char *name = profile_entry_name(found->tree, found->entry);
        g_autofree char *path = name_of_notes(name);
        // A namesake in another directory that does not fit is just another object.
        const bool same_place = path_ends_with(origin, found->entry->path);
        offer_notes(reading, file, path, same_place ? FIT_DAMAGED : FIT_OTHER_STAMP);
    }
}

static bool try_place(const char *path, PlaceKind kind, void *context)
{
    Reading *reading = context;
    g_autoptr(GBytes) file = NULL;
    if (read_file_at(AT_FDCWD, path, IMAGE_SIZE_MAX, &file) == 0)
        offer_notes(reading, file, path, kind == PLACE_GUESSED ? FIT_EXACT : FIT_DAMAGED);
    return reading->fit == FIT_EXACT;
}

static bool has_counts_for_pgo(const Reading *reading)
{
    return reading->has_layout && layout_is_for_pgo(&reading->counts.layout);
}

// A compiler cache, or a relative -fprofile-dir, can leave the notes anywhere in the tree.
static bool search_profile(Reading *reading)
{
    const Profile *profile = reading->profile;
    if (!profile->real_directory || has_counts_for_pgo(reading))
        return false;
    g_autofree char *origin = name_origin(reading->entry->path);
    const GPtrArray *entries = profile_entries_with_notes_file(profile, last_component(origin));
    for (guint i = 0; entries && i < entries->len; i++) {
        const ProfileEntry *entry = entries->pdata[i];
        g_autofree char *name = name_of_notes(entry->path);
        g_autofree char *path = g_build_filename(profile->real_directory, name, NULL);
        if (try_place(path, PLACE_GUESSED, reading))
            return true;
    }
    return false;
}

// The store keeps the notes of a build even when the file beside it has been rewritten.
static void offer_stored_notes(Reading *reading)
{
    const ProfileSource *source = &reading->profile->source;
    const Choice choice = profile_choose(reading->profile, reading->entry);
    g_autoptr(GBytes) file = NULL;
    if (choice.notes && source->read_notes(source->state, &choice.notes->file, &file) == 0)
        offer_notes(reading, file, NULL, FIT_EXACT);
}

void reading_take_notes(Reading *reading, GBytes *file)
{
    if (file)
        offer_notes(reading, file, NULL, FIT_DAMAGED);
    reading->own_fit = reading->fit;
}

const Notes *reading_find_notes(Reading *reading, const NotesIndex *index)
{
    reading->index = index;
    g_autoptr(GBytes) own = NULL;
    if (reading->entry->has_notes)
        profile_read_notes(reading->profile, reading->entry, &own);
    reading_take_notes(reading, own);
    if (reading->fit != FIT_EXACT && reading->entry->object && reading->entry->has_notes_file)
        offer_stored_notes(reading);
    if (reading->fit == FIT_EXACT || !name_has_notes(reading->entry->path))
        return reading_notes(reading);

    g_autofree char *name = name_of_notes(reading->entry->path);
    const PlaceClues clues = {.name = name,
                              .top = reading->profile->real_directory,
                              .quick = !reading->is_thorough || has_counts_for_pgo(reading)};
    if (!places_each(&clues, try_place, reading) && !search_profile(reading) && index)
        search_index(reading, index);
    return reading_notes(reading);
}

char *reading_notes_on_disk(const Reading *reading)
{
    if (reading->fit != FIT_EXACT || reading->notes_path)
        return reading->fit == FIT_EXACT ? g_strdup(reading->notes_path) : NULL;
    return profile_notes_on_disk(reading->profile, reading->entry);
}

static int probe_file(const char *path, const void *context)
{
    (void)context;
    return access(path, R_OK) < 0 ? -errno : 0;
}

char *sources_directory_on_disk(const Notes *notes, const char *object)
{
    return sources_directory(notes, object, probe_file, NULL);
}

static char *watched_notes(const Reading *reading)
{
    const StoredProfile *stored = profile_stored(reading->profile);
    g_autofree char *name = stored ? g_strconcat(stored->prefix, reading->entry->path, NULL) : NULL;
    const Node *node = name ? tree_find(stored->view->tree, name) : NULL;
    return node ? g_strdup(node->notes.path) : NULL;
}

char *reading_sources_directory(const Reading *reading)
{
    const char *path = reading->entry->path;
    const char *top = reading->profile->real_directory;
    g_autofree char *on_disk = reading_notes_on_disk(reading);
    g_autofree char *watched = watched_notes(reading);
    g_autofree char *named = place_named(path);
    g_autofree char *here = g_canonicalize_filename(path, top);
    const char *const objects[] = {on_disk, watched, named, here};
    for (size_t i = 0; i < G_N_ELEMENTS(objects); i++) {
        char *found = objects[i] && *objects[i] == '/'
                          ? sources_directory_on_disk(&reading->notes, objects[i])
                          : NULL;
        if (found)
            return found;
    }
    if (reading->notes.compile_directory)
        return g_strdup(reading->notes.compile_directory);
    return g_path_get_dirname(on_disk ? on_disk : watched ? watched : top ? here : named);
}

const NotesFunction *reading_solve(Reading *reading, const Function *function)
{
    const Notes *notes = reading_notes(reading);
    const NotesFunction *named = notes ? notes_find(notes, function) : NULL;
    const bool solved = named && flow_build(&reading->flow, notes, named) &&
                        flow_solve(&reading->flow, counts_arcs(&reading->counts, function));
    return solved ? named : NULL;
}

const FunctionNames *reading_names(Reading *reading)
{
    FunctionNames *names = &reading->function_names;
    if (names->symbols)
        return names;
    const Layout *layout = &reading->counts.layout;
    *names = function_names_new(layout);
    if (reading_notes(reading))
        function_names_take_notes(names, &reading->notes);
    if (reading->entry && reading->entry->object)
        FOR_EACH (const Build, build, reading->entry->object->builds)
            if (names->missing && build->symbols && layout_matches(build->layout, layout))
                function_names_decode(names, span_of_bytes(build->symbols));
    if (reading->index)
        FOR_EACH (const ProgramNames, program, reading->index->programs)
            function_names_take(names, program);
    return names;
}

const char *reading_module_symbol(Reading *reading, uint32_t function)
{
    if (!reading->names)
        reading->names = module_function_names(&reading->counts.layout);
    return reading->names ? module_function_symbol(reading->names[function]) : "?";
}

static json_t *module_function_json(Reading *reading, const Function *function)
{
    const Layout *layout = &reading->counts.layout;
    g_autofree char *name = symbol_demangle(
        reading_module_symbol(reading, (uint32_t)(function - layout->functions)), "");
    const uint64_t first = payload_counter(counts_arcs(&reading->counts, function).counters, 0);
    return json_pack("{so sn sn so sn so}", "function", json_text(name), "source", "line", "calls",
                     module_counts_calls(layout) ? json_count(first) : json_null(), "ident",
                     "object", json_text(reading->entry->path));
}

json_t *reading_function_json(Reading *reading, const Function *function)
{
    if (layout_is_module(&reading->counts.layout))
        return module_function_json(reading, function);
    const NotesFunction *named = reading_solve(reading, function);
    const FunctionNames *names = reading_names(reading);
    const char *symbol = names->symbols[function - reading->counts.layout.functions];
    const char *path = reading->entry->path;
    const char *unit = names->file ? names->file : "";
    g_autofree char *name = symbol ? symbol_demangle(symbol, named ? named->source : unit)
                                   : g_strdup_printf(NAMELESS "%" PRIu64, function->key);
    g_autofree char *origin = name_unmangled_path(path);
    g_autofree char *file =
        g_strdup_printf("%.*s%s", (int)(last_component(origin) - origin), origin, unit);
    return json_pack("{so so so so sI so so*}", "function", json_text(name), "source",
                     json_text(named ? named->source : NULL), "line",
                     named ? json_count(named->line) : json_null(), "calls",
                     named ? json_count(flow_calls(&reading->flow)) : json_null(), "ident",
                     (json_int_t)function->key, "object", json_text(path), "file",
                     !named && *unit ? json_text(file) : NULL);
}

bool function_json_has_name(const json_t *function)
{
    const char *name = json_text_at(function, "function");
    return name && !g_str_has_prefix(name, NAMELESS);
}

void reading_clear(Reading *reading)
{
    start(reading, NULL, NULL);
    counts_clear(&reading->counts);
    flow_clear(&reading->flow);
}

void readings_clear(Readings *readings)
{
    for (size_t i = 0; i < G_N_ELEMENTS(readings->of); i++)
        reading_clear(&readings->of[i]);
}
