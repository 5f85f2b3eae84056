#include "tools/inspect/code_search.h"

#include "fs/base/system.h"
#include "merge/base/names.h"
#include "merge/base/places.h"
#include "merge/coverage/sources.h"
#include "tools/inspect/label_tallies.h"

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

void code_search_clear(CodeSearch *search)
{
    for (guint i = 0; i < search->candidate_count; i++)
        g_clear_pointer(&search->candidates[i], candidate_free);
    g_free(search->candidates);
    mapped_sources_clear(&search->mapped);
    for (uint32_t i = 0; i < search->query_count; i++)
        query_clear(&search->queries[i]);
    g_free(search->queries);
}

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

Query query_prepare(CodeQuery asked)
{
    return (Query){asked, symbol_pattern(asked.function ? asked.function : ""),
                   asked.file ? tidy_path(asked.file) : NULL,
                   asked.file ? g_canonicalize_filename(asked.file, NULL) : NULL};
}

void query_clear(Query *query)
{
    g_free(query->absolute_file);
    g_free(query->file);
    symbol_pattern_clear(&query->pattern);
}

bool query_means_file(const Query *query, const char *file)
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
static void add_matches(const CodeSearch *search, uint32_t index, Candidate *candidate,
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
        CodeMatch match = {named,
                           NOT_DUMPED,
                           g_strdup(file),
                           index,
                           blocks,
                           query->asked.line != ANY_LINE,
                           .symbol = named->name,
                           .source = named->source};
        if (match.by_line && candidate->matches->len == first)
            match.lines = plan_lines(notes, source, query->asked);
        g_ptr_array_add(candidate->matches, g_memdup2(&match, sizeof match));
    }
}

// The sources of a tree that has moved answer to their new paths and to their old ones.
static void add_matches_by_file(const CodeSearch *search, Candidate *candidate)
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
            if (query->file && query_means_file(query, file))
                add_matches(search, i, candidate, source, file);
            else if (query->file && old && query_means_file(query, old))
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

// For a function of which only the name is known.
static void add_name_matches(const CodeSearch *search, Candidate *candidate, uint32_t function,
                             const char *symbol, const char *source)
{
    for (uint32_t i = 0; symbol && i < search->query_count; i++) {
        const CodeMatch match = {
            .function = function, .query = i, .symbol = symbol, .source = source};
        if (!search->queries[i].file && symbol_matches(&search->queries[i].pattern, symbol, source))
            g_ptr_array_add(candidate->matches, g_memdup2(&match, sizeof match));
    }
}

static void add_matches_without_notes(CodeSearch *search, Candidate *candidate)
{
    const FunctionNames *names = reading_names(&candidate->reading);
    search->without_notes += candidate->reading.has_layout && (names->missing || search->by_file);
    for (uint32_t f = 0; f < names->layout->function_count; f++)
        add_name_matches(search, candidate, f, names->symbols[f], names->file ? names->file : "");
}

static void add_matches_by_notes(const CodeSearch *search, Candidate *candidate)
{
    for (uint32_t i = 0; i < search->query_count; i++)
        if (!search->queries[i].file)
            add_matches(search, i, candidate, NULL, NULL);
    if (search->by_file)
        add_matches_by_file(search, candidate);
    if (candidate->matches->len)
        locate_counters(candidate);
}

static void find_matches(uint32_t index, uint32_t worker, void *context)
{
    (void)worker;
    CodeSearch *search = context;
    g_autoptr(Candidate) candidate = g_new0(Candidate, 1);
    candidate->matches = g_ptr_array_new_with_free_func(match_free);
    Reading *reading = &candidate->reading;
    if (!reading_load_layout(reading, search->profile, search->profile->entries->pdata[index])) {
        reading_complain(reading);
        search->damaged++;
        return;
    }
    if (reading->has_layout && layout_is_module(&reading->counts.layout))
        for (uint32_t f = 0; f < reading->counts.layout.function_count; f++)
            add_name_matches(search, candidate, f, reading_module_symbol(reading, f), "");
    else if (reading_find_notes(reading, search->notes) && reading->fit >= search->fit_needed)
        add_matches_by_notes(search, candidate);
    else
        add_matches_without_notes(search, candidate);
    if (candidate->matches->len)
        search->candidates[index] = g_steal_pointer(&candidate);
}

static bool is_asked_for(const char *path, const void *context)
{
    const CodeSearch *search = context;
    for (uint32_t i = 0; i < search->query_count; i++)
        if (search->queries[i].file && query_means_file(&search->queries[i], path))
            return true;
    return false;
}

static int find_mapped_matches(CodeSearch *search, const GPtrArray *binaries)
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
            if (!query->file || !query_means_file(query, source->path))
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

int query_refuse(const Profile *profile, CodeQuery query)
{
    const char *name = profile->name;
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

int query_refuse_ambiguous(const Query *query, const char *first, const char *second)
{
    return fail(EINVAL, "%s could be %s or %s; give more of its path", query->asked.file, first,
                second);
}

// An ending such as util.c may fit several files. One that is so named from here on is the one.
static int settle_query(const CodeSearch *search, uint32_t index)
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
    for (guint i = 0; !first && query->file && i < search->mapped.unmapped->len; i++)
        say("%s: " UNMAPPED_MEANING, (const char *)search->mapped.unmapped->pdata[i]);
    if (!first)
        return query_refuse(search->profile, query->asked);
    if (second && !exact)
        return query_refuse_ambiguous(query, first->file, second);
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

int code_search_run(CodeSearch *search, const Profile *profile, const NotesIndex *notes,
                    const GPtrArray *binaries, const GArray *queries)
{
    const uint32_t count = profile->entries->len;
    *search = (CodeSearch){profile,
                           notes,
                           g_new(Query, queries->len),
                           queries->len,
                           FIT_OTHER_STAMP,
                           .candidates = g_new0(Candidate *, count + 1),
                           .candidate_count = count + 1};
    for (guint i = 0; i < queries->len; i++) {
        const CodeQuery asked = g_array_index(queries, CodeQuery, i);
        search->queries[i] = query_prepare(asked);
        search->by_file |= asked.file != NULL;
        // Lines may move between two compilations without any checksum changing.
        search->fit_needed = asked.line ? FIT_EXACT : search->fit_needed;
    }
    parallel_each("reading notes", count, find_matches, search);
    if (search->damaged)
        return -EINVAL;
    if (search->by_file)
        TRY(find_mapped_matches(search, binaries));
    if (search->without_notes)
        say("%u of %u objects were not searched, for want of their .gcno files (-ftest-coverage, "
            "--notes)%s",
            search->without_notes, count, search->by_file ? "" : " or their program (--binary)");
    for (uint32_t i = 0; i < search->query_count; i++)
        TRY(settle_query(search, i));
    return 0;
}
