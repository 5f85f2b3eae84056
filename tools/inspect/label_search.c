#include "tools/inspect/label_search.h"

#include "fs/base/system.h"
#include "merge/base/names.h"
#include "merge/base/places.h"
#include "merge/coverage/lines.h"
#include "merge/coverage/sources.h"
#include "tools/inspect/edited_sources.h"
#include "tools/profile/symbols.h"

// Notes say where the code is. Only the objects that have some are then read label by label.
typedef struct {
    const NotesFunction *named;
    uint32_t function; // its index in the layout, or NOT_DUMPED
    char *file;        // for a query by file: as exactly as the notes tell
    LineBlocks *blocks;
    bool apart;
} CodeMatch;

#define NOT_DUMPED UINT32_MAX

typedef struct {
    Reading reading;
    GPtrArray *matches;
} Candidate;

typedef struct {
    const char *name;
    uint64_t count, functions;
} Hit;

typedef struct {
    const Profile *profile;
    const NotesIndex *notes;
    CodeQuery query;
    SymbolPattern pattern;
    char *file, *absolute_file; // the query's, without "." and ".."
    Candidate **candidates;     // for each entry, or NULL
    uint32_t label_count;
    Hit *hits[WORKERS_MAX]; // for each label
    _Atomic uint32_t damaged, without_notes;
} LabelSearch;

static void match_free(void *data)
{
    CodeMatch *match = data;
    g_clear_pointer(&match->blocks, line_blocks_free);
    g_free(match->file);
    g_free(match);
}

static void candidate_free(Candidate *candidate)
{
    g_ptr_array_unref(candidate->matches);
    reading_clear(&candidate->reading);
    g_free(candidate);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Candidate, candidate_free)

static void search_clear(LabelSearch *search)
{
    for (guint i = 0; i < search->profile->entries->len; i++)
        g_clear_pointer(&search->candidates[i], candidate_free);
    for (uint32_t worker = 0; worker < WORKERS_MAX; worker++)
        g_free(search->hits[worker]);
    g_free(search->candidates);
    g_free(search->absolute_file);
    g_free(search->file);
    symbol_pattern_clear(&search->pattern);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LabelSearch, search_clear)

// A relative path stays one, less any leading "..".
static char *tidy_path(const char *path)
{
    g_autofree char *absolute = g_canonicalize_filename(path, "/");
    return g_strdup(absolute + (*path != '/'));
}

static int probe_file(const char *path, const void *context)
{
    (void)context;
    return access(path, R_OK) < 0 ? -errno : 0;
}

// As exactly as `directory`, which may be NULL, tells.
static char *locate_source(const char *directory, const char *source)
{
    g_autofree char *path = directory ? source_path(directory, source) : NULL;
    return tidy_path(path ? path : source);
}

static bool is_file_meant(const LabelSearch *search, const char *file)
{
    return path_ends_with(file, search->file) || path_ends_with(search->absolute_file, file);
}

static void add_matches(const LabelSearch *search, Candidate *candidate, const char *source,
                        const char *file)
{
    const Notes *notes = &candidate->reading.notes;
    const CodeQuery query = search->query;
    for (guint i = 0; i < notes->functions->len; i++) {
        const NotesFunction *named = &g_array_index(notes->functions, NotesFunction, i);
        if (query.function ? !symbol_matches(&search->pattern, named->name, named->source)
                           : named->artificial)
            continue;
        CodeMatch match = {named, NOT_DUMPED};
        match.blocks = source ? line_blocks_find(notes, named, source, query.line) : NULL;
        if (source && !match.blocks)
            continue;
        match.file = g_strdup(file);
        match.apart = query.line && line_is_counted_apart(notes, named, match.blocks, query.line);
        g_ptr_array_add(candidate->matches, g_memdup2(&match, sizeof match));
    }
}

// The sources of a tree that has moved answer to their new paths and to their old ones.
static void add_matches_by_file(const LabelSearch *search, Candidate *candidate)
{
    const Reading *reading = &candidate->reading;
    const Notes *notes = &reading->notes;
    g_autofree char *object = place_named(reading->entry->path);
    g_autofree char *found = sources_directory(notes, object, probe_file, NULL);
    FOR_EACH (const char, source, notes->sources) {
        g_autofree char *file = locate_source(found ? found : notes->compile_directory, source);
        if (!is_file_meant(search, file) && found && notes->compile_directory &&
            !g_str_equal(found, notes->compile_directory)) {
            g_free(file);
            file = locate_source(notes->compile_directory, source);
        }
        if (is_file_meant(search, file))
            add_matches(search, candidate, source, file);
    }
}

static void locate_counters(Candidate *candidate)
{
    const Reading *reading = &candidate->reading;
    g_autoptr(GHashTable) indices = g_hash_table_new(NULL, NULL);
    for (uint32_t f = 0; f < reading->counts.layout.function_count; f++)
        g_hash_table_insert(
            indices, (void *)notes_find(&reading->notes, &reading->counts.layout.functions[f]),
            GUINT_TO_POINTER(f + 1));
    FOR_EACH (CodeMatch, match, candidate->matches)
        match->function = GPOINTER_TO_UINT(g_hash_table_lookup(indices, match->named)) - 1;
}

static void find_matches(uint32_t index, uint32_t worker, void *context)
{
    (void)worker;
    LabelSearch *search = context;
    g_autoptr(Candidate) candidate = g_new0(Candidate, 1);
    candidate->matches = g_ptr_array_new_with_free_func(match_free);
    Reading *reading = &candidate->reading;
    if (!reading_load_layout(reading, search->profile, search->profile->entries->pdata[index])) {
        reading_complain(reading);
        search->damaged++;
        return;
    }
    reading_find_notes(reading, search->notes);
    // Lines may move between two compilations without any checksum changing.
    if (reading->fit < (search->query.line ? FIT_EXACT : FIT_OTHER_STAMP)) {
        search->without_notes += reading->has_layout;
        return;
    }
    if (search->file)
        add_matches_by_file(search, candidate);
    else
        add_matches(search, candidate, NULL, NULL);
    if (candidate->matches->len) {
        locate_counters(candidate);
        search->candidates[index] = g_steal_pointer(&candidate);
    }
}

// An ending such as util.c may fit several files. One that is so named from here on is the one.
static int choose_file(const LabelSearch *search)
{
    const char *first = NULL;
    const char *second = NULL;
    bool exact = false;
    for (guint i = 0; i < search->profile->entries->len; i++) {
        for (guint s = 0; search->candidates[i] && s < search->candidates[i]->matches->len; s++) {
            const char *file = ((const CodeMatch *)search->candidates[i]->matches->pdata[s])->file;
            exact |= g_str_equal(file, search->absolute_file);
            first = first ? first : file;
            if (!path_ends_with(first, file) && !path_ends_with(file, first))
                second = file;
        }
    }
    if (second && !exact)
        return fail(EINVAL, "%s could be %s or %s; give more of its path", search->query.file,
                    first, second);
    for (guint i = 0; second && i < search->profile->entries->len; i++) {
        GPtrArray *matches = search->candidates[i] ? search->candidates[i]->matches : NULL;
        for (guint s = matches ? matches->len : 0; s-- > 0;)
            if (!g_str_equal(((const CodeMatch *)matches->pdata[s])->file, search->absolute_file))
                g_ptr_array_remove_index(matches, s);
    }
    return 0;
}

static const Flow *solve_match(Reading *reading, const CodeMatch *match, const Tally *tally)
{
    if (match->function == NOT_DUMPED || !tally_function_arcs(tally, match->function))
        return NULL;
    const uint32_t record = tally->layout->functions[match->function].first_record;
    const bool solved = flow_build(&reading->flow, &reading->notes, match->named) &&
                        flow_solve_tallied(&reading->flow, tally->blocks[record].counters,
                                           tally->layout->records[record].size);
    return solved ? &reading->flow : NULL;
}

static void count_label(const LabelSearch *search, Candidate *candidate, const Tally *tally,
                        Hit *hit)
{
    LineCount line = {0};
    FOR_EACH (const CodeMatch, match, candidate->matches) {
        const Flow *flow = solve_match(&candidate->reading, match, tally);
        if (search->query.line)
            line_count_add(&line, match->blocks, flow, match->apart);
        if (!flow || (match->blocks && !line_blocks_ran(match->blocks, flow)))
            continue;
        hit->functions++;
        if (!search->query.line)
            hit->count = count_add(hit->count, flow_calls(flow));
    }
    hit->count = count_add(hit->count, line_count_total(&line));
}

static void mark_label(const Build *build, const StoredTally *stored, uint64_t weight,
                       void *present)
{
    (void)build, (void)weight;
    ((bool *)present)[stored->key.label] = true;
}

static void count_labels(uint32_t index, uint32_t worker, void *context)
{
    LabelSearch *search = context;
    Candidate *candidate = search->candidates[index];
    if (!candidate || !candidate->reading.has_layout)
        return;
    if (!search->hits[worker])
        search->hits[worker] = g_new0(Hit, search->label_count);
    const ProfileEntry *entry = candidate->reading.entry;
    if (!entry->object) {
        g_autoptr(Tally) tally = tally_new(&candidate->reading.counts.layout);
        tally_add_counts(tally, &candidate->reading.counts);
        count_label(search, candidate, tally, &search->hits[worker][DEFAULT_LABEL]);
        return;
    }
    // As in .labels, each label counts alone, whatever the policy and the weights.
    Choice choice = profile_choose(search->profile, entry);
    choice.rules.policy = POLICY_SUM;
    choice.rules.weighted_sections = 0;
    g_autofree bool *present = g_new0(bool, search->label_count);
    choice_each_tally(&choice, mark_label, present);
    for (LabelId label = 0; label < search->label_count; label++) {
        if (!present[label])
            continue;
        choice.viewpoint.only_label = label;
        g_auto(Merged) merged = choice_merge(&choice);
        count_label(search, candidate, merged.tally, &search->hits[worker][label]);
    }
}

static int largest_first(const void *a, const void *b)
{
    const Hit *x = a;
    const Hit *y = b;
    return x->count != y->count ? COMPARE(y->count, x->count) : strcmp(x->name, y->name);
}

static json_t *hits_json(const LabelSearch *search)
{
    const Labels *labels = search->profile->viewpoint.labels;
    g_autoptr(GArray) hits = g_array_new(FALSE, FALSE, sizeof(Hit));
    for (LabelId label = 0; label < search->label_count; label++) {
        Hit hit = {labels ? labels_name(labels, label) : "default"};
        for (uint32_t worker = 0; worker < WORKERS_MAX; worker++) {
            if (search->hits[worker]) {
                hit.count = count_add(hit.count, search->hits[worker][label].count);
                hit.functions += search->hits[worker][label].functions;
            }
        }
        if (search->query.line ? hit.count : hit.functions)
            g_array_append_val(hits, hit);
    }
    g_array_sort(hits, largest_first);
    json_t *json = json_array();
    for (guint i = 0; i < hits->len; i++) {
        const Hit *hit = &g_array_index(hits, Hit, i);
        json_array_append_new(json, json_pack("{so so so}", "label", json_text(hit->name), "count",
                                              json_count(hit->count), "functions",
                                              json_count(hit->functions)));
    }
    return json;
}

static json_t *names_json(const LabelSearch *search)
{
    json_t *names = json_array();
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < search->profile->entries->len; i++) {
        for (guint s = 0; search->candidates[i] && s < search->candidates[i]->matches->len; s++) {
            const CodeMatch *match = search->candidates[i]->matches->pdata[s];
            char *name = symbol_demangle(match->named->name, match->named->source);
            if (g_hash_table_add(seen, name))
                json_array_append_new(names, json_text(name));
        }
    }
    return names;
}

static json_t *edited_json(const LabelSearch *search)
{
    g_autoptr(GHashTable) edited = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < search->profile->entries->len; i++)
        if (search->candidates[i] && search->candidates[i]->matches->len)
            edited_sources_find(&search->candidates[i]->reading, edited);
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    FOR_EACH_VALUE (char, path, edited)
        g_ptr_array_add(sorted, path);
    g_ptr_array_sort(sorted, by_text);
    json_t *paths = json_array();
    FOR_EACH (const char, path, sorted)
        json_array_append_new(paths, json_text(path));
    return paths;
}

static int refuse(const LabelSearch *search)
{
    const CodeQuery query = search->query;
    const char *name = search->profile->name;
    if (query.line)
        return fail(ENOENT, "%s has no code at %s:%u", name, query.file, query.line);
    if (!query.function)
        return fail(ENOENT, "%s has no code from %s", name, query.file);
    return fail(ENOENT, "%s has no function %s%s%s", name, query.function, query.file ? " in " : "",
                query.file ? query.file : "");
}

int label_search(const Profile *profile, const NotesIndex *notes, CodeQuery query, json_t **answer)
{
    const uint32_t count = profile->entries->len;
    g_auto(LabelSearch) search = {
        profile,
        notes,
        query,
        symbol_pattern(query.function ? query.function : ""),
        query.file ? tidy_path(query.file) : NULL,
        query.file ? g_canonicalize_filename(query.file, NULL) : NULL,
        g_new0(Candidate *, count + 1),
        profile->viewpoint.labels ? labels_count(profile->viewpoint.labels) : 1};
    parallel_each("reading notes", count, find_matches, &search);
    if (search.damaged)
        return -EINVAL;
    if (search.without_notes)
        say("%u of %u objects were not searched, for want of their .gcno files (-ftest-coverage, "
            "--notes)",
            search.without_notes, count);
    if (query.file)
        TRY(choose_file(&search));
    g_autoptr(json_t) names = names_json(&search);
    if (json_array_size(names) == 0)
        return refuse(&search);
    parallel_each("reading labels", count, count_labels, &search);
    *answer = json_pack("{sO so so}", "functions", names, "labels", hits_json(&search),
                        "edited_sources", edited_json(&search));
    return 0;
}
