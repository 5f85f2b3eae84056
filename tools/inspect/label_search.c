#include "tools/inspect/label_search.h"

#include "fs/base/system.h"
#include "merge/base/names.h"
#include "merge/base/places.h"
#include "merge/coverage/lines.h"
#include "merge/coverage/object_points.h"
#include "merge/coverage/sources.h"
#include "tools/inspect/edited_sources.h"
#include "tools/inspect/label_tallies.h"
#include "tools/inspect/mapped_search.h"
#include "tools/inspect/mapped_sources.h"
#include "tools/profile/symbols.h"

// Notes say where the code is. Only the objects that have some are then read label by label.
typedef struct {
    const NotesFunction *named; // NULL in a module, which names its functions itself
    uint32_t function;          // its index in the layout, or NOT_DUMPED
    char *file;                 // for a query by file: as exactly as the notes tell
    uint32_t query;
    LineBlocks *blocks;
    bool by_line;
    ObjectPoints *lines; // The first match of a query by line in one source counts them for all.
    MappedMatch *mapped; // for a query by file, in a source of any module
} CodeMatch;

typedef struct {
    Reading reading;
    GPtrArray *matches;
} Candidate;

typedef struct {
    const char *name;
    uint64_t count, functions;
    bool entered; // It ran a function or a file that was asked for, if with no call to count.
} Hit;

typedef struct {
    CodeQuery asked;
    SymbolPattern pattern;
    char *file, *absolute_file; // without "." and ".."
} Query;

typedef struct {
    const Profile *profile;
    const NotesIndex *notes;
    Query *queries;
    uint32_t query_count;
    Fit fit_needed;
    Candidate **candidates; // for each entry, or NULL, and last one for all of `mapped`
    uint32_t label_count, candidate_count;
    Hit *hits[WORKERS_MAX]; // for each label
    _Atomic uint32_t damaged, without_notes;
    MappedSources mapped;
} LabelSearch;

static void match_free(void *data)
{
    CodeMatch *match = data;
    g_clear_pointer(&match->blocks, line_blocks_free);
    g_clear_pointer(&match->lines, object_points_free);
    g_clear_pointer(&match->mapped, mapped_match_free);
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
    for (guint i = 0; i < search->candidate_count; i++)
        g_clear_pointer(&search->candidates[i], candidate_free);
    for (uint32_t worker = 0; worker < WORKERS_MAX; worker++)
        g_free(search->hits[worker]);
    g_free(search->candidates);
    mapped_sources_clear(&search->mapped);
    for (Query *query = search->queries; query < search->queries + search->query_count; query++) {
        g_free(query->absolute_file);
        g_free(query->file);
        symbol_pattern_clear(&query->pattern);
    }
    g_free(search->queries);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LabelSearch, search_clear)

// A relative path stays one, less any leading "..".
static char *tidy_path(const char *path)
{
    g_autofree char *absolute = g_canonicalize_filename(path, "/");
    return g_strdup(absolute + (*path != '/'));
}

// As exactly as `directory`, which may be NULL, tells.
static char *locate_source(const char *directory, const char *source)
{
    g_autofree char *path = directory ? source_path(directory, source) : NULL;
    return tidy_path(path ? path : source);
}

static bool is_file_meant(const Query *query, const char *file)
{
    return path_ends_with(file, query->file) || path_ends_with(query->absolute_file, file);
}

// NULL if the notes are damaged.
static ObjectPoints *plan_lines(const Notes *notes, const char *source, CodeQuery query)
{
    g_autofree uint32_t *files = g_new(uint32_t, notes->sources->len);
    for (guint i = 0; i < notes->sources->len; i++)
        files[i] = notes->sources->pdata[i] == source ? 0 : NO_FILE;
    const NotesFunction *damaged = NULL;
    return object_points_new(
        notes, (PointChoice){files, 1, .first_line = query.line, .last_line = query.last_line},
        &damaged);
}

// `source` is NULL for a query by function alone.
static void add_matches(const LabelSearch *search, uint32_t index, Candidate *candidate,
                        const char *source, const char *file)
{
    const Notes *notes = &candidate->reading.notes;
    const Query *query = &search->queries[index];
    const guint first = candidate->matches->len;
    for (guint i = 0; i < notes->functions->len; i++) {
        const NotesFunction *named = &g_array_index(notes->functions, NotesFunction, i);
        if (query->asked.function ? !symbol_matches(&query->pattern, named->name, named->source)
                                  : named->artificial)
            continue;
        LineBlocks *blocks = source ? line_blocks_find(notes, named, source, query->asked.line,
                                                       query->asked.last_line)
                                    : NULL;
        if (source && !blocks)
            continue;
        CodeMatch match = {named, NOT_DUMPED, g_strdup(file),
                           index, blocks,     query->asked.line != ANY_LINE};
        if (match.by_line && candidate->matches->len == first)
            match.lines = plan_lines(notes, source, query->asked);
        g_ptr_array_add(candidate->matches, g_memdup2(&match, sizeof match));
    }
}

// The sources of a tree that has moved answer to their new paths and to their old ones.
static void add_matches_by_file(const LabelSearch *search, Candidate *candidate)
{
    const Reading *reading = &candidate->reading;
    const Notes *notes = &reading->notes;
    g_autofree char *object = place_named(reading->entry->path);
    g_autofree char *found = sources_directory_on_disk(notes, object);
    const bool moved =
        found && notes->compile_directory && !g_str_equal(found, notes->compile_directory);
    FOR_EACH (const char, source, notes->sources) {
        g_autofree char *file = locate_source(found ? found : notes->compile_directory, source);
        g_autofree char *old = moved ? locate_source(notes->compile_directory, source) : NULL;
        for (uint32_t i = 0; i < search->query_count; i++) {
            const Query *query = &search->queries[i];
            if (query->file && is_file_meant(query, file))
                add_matches(search, i, candidate, source, file);
            else if (query->file && old && is_file_meant(query, old))
                add_matches(search, i, candidate, source, old);
        }
    }
}

static void locate_counters(Candidate *candidate)
{
    const Reading *reading = &candidate->reading;
    g_autofree uint32_t *indices = reading_locate_functions(reading);
    FOR_EACH (CodeMatch, match, candidate->matches)
        match->function =
            indices[match->named - (const NotesFunction *)reading->notes.functions->data];
}

static void add_module_matches(const LabelSearch *search, Candidate *candidate)
{
    Reading *reading = &candidate->reading;
    for (uint32_t i = 0; i < search->query_count; i++) {
        const Query *query = &search->queries[i];
        for (uint32_t f = 0; !query->file && f < reading->counts.layout.function_count; f++)
            if (symbol_matches(&query->pattern, reading_module_symbol(reading, f), ""))
                g_ptr_array_add(
                    candidate->matches,
                    g_memdup2(&(CodeMatch){.function = f, .query = i}, sizeof(CodeMatch)));
    }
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
    if (reading->has_layout && layout_is_module(&reading->counts.layout)) {
        add_module_matches(search, candidate);
        search->candidates[index] = candidate->matches->len ? g_steal_pointer(&candidate) : NULL;
        return;
    }
    reading_find_notes(reading, search->notes);
    if (reading->fit < search->fit_needed) {
        search->without_notes += reading->has_layout;
        return;
    }
    bool by_file = false;
    for (uint32_t i = 0; i < search->query_count; i++) {
        by_file |= search->queries[i].file != NULL;
        if (!search->queries[i].file)
            add_matches(search, i, candidate, NULL, NULL);
    }
    if (by_file)
        add_matches_by_file(search, candidate);
    if (candidate->matches->len) {
        locate_counters(candidate);
        search->candidates[index] = g_steal_pointer(&candidate);
    }
}

static bool is_asked_for(const char *path, const void *context)
{
    const LabelSearch *search = context;
    for (uint32_t i = 0; i < search->query_count; i++)
        if (search->queries[i].file && is_file_meant(&search->queries[i], path))
            return true;
    return false;
}

static int find_mapped_matches(LabelSearch *search, const GPtrArray *binaries)
{
    TRY(mapped_sources_load(
        &search->mapped, search->profile,
        (MappedChoice){binaries, .by_label = true, .is_wanted = is_asked_for, .context = search}));
    Candidate *candidate = search->candidates[search->candidate_count - 1] = g_new0(Candidate, 1);
    candidate->matches = g_ptr_array_new_with_free_func(match_free);
    for (guint s = 0; s < search->mapped.sources->len; s++) {
        MappedSource *source = &g_array_index(search->mapped.sources, MappedSource, s);
        source->covered = covered_file_merge(&source->covered, 1, NULL);
        for (uint32_t i = 0; i < search->query_count; i++) {
            const Query *query = &search->queries[i];
            if (!query->file || !is_file_meant(query, source->path))
                continue;
            CodeMatch match = {.function = NOT_DUMPED, .query = i};
            match.mapped =
                mapped_match_find(&source->covered, query->asked.function ? &query->pattern : NULL,
                                  query->asked.line, query->asked.last_line);
            if (!match.mapped)
                continue;
            match.file = g_strdup(source->path);
            g_ptr_array_add(candidate->matches, g_memdup2(&match, sizeof match));
        }
    }
    return 0;
}

static int refuse(const LabelSearch *search, CodeQuery query)
{
    const char *name = search->profile->name;
    for (guint i = 0; query.file && i < search->mapped.unmapped->len; i++)
        say("%s: " UNMAPPED_MEANING, (const char *)search->mapped.unmapped->pdata[i]);
    if (query.line < query.last_line)
        return fail(ENOENT, "%s has no code at %s:%u-%u", name, query.file, query.line,
                    query.last_line);
    if (query.line)
        return fail(ENOENT, "%s has no code at %s:%u", name, query.file, query.line);
    if (!query.function)
        return fail(ENOENT, "%s has no code from %s", name, query.file);
    return fail(ENOENT, "%s has no function %s%s%s", name, query.function, query.file ? " in " : "",
                query.file ? query.file : "");
}

// An ending such as util.c may fit several files. One that is so named from here on is the one.
static int settle_query(const LabelSearch *search, uint32_t index)
{
    const Query *query = &search->queries[index];
    const CodeMatch *first = NULL;
    const char *second = NULL;
    bool exact = false;
    for (guint i = 0; i < search->candidate_count; i++) {
        for (guint s = 0; search->candidates[i] && s < search->candidates[i]->matches->len; s++) {
            const CodeMatch *match = search->candidates[i]->matches->pdata[s];
            first = first || match->query != index ? first : match;
            if (match->query != index || !query->file)
                continue;
            exact |= g_str_equal(match->file, query->absolute_file);
            if (!path_ends_with(first->file, match->file) &&
                !path_ends_with(match->file, first->file))
                second = match->file;
        }
    }
    if (!first)
        return refuse(search, query->asked);
    if (second && !exact)
        return fail(EINVAL, "%s could be %s or %s; give more of its path", query->asked.file,
                    first->file, second);
    for (guint i = 0; second && i < search->candidate_count; i++) {
        GPtrArray *matches = search->candidates[i] ? search->candidates[i]->matches : NULL;
        for (guint s = matches ? matches->len : 0; s-- > 0;) {
            const CodeMatch *match = matches->pdata[s];
            if (match->query == index && !g_str_equal(match->file, query->absolute_file))
                g_ptr_array_remove_index(matches, s);
        }
    }
    return 0;
}

typedef struct {
    Candidate *candidate;
    Hit *hits; // for each label
} Counting;

// Where no counter tells the calls, the largest stands for them.
static uint64_t calls_in_module(const Tally *tally, uint32_t function)
{
    const uint32_t record = tally->layout->functions[function].first_record;
    const uint32_t count =
        module_counts_calls(tally->layout) ? 1 : tally->layout->records[record].size;
    uint64_t calls = 0;
    for (uint32_t i = 0; i < count; i++)
        calls = MAX(calls, tally->blocks[record].counters[i]);
    return calls;
}

static void count_label(LabelId label, const Tally *tally, void *context)
{
    const Counting *counting = context;
    Reading *reading = &counting->candidate->reading;
    Hit *hit = &counting->hits[label];
    g_autofree bool *ran = g_new0(bool, tally->layout->function_count);
    FOR_EACH (const CodeMatch, match, counting->candidate->matches) {
        if (match->lines)
            hit->count = count_add(hit->count, object_points_sum(match->lines, tally));
        if (match->function == NOT_DUMPED || !tally_function_arcs(tally, match->function) ||
            (match->named &&
             !reading_solve_tallied(reading, match->named, tally, match->function)) ||
            (match->blocks && !line_blocks_ran(match->blocks, &reading->flow)))
            continue;
        hit->functions += !ran[match->function];
        hit->entered |= !match->by_line;
        ran[match->function] = true;
        if (!match->by_line)
            hit->count =
                count_add(hit->count, match->named ? flow_calls(&reading->flow)
                                                   : calls_in_module(tally, match->function));
    }
}

static void count_mapped(const MappedMatch *match, Hit *hits)
{
    for (uint32_t r = 0; r < match->file->run_count; r++) {
        const MappedCount sum = mapped_match_count(match, &match->file->runs[r]);
        Hit *hit = &hits[match->file->runs[r].label];
        hit->count = count_add(hit->count, sum.count);
        hit->functions += sum.ran ? sum.functions : 0;
        hit->entered |= sum.ran;
    }
}

static void count_labels(uint32_t index, uint32_t worker, void *context)
{
    LabelSearch *search = context;
    Candidate *candidate = search->candidates[index];
    if (!candidate)
        return;
    if (!search->hits[worker])
        search->hits[worker] = g_new0(Hit, search->label_count);
    FOR_EACH (const CodeMatch, match, candidate->matches)
        if (match->mapped)
            count_mapped(match->mapped, search->hits[worker]);
    reading_each_label(&candidate->reading, count_label,
                       &(Counting){candidate, search->hits[worker]});
}

static int largest_first(const void *a, const void *b)
{
    const Hit *x = a;
    const Hit *y = b;
    return x->count != y->count ? COMPARE(y->count, x->count) : strcmp(x->name, y->name);
}

static json_t *hits_json(const LabelSearch *search, GPtrArray *names)
{
    g_autoptr(GArray) hits = g_array_new(FALSE, FALSE, sizeof(Hit));
    for (LabelId label = 0; label < search->label_count; label++) {
        Hit hit = {profile_label_name(search->profile, label)};
        for (uint32_t worker = 0; worker < WORKERS_MAX; worker++) {
            if (search->hits[worker]) {
                hit.count = count_add(hit.count, search->hits[worker][label].count);
                hit.functions += search->hits[worker][label].functions;
                hit.entered |= search->hits[worker][label].entered;
            }
        }
        if (hit.count || hit.entered)
            g_array_append_val(hits, hit);
    }
    g_array_sort(hits, largest_first);
    json_t *json = json_array();
    for (guint i = 0; i < hits->len; i++) {
        const Hit *hit = &g_array_index(hits, Hit, i);
        g_ptr_array_add(names, (char *)hit->name);
        json_array_append_new(json, json_pack("{so so so}", "label", json_text(hit->name), "count",
                                              json_count(hit->count), "functions",
                                              json_count(hit->functions)));
    }
    return json;
}

static void add_name(json_t *names, GHashTable *seen, const char *symbol, const char *source)
{
    char *name = symbol_demangle(symbol, source);
    if (g_hash_table_add(seen, name))
        json_array_append_new(names, json_text(name));
}

static void add_mapped_names(json_t *names, GHashTable *seen, const MappedMatch *match)
{
    for (uint32_t f = 0; f < match->file->first[POINT_FUNCTION + 1]; f++)
        if (match->functions[f])
            add_name(names, seen, match->file->functions[f].symbol, "");
}

static json_t *names_json(const LabelSearch *search)
{
    json_t *names = json_array();
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < search->candidate_count; i++) {
        for (guint s = 0; search->candidates[i] && s < search->candidates[i]->matches->len; s++) {
            const CodeMatch *match = search->candidates[i]->matches->pdata[s];
            Reading *reading = &search->candidates[i]->reading;
            if (match->mapped)
                add_mapped_names(names, seen, match->mapped);
            else if (match->named)
                add_name(names, seen, match->named->name, match->named->source);
            else
                add_name(names, seen, reading_module_symbol(reading, match->function), "");
        }
    }
    return names;
}

static json_t *texts_json(const GPtrArray *texts)
{
    json_t *list = json_array();
    FOR_EACH (const char, text, texts)
        json_array_append_new(list, json_text(text));
    return list;
}

static json_t *edited_json(const LabelSearch *search)
{
    g_autoptr(GHashTable) edited = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < search->candidate_count; i++)
        if (search->candidates[i] && search->candidates[i]->matches->len &&
            reading_notes(&search->candidates[i]->reading))
            edited_sources_find(&search->candidates[i]->reading, edited);
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    FOR_EACH_VALUE (char, path, edited)
        g_ptr_array_add(sorted, path);
    g_ptr_array_sort(sorted, by_text);
    return texts_json(sorted);
}

int label_search(const Profile *profile, const NotesIndex *notes, const GPtrArray *binaries,
                 const GArray *queries, json_t **answer, GPtrArray *names)
{
    const uint32_t count = profile->entries->len;
    g_auto(LabelSearch) search = {profile,
                                  notes,
                                  g_new(Query, queries->len),
                                  queries->len,
                                  FIT_OTHER_STAMP,
                                  g_new0(Candidate *, count + 1),
                                  profile_label_count(profile),
                                  count + 1};
    bool by_file = false;
    for (guint i = 0; i < queries->len; i++) {
        const CodeQuery asked = g_array_index(queries, CodeQuery, i);
        search.queries[i] = (Query){asked, symbol_pattern(asked.function ? asked.function : ""),
                                    asked.file ? tidy_path(asked.file) : NULL,
                                    asked.file ? g_canonicalize_filename(asked.file, NULL) : NULL};
        by_file |= asked.file != NULL;
        // Lines may move between two compilations without any checksum changing.
        search.fit_needed = asked.line ? FIT_EXACT : search.fit_needed;
    }
    parallel_each("reading notes", count, find_matches, &search);
    if (search.damaged)
        return -EINVAL;
    if (by_file)
        TRY(find_mapped_matches(&search, binaries));
    if (search.without_notes)
        say("%u of %u objects were not searched, for want of their .gcno files (-ftest-coverage, "
            "--notes)",
            search.without_notes, count);
    for (uint32_t i = 0; i < search.query_count; i++)
        TRY(settle_query(&search, i));
    parallel_each("reading labels", search.candidate_count, count_labels, &search);
    *answer = json_pack("{so so so}", "functions", names_json(&search), "labels",
                        hits_json(&search, names), "edited_sources", edited_json(&search));
    if (by_file && search.mapped.unmapped->len)
        json_object_set_new(*answer, "unmapped_programs", texts_json(search.mapped.unmapped));
    return 0;
}
