#include "tools/report/gathering.h"

#include "fs/base/system.h"
#include "merge/base/names.h"
#include "merge/coverage/object_points.h"
#include "merge/coverage/sources.h"
#include "tools/inspect/label_tallies.h"
#include "tools/inspect/mapped_sources.h"
#include "tools/inspect/stale_labels.h"
#include "tools/profile/by_products.h"
#include "tools/profile/symbols.h"
#include "tools/report/root.h"
#include "tools/samples/timed_sources.h"

#include <fnmatch.h>
#include <pthread.h>

typedef struct {
    const Profile *profile;
    const CoverageOptions *options;
    const char *root;
    // For each LabelId: whether it is chosen, and if so its place in Coverage.labels.
    bool *chosen;
    uint32_t *label_numbers;
    Readings readings;
    _Atomic bool failed;

    pthread_mutex_t lock; // It guards the rest.
    Coverage *coverage;
    GPtrArray *sources;
    GHashTable *by_path;          // any spelling -> GatheredSource, or NULL if it is not wanted
    GHashTable *real_directories; // a spelling -> the path without symlinks
} Gathering;

static void gathering_clear(Gathering *gathering)
{
    readings_clear(&gathering->readings);
    g_hash_table_unref(gathering->real_directories);
    g_hash_table_unref(gathering->by_path);
    g_clear_pointer(&gathering->sources, g_ptr_array_unref);
    g_free(gathering->label_numbers);
    g_free(gathering->chosen);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Gathering, gathering_clear)

static void source_free(void *data)
{
    GatheredSource *source = data;
    for (guint i = 0; i < source->pieces->len; i++)
        covered_file_clear(&g_array_index(source->pieces, CoveredFile, i));
    g_array_unref(source->pieces);
    g_free(source->path);
    g_free(source);
}

static char *resolve(const char *path)
{
    char *real = realpath(path, NULL);
    return real ? real : g_canonicalize_filename(path, "/");
}

// As resolve, but it looks at each directory only once.
static char *resolve_source(Gathering *gathering, const char *path)
{
    g_autofree char *directory = g_path_get_dirname(path);
    char *real = g_hash_table_lookup(gathering->real_directories, directory);
    if (!real) {
        real = resolve(directory);
        g_hash_table_insert(gathering->real_directories, g_steal_pointer(&directory), real);
    }
    g_autofree char *file = g_build_filename(real, last_component(path), NULL);
    return g_file_test(file, G_FILE_TEST_IS_SYMLINK) ? resolve(file) : g_steal_pointer(&file);
}

static bool is_wanted(const Gathering *gathering, const char *path)
{
    if (gathering->options->unfiltered || (gathering->root && path_below(path, gathering->root)))
        return true;
    // Those outside the root are kept for now, so that the report can say that there are some.
    return !path_is_the_systems(path) && *last_component(path) != '<';
}

// Takes `spelled`.
static GatheredSource *find_source(Gathering *gathering, char *spelled)
{
    void *found = NULL;
    if (g_hash_table_lookup_extended(gathering->by_path, spelled, NULL, &found)) {
        g_free(spelled);
        return found;
    }
    const PathMap *map = gathering->options->map;
    g_autofree char *tidy = g_canonicalize_filename(spelled, "/");
    g_autofree char *mapped = map ? path_map_apply_to_source(map, tidy) : NULL;
    g_autofree char *path = resolve_source(gathering, mapped ? mapped : spelled);
    GatheredSource *source = g_hash_table_lookup(gathering->by_path, path);
    if (!source && is_wanted(gathering, path)) {
        source = g_new(GatheredSource, 1);
        *source = (GatheredSource){g_strdup(path), g_array_new(FALSE, FALSE, sizeof(CoveredFile))};
        g_ptr_array_add(gathering->sources, source);
        g_hash_table_insert(gathering->by_path, g_steal_pointer(&path), source);
    }
    g_hash_table_insert(gathering->by_path, spelled, source);
    return source;
}

static int64_t time_compiled(const Reading *reading, const Choice *choice)
{
    g_autofree char *path = choice->notes ? NULL : reading_notes_on_disk(reading);
    struct stat status;
    return choice->notes                      ? choice->notes->compiled
           : path && stat(path, &status) == 0 ? time_of(status.st_mtim)
                                              : 0;
}

static void note_text(GatheredSource *source, uint64_t hash, int64_t compiled)
{
    source->hashes_differ |= hash && source->hash && hash != source->hash;
    source->hash = hash ? hash : source->hash;
    if (compiled && (!source->compiled || compiled < source->compiled))
        source->compiled = compiled;
}

// Fills `files` as PointChoice wants it, and returns the GatheredSource of each number.
static GPtrArray *number_files(Gathering *gathering, const Reading *reading, const Choice *choice,
                               uint32_t *files)
{
    const GPtrArray *named = reading->notes.sources;
    const bool has_hashes = choice->code && choice->code->source_count == named->len;
    const int64_t compiled = time_compiled(reading, choice);
    g_autofree char *directory = reading_sources_directory(reading);
    GPtrArray *sources = g_ptr_array_new();
    pthread_mutex_lock(&gathering->lock);
    for (guint i = 0; i < named->len; i++) {
        GatheredSource *source = find_source(gathering, source_path(directory, named->pdata[i]));
        files[i] = source ? sources->len : NO_FILE;
        if (source && !g_ptr_array_find(sources, source, &files[i]))
            g_ptr_array_add(sources, source);
        if (source)
            note_text(source, has_hashes ? choice->code->sources[i] : 0, compiled);
    }
    pthread_mutex_unlock(&gathering->lock);
    return sources;
}

// Takes `name`.
static void list_name(Gathering *gathering, GPtrArray *list, char *name)
{
    pthread_mutex_lock(&gathering->lock);
    g_ptr_array_add(list, name);
    pthread_mutex_unlock(&gathering->lock);
}

static void refuse(Gathering *gathering, const Reading *reading, const char *problem)
{
    g_autofree char *name = profile_entry_name(reading->profile, reading->entry);
    say("%s: %s", name, problem);
    gathering->failed = true;
}

static void refuse_notes(Gathering *gathering, const Reading *reading, const char *problem)
{
    g_autofree char *counts = profile_entry_name(reading->profile, reading->entry);
    g_autofree char *name =
        reading->notes_path ? g_strdup(reading->notes_path) : name_of_notes(counts);
    say("%s: %s", name, problem);
    gathering->failed = true;
}

static void count_total(Gathering *gathering, const Reading *reading, ObjectPoints *points,
                        const Tally *tally)
{
    g_autoptr(GPtrArray) contradictory = g_ptr_array_new();
    if (!object_points_count(points, tally, contradictory))
        refuse(gathering, reading, "its counters do not fit the flow graphs in its notes");
    FOR_EACH (const NotesFunction, named, contradictory)
        list_name(gathering, gathering->coverage->contradictions,
                  symbol_demangle(named->name, named->source));
}

typedef struct {
    const Gathering *gathering;
    ObjectPoints *points;
    Tally *sum; // of the labels visited, or NULL
} LabelCounting;

static void count_label(LabelId label, const Tally *tally, void *context)
{
    const LabelCounting *counting = context;
    if (counting->gathering->options->by_label)
        object_points_count_label(counting->points, tally,
                                  counting->gathering->label_numbers[label]);
    if (counting->sum)
        tally_add(counting->sum, tally, 1);
}

// The policy and the weights hold only for the total of all labels.
static void count_object(Gathering *gathering, const Reading *reading, ObjectPoints *points,
                         const Choice *choice)
{
    const CoverageOptions *options = gathering->options;
    const bool by_policy = reading->entry->object && !options->labels;
    g_autoptr(Tally) sum = by_policy ? NULL : tally_new(&reading->counts.layout);
    if (sum || options->by_label)
        reading_each_label_of(reading, gathering->chosen, count_label,
                              &(LabelCounting){gathering, points, sum});
    g_auto(Merged) merged =
        by_policy && reading->entry->has_counts ? choice_merge(choice) : (Merged){0};
    if (sum || merged.tally)
        count_total(gathering, reading, points, sum ? sum : merged.tally);
}

// False if there are none to go by. Notes that cannot be read are an error, even if the code never
// ran, since they hold lines that the total would lack.
static bool find_notes(Gathering *gathering, Reading *reading)
{
    const ProfileEntry *entry = reading->entry;
    reading->is_thorough = true;
    if (reading_find_notes(reading, gathering->options->notes))
        return true;
    g_autoptr(GBytes) file = NULL;
    const int status =
        reading->fit == FIT_DAMAGED ? 0 : profile_read_notes(reading->profile, entry, &file);
    if (reading->fit == FIT_DAMAGED) {
        g_auto(Notes) notes = {0};
        g_autofree char *problem =
            parse_error_describe(notes_parse(&notes, span_of_bytes(reading->notes_file)));
        refuse_notes(gathering, reading, problem);
    } else if (entry->has_notes && status < 0) {
        refuse_notes(gathering, reading, g_strerror(-status));
    } else if (entry->has_counts && name_has_notes(entry->path)) {
        list_name(gathering, gathering->coverage->objects_without_notes,
                  profile_entry_name(reading->profile, entry));
    }
    return false;
}

static void gather_object(uint32_t index, uint32_t worker, void *context)
{
    Gathering *gathering = context;
    const CoverageOptions *options = gathering->options;
    const ProfileEntry *entry = gathering->profile->entries->pdata[index];
    Reading *reading = &gathering->readings.of[worker];
    if (entry_is_module(entry) ||
        (!options->unfiltered && entry_is_by_product(gathering->profile, entry)))
        return;
    if (!reading_load_layout(reading, gathering->profile, entry)) {
        refuse(gathering, reading, reading->problem);
        return;
    }
    if (!find_notes(gathering, reading))
        return;
    const Choice choice = entry->object ? profile_choose(gathering->profile, entry) : (Choice){0};
    g_autofree uint32_t *files = g_new(uint32_t, reading->notes.sources->len);
    g_autoptr(GPtrArray) sources = number_files(gathering, reading, &choice, files);
    const NotesFunction *damaged = NULL;
    g_autoptr(ObjectPoints) points = object_points_new(
        &reading->notes,
        (PointChoice){files, sources->len, options->with_exceptions || options->unfiltered,
                      options->unfiltered},
        &damaged);
    if (!points) {
        g_autofree char *problem =
            g_strdup_printf("the flow graph of %s is damaged", damaged->name);
        refuse_notes(gathering, reading, problem);
        return;
    }
    if (reading->fit != FIT_EXACT)
        list_name(gathering, gathering->coverage->outdated_objects,
                  profile_entry_name(gathering->profile, entry));
    else if (reading->has_layout)
        count_object(gathering, reading, points, &choice);
    pthread_mutex_lock(&gathering->lock);
    for (guint file = 0; file < sources->len; file++) {
        CoveredFile piece = object_points_take(points, file);
        if (piece.first[POINT_KINDS])
            g_array_append_val(((GatheredSource *)sources->pdata[file])->pieces, piece);
        else
            covered_file_clear(&piece);
    }
    pthread_mutex_unlock(&gathering->lock);
}

static int gather_modules(Gathering *gathering)
{
    const CoverageOptions *options = gathering->options;
    g_auto(MappedSources) mapped = {0};
    TRY(mapped_sources_load(&mapped, gathering->profile,
                            (MappedChoice){options->binaries, gathering->chosen, !options->labels,
                                           options->by_label, gathering->label_numbers}));
    gathering->coverage->unmapped_programs = g_steal_pointer(&mapped.unmapped);
    for (guint i = 0; i < mapped.sources->len; i++) {
        MappedSource *piece = &g_array_index(mapped.sources, MappedSource, i);
        GatheredSource *source = find_source(gathering, g_strdup(piece->path));
        if (!source)
            continue;
        note_text(source, mapped.texts[i].hash, mapped.texts[i].compiled);
        source->hashes_differ |= mapped.texts[i].hashes_differ;
        gathering->coverage->has_mappings = true;
        g_array_append_val(source->pieces, piece->covered);
        piece->covered = (CoveredFile){0};
    }
    return 0;
}

typedef struct {
    Gathering *gathering;
    int64_t first_run; // It was compiled before that.
} TimedGathering;

static void take_timed_piece(const char *path, CoveredFile piece, void *context)
{
    const TimedGathering *timed = context;
    GatheredSource *source = find_source(timed->gathering, g_canonicalize_filename(path, NULL));
    if (!source) {
        covered_file_clear(&piece);
        return;
    }
    note_text(source, 0, timed->first_run);
    g_array_append_val(source->pieces, piece);
}

static int gather_samples(Gathering *gathering)
{
    const Profile *profile = gathering->profile;
    const CoverageOptions *options = gathering->options;
    if (!options->takes_samples)
        return fail(EINVAL,
                    "%s has samples of time, which tell no coverage; use 'gcdafs show', or "
                    "--html without other kinds of report, a patch, a baseline or a gate",
                    profile->name);
    g_auto(SampledProfile) sampled = {0};
    TRY(sampled_profile_load_all(&sampled, profile, options->binaries));
    sampled_profile_tell(&sampled);
    gathering->coverage->is_sampled = true;
    gathering->coverage->unmapped_programs = g_ptr_array_new();
    const TimedChoice choice = {gathering->chosen, !options->labels, gathering->label_numbers};
    FOR_EACH (const SampledProgram, program, sampled.programs) {
        const ProfileEntry *entry = program->reading.entry;
        TimedGathering timed = {gathering, entry->object
                                               ? profile_choose(profile, entry).build->first_dump
                                               : program->reading.time};
        gathering->coverage->seconds +=
            timed_sources_each(program, choice, take_timed_piece, &timed);
    }
    return gathering->sources->len
               ? 0
               : fail(ENOENT, "%s has no samples or calls in any source; compile with -g",
                      profile->name);
}

// Those that have counts.
static GPtrArray *list_labels(const Profile *profile)
{
    g_autofree bool *present = g_new0(bool, profile_label_count(profile));
    FOR_EACH (const ProfileEntry, entry, profile->entries)
        profile_mark_labels(profile, entry, present);
    GPtrArray *names = g_ptr_array_new();
    for (LabelId label = 0; label < profile_label_count(profile); label++)
        if (present[label])
            g_ptr_array_add(names, (char *)profile_label_name(profile, label));
    g_ptr_array_sort(names, by_text);
    return names;
}

static bool matches_label(const char *glob, const char *label)
{
    return g_str_equal(glob, label) || fnmatch(glob, label, 0) == 0;
}

static bool is_chosen(const GPtrArray *globs, const char *label)
{
    if (!globs)
        return true;
    FOR_EACH (const char, glob, globs)
        if (matches_label(glob, label))
            return true;
    return false;
}

static bool matches_any(const char *glob, const GPtrArray *labels)
{
    FOR_EACH (const char, label, labels)
        if (matches_label(glob, label))
            return true;
    return false;
}

static int choose_labels(Gathering *gathering)
{
    const Profile *profile = gathering->profile;
    const GPtrArray *globs = gathering->options->labels;
    const Labels *labels = profile->viewpoint.labels;
    g_autoptr(GPtrArray) stale = stale_labels(profile);
    FOR_EACH (const char, label, stale)
        if (is_chosen(globs, label))
            g_ptr_array_add(gathering->coverage->stale_labels, g_strdup(label));
    if (!globs && !gathering->options->by_label)
        return 0;

    g_autoptr(GPtrArray) names = list_labels(profile);
    for (guint i = 0; globs && i < globs->len; i++)
        if (!matches_any(globs->pdata[i], names) && !matches_any(globs->pdata[i], stale))
            return fail(ENOENT, "%s has no label that matches '%s'", profile->name,
                        (const char *)globs->pdata[i]);
    gathering->chosen = g_new0(bool, profile_label_count(profile));
    gathering->label_numbers = g_new0(uint32_t, profile_label_count(profile));
    uint32_t number = 0;
    FOR_EACH (const char, name, names) {
        if (!is_chosen(globs, name))
            continue;
        const LabelId label = labels ? labels_find(labels, name) : DEFAULT_LABEL;
        gathering->chosen[label] = true;
        gathering->label_numbers[label] = number++;
        if (gathering->options->by_label)
            g_ptr_array_add(gathering->coverage->labels, g_strdup(name));
    }
    return 0;
}

int gather_sources(const Profile *profile, const CoverageOptions *options, const char *root,
                   Coverage *coverage, GPtrArray **sources)
{
    g_auto(Gathering) gathering = {
        profile,
        options,
        root,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .coverage = coverage,
        .sources = g_ptr_array_new_with_free_func(source_free),
        .by_path = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .real_directories = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    TRY(choose_labels(&gathering));
    if (profile_is_sampled(profile)) {
        TRY(gather_samples(&gathering));
    } else {
        parallel_each("counting objects", profile->entries->len, gather_object, &gathering);
        TRY(gather_modules(&gathering));
    }
    *sources = g_steal_pointer(&gathering.sources);
    return gathering.failed ? -EINVAL : 0;
}
