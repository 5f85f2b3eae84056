#include "tools/affected/affected_labels.h"

#include "fs/base/system.h"
#include "merge/base/names.h"
#include "merge/model/staleness.h"
#include "tools/affected/mapped_code.h"
#include "tools/affected/watched_code.h"
#include "tools/inspect/label_tallies.h"
#include "tools/inspect/lost_labels.h"
#include "tools/report/root.h"

#include <pthread.h>

// What is known of a label. These are bits.
typedef enum {
    HAS_COUNTS = 1,
    RAN_CHANGE = 2,
    IS_STALE = 4,
    IS_HIDDEN = 8,
    LACKS_NOTES = 16,
    LOST_COUNTS = 32,
} Finding;

static const struct {
    Finding finding;
    const char *cause;
} doubts[] = {
    {LOST_COUNTS, "processes that left no exact counts"},
    {IS_STALE, "being stale ('gcdafs stale')"},
    {IS_HIDDEN, "counts from another build of a patched file"},
    {LACKS_NOTES, "objects without their .gcno files (-ftest-coverage, --notes) or programs"},
};

// A patched source of one object.
typedef struct {
    PatchedFile *patched;
    Revision *revision;
    const CompiledSource *source;
} Holding;

typedef struct {
    const Profile *profile;
    const NotesIndex *notes;
    CompiledSources sources;
    GPtrArray *files;       // of PatchedFile
    GHashTable *trees;      // a directory -> SourceTree
    GHashTable *patched;    // CompiledSource -> Revision
    GArray **holdings;      // for each entry and then for the mappings, or NULL
    _Atomic uint8_t *found; // for each label, its findings
    pthread_mutex_t lock;   // It guards the files.
    AffectedLabels *answer;
} Selection;

static void selection_clear(Selection *selection)
{
    for (guint i = 0; i <= selection->profile->entries->len; i++)
        g_clear_pointer(&selection->holdings[i], g_array_unref);
    g_free(selection->holdings);
    g_free((void *)selection->found);
    g_hash_table_unref(selection->patched);
    g_hash_table_unref(selection->trees);
    g_ptr_array_unref(selection->files);
    compiled_sources_clear(&selection->sources);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Selection, selection_clear)

static void add_reason(const Selection *selection, const char *file, uint32_t line,
                       const char *reach, const char *reason)
{
    selection->answer->all |= g_str_equal(reach, "all");
    json_array_append_new(selection->answer->reasons,
                          json_pack("{so so ss so}", "file", json_text(file), "line",
                                    line ? json_count(line) : json_null(), "reach", reach, "reason",
                                    json_text(reason)));
}

// Outside git, a patch may have been made in any directory of its project.
static char *project_around(const char *directory)
{
    static const char *const marks[] = {"CMakeLists.txt", "meson.build", "Makefile", "Makefile.am"};
    char *top = git_top_level(directory);
    if (top)
        return top;
    top = g_strdup(directory);
    for (size_t i = 0; i < G_N_ELEMENTS(marks) && strrchr(top, '/') != top;) {
        g_autofree char *parent = g_path_get_dirname(top);
        g_autofree char *mark = g_build_filename(parent, marks[i++], NULL);
        if (g_file_test(mark, G_FILE_TEST_EXISTS)) {
            top[strlen(parent)] = '\0';
            i = 0;
        }
    }
    return top;
}

static SourceTree *tree_of(const Selection *selection, const Revision *revision)
{
    g_autofree char *top = project_around(revision->directory);
    SourceTree *tree = g_hash_table_lookup(selection->trees, top);
    if (!tree) {
        tree = source_tree_scan(top);
        g_hash_table_insert(selection->trees, g_steal_pointer(&top), tree);
    }
    return tree;
}

static void add_holdings(const Selection *selection, PatchedFile *patched, Revision *revision)
{
    FOR_EACH (CompiledSource, source, revision->sources) {
        GArray **holdings =
            &selection->holdings[MIN(source->entry, selection->profile->entries->len)];
        if (!*holdings)
            *holdings = g_array_new(FALSE, FALSE, sizeof(Holding));
        g_array_append_val(*holdings, ((Holding){patched, revision, source}));
        g_hash_table_insert(selection->patched, source, revision);
    }
}

static bool is_counted_as_written(const Selection *selection, const char *path)
{
    const uint64_t hash = hash_of_source(path);
    bool counted = false;
    FOR_EACH (const CompiledSource, source, compiled_sources_named(&selection->sources, path)) {
        const Revision *revision = g_hash_table_lookup(selection->patched, source);
        if (!hash || (source->hash != hash && (!revision || revision->other_hash != hash)))
            continue;
        if (source->optimised)
            return false;
        counted = true;
    }
    return counted;
}

// Such a file has its own copy of the changed code, which the linker may even prefer.
static void check_includers(const Selection *selection, PatchedFile *patched,
                            const Revision *revision)
{
    const CompiledSource *source = revision->sources->pdata[0];
    g_autoptr(GPtrArray) includers =
        source_tree_includers(tree_of(selection, revision), source->path);
    FOR_EACH (const char, path, includers) {
        const SourceKind kind = source_kind(path);
        if ((kind == C_SOURCE || kind == CXX_SOURCE) && patched->reach.kind < REACH_ALL &&
            !is_counted_as_written(selection, path)) {
            reach_widen(&patched->reach, REACH_ALL, 0,
                        "it is included by a source that is not counted at -O0");
            patched->witness = g_strdup(path);
        }
    }
}

// An edit that is not in the patch may lead any test to the code that is.
static void check_other_sources(const Selection *selection, const Revision *revision,
                                GHashTable *done)
{
    g_autofree char *top = project_around(revision->directory);
    const char *elsewhere = revision->compiled_in;
    if (!g_hash_table_add(done, g_strdup(elsewhere ? elsewhere : top)))
        return;
    g_autofree char *edited =
        compiled_sources_find_edited(&selection->sources, elsewhere ? elsewhere : top,
                                     elsewhere ? revision->directory : top, selection->patched);
    if (edited)
        add_reason(selection, edited, 0, "all",
                   "it has changed since it was compiled, and not by this patch");
}

static bool reaches_all(const Selection *selection)
{
    FOR_EACH (const PatchedFile, patched, selection->files)
        if (patched->reach.kind == REACH_ALL)
            return true;
    return selection->answer->all;
}

static void compare_files(const Selection *selection, const Patch *patch)
{
    FOR_EACH (const PatchFile, file, patch->files) {
        PatchedFile *patched = patched_file_new(file, &selection->sources);
        g_ptr_array_add(selection->files, patched);
        FOR_EACH (Revision, revision, patched->revisions) {
            patched_file_compare(patched, revision, tree_of(selection, revision));
            add_holdings(selection, patched, revision);
        }
    }
    g_autoptr(GHashTable) done = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FOR_EACH (PatchedFile, patched, selection->files) {
        FOR_EACH (const Revision, revision, patched->revisions) {
            if (revision->changed->len)
                check_includers(selection, patched, revision);
            if (!reaches_all(selection))
                check_other_sources(selection, revision, done);
        }
    }
}

// Marks the labels with counts in an entry, shown or not. `excepted` has a flag for each label, or
// is NULL.
static void mark_labels(const Selection *selection, const ProfileEntry *entry, Finding finding,
                        const bool *excepted)
{
    if (!entry->object) {
        selection->found[DEFAULT_LABEL] |= entry->has_counts && !excepted ? finding : 0;
        return;
    }
    FOR_EACH (const Build, build, entry->object->builds)
        FOR_EACH (const StoredTally, stored, build->tallies)
            if (!excepted || !excepted[stored->key.label])
                selection->found[stored->key.label] |= (uint8_t)finding;
}

typedef struct {
    const Selection *selection;
    WatchedCode *code;
    bool *shown; // for each label
} Examination;

static void examine_label(LabelId label, const Tally *tally, void *context)
{
    const Examination *examination = context;
    _Atomic uint8_t *found = &examination->selection->found[label];
    examination->shown[label] = true;
    if (!(*found & RAN_CHANGE) && watched_code_may_have_run(examination->code, tally))
        *found |= RAN_CHANGE;
}

static void examine_object(uint32_t index, uint32_t worker, void *context)
{
    (void)worker;
    Selection *selection = context;
    const GArray *holdings = selection->holdings[index];
    const ProfileEntry *entry = selection->profile->entries->pdata[index];
    if (!holdings)
        return;
    g_auto(Reading) reading = {0};
    if (!reading_load_layout(&reading, selection->profile, entry) ||
        !reading_find_notes(&reading, selection->notes) || reading.fit < FIT_EXACT) {
        mark_labels(selection, entry, LACKS_NOTES, NULL); // It is being rebuilt right now.
        return;
    }
    g_autoptr(WatchedCode) code = watched_code_new(&reading);
    pthread_mutex_lock(&selection->lock);
    for (guint i = 0; i < holdings->len; i++) {
        const Holding *holding = &g_array_index(holdings, Holding, i);
        if (holding->source->source < reading.notes.sources->len)
            watched_code_add(code, holding->patched, holding->revision, holding->source);
    }
    pthread_mutex_unlock(&selection->lock);
    if (watched_code_is_empty(code))
        return;
    g_autofree bool *shown = g_new0(bool, profile_label_count(selection->profile));
    reading_each_label(&reading, examine_label, &(Examination){selection, code, shown});
    mark_labels(selection, entry, IS_HIDDEN, shown);
}

// A mapping does not tell what was compiled together, so a change to a file is one to all modules.
static void examine_mappings(const Selection *selection)
{
    const Profile *profile = selection->profile;
    const GArray *holdings = selection->holdings[profile->entries->len];
    g_autofree bool *ran = g_new0(bool, profile_label_count(profile));
    for (guint i = 0; holdings && i < holdings->len; i++) {
        const Holding *holding = &g_array_index(holdings, Holding, i);
        const MappedSource *source = &g_array_index(selection->sources.mapped.sources, MappedSource,
                                                    holding->source->source);
        mapped_code_find_labels(&source->covered, holding->patched, holding->revision, ran);
        FOR_EACH (const ProfileEntry, entry, profile->entries)
            if (holding->revision->reaches_objects && entry_is_module(entry))
                mark_labels(selection, entry, RAN_CHANGE, NULL);
    }
    for (LabelId label = 0; label < profile_label_count(profile); label++)
        selection->found[label] |= ran[label] ? RAN_CHANGE : 0;
}

static void require_confirmation(PatchedFile *patched, const Revision *revision)
{
    for (guint i = 0; i < revision->changed->len; i++) {
        if (revision->confirmed[i])
            continue;
        if (revision->kind == NOT_C)
            reach_widen(&patched->reach, REACH_ALL,
                        g_array_index(revision->changed, PatchLines, i).first,
                        "something changes outside the statements of a function");
        else
            reach_widen(
                &patched->reach, REACH_ALL,
                g_array_index(revision->changed, ChangedDefinition, i).compiled.parameters->line,
                "the profile has no such function");
    }
}

static void explain_file(const Selection *selection, const PatchedFile *patched)
{
    static const char *const names[] = {[REACH_NONE] = "none",
                                        [REACH_LINE] = "line",
                                        [REACH_FUNCTION] = "function",
                                        [REACH_FILE] = "file",
                                        [REACH_ALL] = "all"};
    const Reach reach = patched->reach;
    g_autofree char *reason =
        g_strjoin(", ", reach.kind ? reach.reason : "no code changes", patched->witness, NULL);
    add_reason(selection, patch_file_name(patched->file), reach.line, names[reach.kind], reason);
}

static void find_doubts(const Selection *selection)
{
    const Profile *profile = selection->profile;
    FOR_EACH (const ProfileEntry, entry, profile->entries)
        mark_labels(selection, entry, HAS_COUNTS, NULL);
    if (!selection->files->len)
        return;
    for (guint i = 0; i < selection->sources.without_notes->len; i++)
        mark_labels(
            selection,
            profile->entries->pdata[g_array_index(selection->sources.without_notes, uint32_t, i)],
            LACKS_NOTES, NULL);
    for (LabelId label = 0; label < profile_label_count(profile); label++)
        selection->found[label] |=
            label_is_stale(profile->viewpoint.staleness, label) ? IS_STALE : 0;
}

static void explain_labels(const Selection *selection, const uint32_t *counts)
{
    for (size_t i = 0; i < G_N_ELEMENTS(doubts) && !selection->answer->all; i++) {
        g_autofree char *reason =
            g_strdup_printf("%u label%s named for %s", counts[i], counts[i] == 1 ? " is" : "s are",
                            doubts[i].cause);
        if (counts[i])
            add_reason(selection, NULL, 0, "labels", reason);
    }
}

// `lost` are names. Those that it does not take out of the set have no counts at all.
static void sort_out_labels(const Selection *selection, GHashTable *lost)
{
    const Profile *profile = selection->profile;
    const LabelId only = profile->viewpoint.labels ? profile->viewpoint.only_label : NO_LABEL;
    AffectedLabels *answer = selection->answer;
    uint32_t counts[G_N_ELEMENTS(doubts)] = {0};
    for (LabelId label = 0; label < profile_label_count(profile); label++) {
        const char *name = profile_label_name(profile, label);
        const unsigned found =
            selection->found[label] | (g_hash_table_contains(lost, name) ? LOST_COUNTS : 0);
        if (!(found & HAS_COUNTS) || (only != NO_LABEL && label != only))
            continue;
        g_hash_table_remove(lost, name);
        g_ptr_array_add(answer->all || found != HAS_COUNTS ? answer->affected : answer->unaffected,
                        g_strdup(name));
        for (size_t i = 0; i < G_N_ELEMENTS(doubts) && !(found & RAN_CHANGE); i++) {
            counts[i] += (found & doubts[i].finding) != 0;
            if (found & doubts[i].finding)
                break;
        }
    }
    FOR_EACH_VALUE (const char, name, lost) {
        if (only == NO_LABEL) {
            g_ptr_array_add(answer->affected, g_strdup(name));
            counts[0]++;
        }
    }
    g_ptr_array_sort(answer->affected, by_text);
    g_ptr_array_sort(answer->unaffected, by_text);
    explain_labels(selection, counts);
}

int affected_labels_find(AffectedLabels *labels, const Profile *profile, const NotesIndex *notes,
                         const Patch *patch)
{
    *labels = (AffectedLabels){g_ptr_array_new_with_free_func(g_free),
                               g_ptr_array_new_with_free_func(g_free), .reasons = json_array()};
    g_auto(Selection) selection = {profile,
                                   notes,
                                   .files = g_ptr_array_new_with_free_func(patched_file_free),
                                   .trees = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                                  (GDestroyNotify)source_tree_free),
                                   .patched = g_hash_table_new(NULL, NULL),
                                   .holdings = g_new0(GArray *, profile->entries->len + 1),
                                   .found = g_new0(_Atomic uint8_t, profile_label_count(profile)),
                                   .lock = PTHREAD_MUTEX_INITIALIZER,
                                   .answer = labels};
    g_autoptr(GHashTable) lost = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    TRY(compiled_sources_load(&selection.sources, profile, notes));
    if (patch->files->len)
        TRY(lost_labels_find(profile, lost));
    compare_files(&selection, patch);
    const bool examined = !reaches_all(&selection);
    if (examined) {
        parallel_each("reading labels", profile->entries->len, examine_object, &selection);
        examine_mappings(&selection);
    }
    FOR_EACH (PatchedFile, patched, selection.files) {
        for (guint i = 0; examined && i < patched->revisions->len; i++)
            require_confirmation(patched, patched->revisions->pdata[i]);
        if (examined || patched->reach.kind == REACH_ALL)
            explain_file(&selection, patched);
    }
    if (selection.found[DEFAULT_LABEL] & RAN_CHANGE && !labels->all)
        add_reason(&selection, NULL, 0, "all",
                   "the changed code ran under the label 'default', so perhaps in the build or for "
                   "any test");
    find_doubts(&selection);
    sort_out_labels(&selection, lost);
    return 0;
}

void affected_labels_clear(AffectedLabels *labels)
{
    g_clear_pointer(&labels->affected, g_ptr_array_unref);
    g_clear_pointer(&labels->unaffected, g_ptr_array_unref);
    json_decref(labels->reasons);
}
