#include "tools/samples/time_search.h"

#include "fs/base/system.h"
#include "tools/inspect/label_tallies.h"
#include "tools/samples/sampled_profile.h"

typedef struct {
    const char *name;
    double seconds;
    uint64_t calls;
    bool ran;
} LabelTime;

// The code of one program that some query means.
typedef struct {
    const AddressMap *map;
    bool *stretches, *routines;
    LabelTime *labels;
    json_t *functions; // Its keys are the names that matched.
    bool has_copies;   // Calls are missing, since some are inlined.
} Wanted;

static bool is_in_file(const char *file, const char *source)
{
    return source && g_str_equal(file, source);
}

// An ending such as util.c may fit several files. One that is so named from here on is the one.
// `file` gets "" if none fits.
static int settle_file(const SampledProfile *sampled, const Query *query, const char **file)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    const char *second = NULL;
    *file = "";
    FOR_EACH (const SampledProgram, program, sampled->programs) {
        for (guint i = 0; i < program->map->stretches->len; i++) {
            const char *source = address_map_stretch(program->map, i)->place.source;
            if (!source || !g_hash_table_add(seen, (char *)source) ||
                !query_means_file(query, source))
                continue;
            if (g_str_equal(source, query->absolute_file)) {
                *file = source;
                return 0;
            }
            second = **file && !g_str_equal(*file, source) ? source : second;
            *file = **file ? *file : source;
        }
    }
    return second ? query_refuse_ambiguous(query, *file, second) : 0;
}

static bool is_meant(const Query *query, const char *file, const Routine *routine, Wanted *wanted)
{
    const char *source = routine->defined.source ? routine->defined.source : routine->file;
    if ((query->file && !is_in_file(file, source)) ||
        (query->asked.function &&
         !symbol_matches(&query->pattern, routine->symbol, source ? source : "")))
        return false;
    g_autofree char *name = routine_name(routine);
    g_autofree char *shown = printable(name);
    json_object_set_new(wanted->functions, shown, json_true());
    return true;
}

static bool want_functions(Wanted *wanted, const Query *query, const char *file)
{
    const AddressMap *map = wanted->map;
    bool found = false;
    for (guint i = 0; i < map->routines->len; i++)
        if (is_meant(query, file, address_map_routine(map, i), wanted))
            found = wanted->routines[i] = true;
    g_autofree bool *copies = g_new0(bool, map->copies->len + 1);
    for (guint i = 0; i < map->copies->len; i++) {
        const InlinedCopy *copy = address_map_copy(map, i);
        copies[i] =
            (copy->outer != NOT_MAPPED && copies[copy->outer]) ||
            is_meant(query, file, &(Routine){copy->debug_name, .defined = copy->defined}, wanted);
        wanted->has_copies |= copies[i];
        found |= copies[i];
    }
    for (guint i = 0; i < map->stretches->len; i++) {
        const Stretch *stretch = address_map_stretch(map, i);
        wanted->stretches[i] |=
            (stretch->routine != NOT_MAPPED && wanted->routines[stretch->routine]) ||
            (stretch->copy != NOT_MAPPED && copies[stretch->copy]);
    }
    return found;
}

static bool want_lines(Wanted *wanted, const Query *query, const char *file)
{
    bool found = false;
    for (guint i = 0; i < wanted->map->stretches->len; i++) {
        const SourcePlace place = stretch_line(wanted->map, address_map_stretch(wanted->map, i));
        if (place.line >= query->asked.line && place.line <= query->asked.last_line &&
            is_in_file(file, place.source))
            found = wanted->stretches[i] = true;
    }
    return found;
}

static void time_label(LabelId label, const Tally *tally, void *context)
{
    const Wanted *wanted = context;
    LabelTime *time = &wanted->labels[label];
    g_auto(Timing) timing = timing_of(wanted->map, tally);
    FOR_EACH_TIMED(timed, &timing)
    time->seconds += wanted->stretches[timed->stretch] ? timed->seconds : 0;
    for (guint i = 0; i < wanted->map->routines->len; i++) {
        time->calls = count_add(time->calls, wanted->routines[i] ? timing.routines[i].calls : 0);
        time->ran |= wanted->routines[i] && timing.routines[i].ran;
    }
}

// A query on its way through the programs.
typedef struct {
    Query query;
    const char *file; // the one source that it means, if it names any
    bool is_found;
} Search;

static void search_clear(void *search)
{
    query_clear(&((Search *)search)->query);
}

// Returns whether calls are missing.
static bool search_program(const SampledProgram *program, const GArray *searches, LabelTime *labels,
                           json_t *functions)
{
    const AddressMap *map = program->map;
    g_autofree bool *stretches = g_new0(bool, map->stretches->len);
    g_autofree bool *routines = g_new0(bool, map->routines->len + 1);
    Wanted wanted = {map, stretches, routines, labels, functions};
    for (guint i = 0; i < searches->len; i++) {
        Search *search = &g_array_index(searches, Search, i);
        search->is_found |= (search->query.asked.line ? want_lines : want_functions)(
            &wanted, &search->query, search->file);
    }
    reading_each_label(&program->reading, time_label, &wanted);
    return wanted.has_copies;
}

static int slowest_first(const void *a, const void *b)
{
    const LabelTime *x = a;
    const LabelTime *y = b;
    if (x->seconds != y->seconds)
        return COMPARE(y->seconds, x->seconds);
    return x->calls != y->calls ? COMPARE(y->calls, x->calls) : g_strcmp0(x->name, y->name);
}

static json_t *labels_json(const Profile *profile, LabelTime *labels, GPtrArray *names)
{
    const uint32_t count = profile_label_count(profile);
    for (LabelId label = 0; label < count; label++)
        labels[label].name = profile_label_name(profile, label);
    qsort(labels, count, sizeof *labels, slowest_first);
    json_t *rows = json_array();
    for (const LabelTime *time = labels; time < labels + count; time++) {
        if (!time->ran && time->seconds <= 0)
            continue;
        g_ptr_array_add(names, (char *)time->name);
        json_array_append_new(rows, json_pack("{so sf so}", "label", json_text(time->name),
                                              "seconds", time->seconds, "count",
                                              time->calls ? json_count(time->calls) : json_null()));
    }
    return rows;
}

int time_search(const Profile *profile, const GPtrArray *binaries, const GArray *queries,
                json_t **answer, GPtrArray *names)
{
    g_auto(SampledProfile) sampled = {0};
    TRY(sampled_profile_load_all(&sampled, profile, binaries));
    g_autofree LabelTime *labels = g_new0(LabelTime, profile_label_count(profile));
    g_autoptr(GArray) searches = g_array_new(FALSE, FALSE, sizeof(Search));
    g_array_set_clear_func(searches, search_clear);
    for (guint i = 0; i < queries->len; i++) {
        g_array_append_val(searches,
                           ((Search){query_prepare(g_array_index(queries, CodeQuery, i))}));
        Search *search = &g_array_index(searches, Search, i);
        if (search->query.file)
            TRY(settle_file(&sampled, &search->query, &search->file));
    }
    g_autoptr(json_t) matched = json_object();
    bool is_inlined = false;
    FOR_EACH (const SampledProgram, program, sampled.programs)
        is_inlined |= search_program(program, searches, labels, matched);
    sampled_profile_tell(&sampled);
    for (guint i = 0; i < queries->len; i++)
        if (!g_array_index(searches, Search, i).is_found)
            return query_refuse(profile, g_array_index(queries, CodeQuery, i));
    json_t *functions = json_array();
    const char *name;
    json_t *value;
    json_object_foreach (matched, name, value)
        json_array_append_new(functions, json_string(name));
    *answer = json_pack("{so so s[] sb sb}", "functions", functions, "labels",
                        labels_json(profile, labels, names), "edited_sources", "sampled", true,
                        "inlined", is_inlined);
    return 0;
}
