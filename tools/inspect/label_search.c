#include "tools/inspect/label_search.h"

#include "fs/base/system.h"
#include "tools/inspect/edited_sources.h"
#include "tools/inspect/label_tallies.h"

typedef struct {
    const char *name;
    uint64_t count, functions;
    bool entered; // It ran a function or a file that was asked for, if with no call to count.
} Hit;

typedef struct {
    CodeSearch code;
    uint32_t label_count;
    Hit *hits[WORKERS_MAX]; // for each label
} LabelSearch;

static void search_clear(LabelSearch *search)
{
    for (uint32_t worker = 0; worker < WORKERS_MAX; worker++)
        g_free(search->hits[worker]);
    code_search_clear(&search->code);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LabelSearch, search_clear)

typedef struct {
    Candidate *candidate;
    Hit *hits; // for each label
} Counting;

static bool first_counter_is_calls(const Layout *layout)
{
    return layout_is_module(layout) && module_counts_calls(layout);
}

// Where no counter tells the calls, the largest stands for them.
static uint64_t calls_without_notes(const Tally *tally, uint32_t function)
{
    const uint32_t record = tally->layout->functions[function].first_record;
    const uint32_t count =
        first_counter_is_calls(tally->layout) ? 1 : tally->layout->records[record].size;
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
                                                   : calls_without_notes(tally, match->function));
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
    Candidate *candidate = search->code.candidates[index];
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
        Hit hit = {profile_label_name(search->code.profile, label)};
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

static json_t *names_json(const CodeSearch *search)
{
    json_t *names = json_array();
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < search->candidate_count; i++) {
        for (guint s = 0; search->candidates[i] && s < search->candidates[i]->matches->len; s++) {
            const CodeMatch *match = search->candidates[i]->matches->pdata[s];
            if (match->mapped)
                add_mapped_names(names, seen, match->mapped);
            else
                add_name(names, seen, match->symbol, match->source);
        }
    }
    return names;
}

static json_t *edited_json(const CodeSearch *search)
{
    g_autoptr(GHashTable) edited = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < search->candidate_count; i++)
        if (search->candidates[i] && search->candidates[i]->matches->len &&
            reading_notes(&search->candidates[i]->reading))
            edited_sources_find(&search->candidates[i]->reading, edited);
    for (guint i = 0; search->mapped.sources && i < search->mapped.sources->len; i++)
        edited_sources_find_mapped(search->profile,
                                   g_array_index(search->mapped.sources, MappedSource, i).path,
                                   search->mapped.texts[i], edited);
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    FOR_EACH_VALUE (char, path, edited)
        g_ptr_array_add(sorted, path);
    g_ptr_array_sort(sorted, by_text);
    return json_texts(sorted);
}

static bool counts_calls(const CodeSearch *search)
{
    for (guint i = 0; i < search->candidate_count; i++)
        if (search->candidates[i])
            FOR_EACH (const CodeMatch, match, search->candidates[i]->matches)
                if (!match->named && !match->mapped &&
                    !first_counter_is_calls(&search->candidates[i]->reading.counts.layout))
                    return false;
    return true;
}

int label_search(const Profile *profile, const NotesIndex *notes, const GPtrArray *binaries,
                 const GArray *queries, json_t **answer, GPtrArray *names)
{
    g_auto(LabelSearch) search = {.label_count = profile_label_count(profile)};
    const CodeSearch *code = &search.code;
    TRY(code_search_run(&search.code, profile, notes, binaries, queries));
    parallel_each("reading labels", code->candidate_count, count_labels, &search);
    *answer = json_pack("{so so so}", "functions", names_json(code), "labels",
                        hits_json(&search, names), "edited_sources", edited_json(code));
    if (!counts_calls(code))
        json_object_set_new(*answer, "calls_unknown", json_true());
    if (code->by_file && code->mapped.unmapped->len)
        json_object_set_new(*answer, "unmapped_programs", json_texts(code->mapped.unmapped));
    return 0;
}
