#include "tools/inspect/missed_profiles.h"

#include "fs/engine/edit.h"
#include "fs/engine/profile_uses.h"
#include "merge/base/names.h"
#include "tools/cli/command_line.h"
#include "tools/profile/profile_store.h"

typedef struct {
    char *origin;
    int64_t last_read; // by a compiler, or 0
} Trained;

typedef struct {
    const ProfileUse *use;
    const char *path; // in the profile
    char *origin, *directory;
    const Trained *twin; // what it was probably trained as, or NULL
} Miss;

typedef struct {
    const Profile *profile;
    const Snapshot *snapshot; // NULL for the live view
    GHashTable *trained;      // the source that a name hints at -> GPtrArray of Trained
    GHashTable *directories;  // that have trained objects
    GHashTable *leads;        // for the others: their misses that have a namesake, less the rest
    GArray *misses;
    int64_t first_dump, last_read;
    bool any_twin;
} Search;

static void search_clear(Search *search)
{
    g_hash_table_unref(search->trained);
    g_hash_table_unref(search->directories);
    g_hash_table_unref(search->leads);
    g_array_unref(search->misses);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Search, search_clear)

static void trained_free(void *data)
{
    g_free(((Trained *)data)->origin);
    g_free(data);
}

static void miss_clear(void *data)
{
    g_free(((Miss *)data)->origin);
    g_free(((Miss *)data)->directory);
}

// GCC names a profile after its output, so x.c may have x.gcda, program-x.gcda or x.pic.gcda.
static char *source_hint(const char *origin)
{
    const char *name = last_component(origin);
    const char *dash = strrchr(name, '-');
    name = dash ? dash + 1 : name;
    return g_strndup(name, strcspn(name, "."));
}

static void add_trained(Search *search, const ProfileEntry *entry, const ProfileUse *read)
{
    Trained *trained = g_new(Trained, 1);
    *trained = (Trained){name_origin(entry->path), read ? read->time : 0};
    g_hash_table_add(search->directories, g_path_get_dirname(trained->origin));
    g_autofree char *hint = source_hint(trained->origin);
    GPtrArray *alike = g_hash_table_lookup(search->trained, hint);
    if (!alike) {
        alike = g_ptr_array_new_with_free_func(trained_free);
        g_hash_table_insert(search->trained, g_steal_pointer(&hint), alike);
    }
    g_ptr_array_add(alike, trained);
    if (entry->object)
        FOR_EACH (const Build, build, entry->object->builds)
            search->first_dump = MIN(search->first_dump, build->first_dump);
}

static void list_trained(Search *search, const GArray *uses)
{
    g_autoptr(GHashTable) reads = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < uses->len; i++) {
        ProfileUse *use = &g_array_index(uses, ProfileUse, i);
        if (!use->found)
            continue;
        g_hash_table_insert(reads, (char *)use->path, use);
        search->last_read = MAX(search->last_read, use->time);
    }
    FOR_EACH (const ProfileEntry, entry, search->profile->entries) {
        g_autofree char *path = g_strconcat(search->profile->prefix, entry->path, NULL);
        if (entry->has_counts)
            add_trained(search, entry, g_hash_table_lookup(reads, path));
    }
}

static size_t common_ending(const char *a, const char *b)
{
    const size_t lengths[] = {strlen(a), strlen(b)};
    size_t ending = 0;
    while (ending < MIN(lengths[0], lengths[1]) &&
           a[lengths[0] - ending - 1] == b[lengths[1] - ending - 1])
        ending++;
    return ending;
}

// The longest common ending counts first, then the longest common start.
static const Trained *find_twin(const Search *search, const char *origin)
{
    g_autofree char *hint = source_hint(origin);
    const GPtrArray *alike = g_hash_table_lookup(search->trained, hint);
    if (!alike)
        return NULL;
    const Trained *twin = NULL;
    uint64_t best = 0;
    FOR_EACH (const Trained, candidate, alike) {
        size_t start = 0;
        while (origin[start] && origin[start] == candidate->origin[start])
            start++;
        const uint64_t score = (uint64_t)common_ending(origin, candidate->origin) << 32 | start;
        if (score > best) {
            best = score;
            twin = candidate;
        }
    }
    return twin;
}

static bool has_namesake(const Miss *miss)
{
    return miss->twin && path_ends_with(miss->twin->origin, last_component(miss->origin));
}

// Such a path is recorded only where the view itself was missing.
static bool name_is_view(const char *path)
{
    return path_is_within(path, SNAPSHOTS_NAME) || path_is_within(path, LABELS_NAME);
}

// What was missed before this training began says nothing about it.
static void list_misses(Search *search, const GArray *uses)
{
    const char *prefix = search->profile->prefix;
    for (guint i = 0; i < uses->len; i++) {
        const ProfileUse *use = &g_array_index(uses, ProfileUse, i);
        if (use->found || !g_str_has_prefix(use->path, prefix) ||
            (search->first_dump < INT64_MAX && use->time < search->first_dump) ||
            (search->snapshot && (g_strcmp0(use->snapshot, search->snapshot->name) != 0 ||
                                  use->time < search->snapshot->time)))
            continue;
        Miss miss = {use, use->path + strlen(prefix)};
        miss.origin = name_origin(miss.path);
        miss.directory = g_path_get_dirname(miss.origin);
        if (name_is_updated_in_place(miss.path) && !name_is_view(miss.path))
            miss.twin = find_twin(search, miss.origin);
        search->any_twin |= miss.twin != NULL;
        g_array_append_val(search->misses, miss);
        if (g_hash_table_contains(search->directories, miss.directory))
            continue;
        const int lead = GPOINTER_TO_INT(g_hash_table_lookup(search->leads, miss.directory));
        g_hash_table_insert(search->leads, miss.directory,
                            GINT_TO_POINTER(lead + (has_namesake(&miss) ? 1 : -1)));
    }
}

// Builds compile much that training never links, and file names repeat. So it takes more than a
// twin: one that no compiler has read, or a whole directory of them.
static bool is_mistake(const Search *search, const Miss *miss)
{
    if (name_is_view(miss->path))
        return search->last_read < miss->use->time;
    if (!miss->twin)
        return !search->last_read && !search->any_twin;
    return !miss->twin->last_read ||
           (miss->twin->last_read < miss->use->time && has_namesake(miss) &&
            GPOINTER_TO_INT(g_hash_table_lookup(search->leads, miss->directory)) > 0);
}

// Renaming helps only where the whole build has moved. What the compiler was given as its output
// is also in the keys of static functions.
static GString *command_to_rename(const Miss *miss, const Findings *findings)
{
    const char *directory = miss->use->directory;
    const char *inside = directory ? path_below(miss->origin, directory + 1) : NULL;
    const char *trained = miss->twin->origin;
    if (!inside || !path_ends_with(trained, inside) || g_str_equal(trained, inside))
        return NULL;
    const char *snapshot = miss->use->snapshot;
    GString *command = g_string_new("gcdafs export");
    command_line_add(command, "%s%s%s", findings_directory(findings), snapshot ? "@" : "",
                     snapshot ? snapshot : "");
    g_string_append_printf(command, " -o renamed/ --names %s --map",
                           strchr(miss->path, '#') ? "flat" : "tree");
    command_line_add(command, "/%.*s=%s", (int)(strlen(trained) - strlen(inside) - 1), trained,
                     directory);
    return command;
}

// The option that gives the trained name, if that lies where the compiler worked.
static void describe_twin(const Miss *miss, GString *cause)
{
    const char *directory = miss->use->directory;
    const char *output = directory ? path_below(miss->twin->origin, directory + 1) : NULL;
    g_string_append_printf(cause, "; the training has %s", miss->twin->origin);
    const char *extension = output ? strrchr(output, '.') : NULL;
    if (!extension)
        return;
    g_string_append(cause, ", as from -c -o");
    command_line_add(cause, "%.*s.o", (int)(extension - output), output);
}

static void report_shadowed(const Miss *miss, Findings *findings)
{
    g_autoptr(GString) command = g_string_new("rm");
    command_line_add(command, "/%s", miss->use->path);
    findings_add_with(findings, FINDING_SHADOWED, command, miss->path, "%s read /%s instead",
                      miss->use->command, miss->use->path);
}

static void report_miss(const Search *search, const Miss *miss, Findings *findings)
{
    const ProfileUse *use = miss->use;
    if (use->is_shadowed) {
        report_shadowed(miss, findings);
        return;
    }
    g_autoptr(GString) cause = g_string_new(use->command);
    g_string_append(cause, " looked for it in vain");
    if (use->snapshot)
        g_string_append_printf(cause, " in snapshot %s", use->snapshot);
    if (miss->twin && g_str_equal(miss->twin->origin, miss->origin)) {
        if (miss->twin->last_read < use->time)
            findings_add(findings, FINDING_TRAINED_LATE, miss->path, "%s, but it is there now",
                         cause->str);
        return;
    }
    const bool is_fault = is_mistake(search, miss);
    if (name_is_view(miss->path) && !is_fault)
        return;
    if (miss->twin)
        describe_twin(miss, cause);
    else if (is_fault && !name_is_view(miss->path))
        g_string_append(cause, ", and no compiler has found any profile");
    g_autoptr(GString) command = is_fault && miss->twin ? command_to_rename(miss, findings) : NULL;
    findings_add_with(findings,
                      !is_fault                  ? FINDING_NOT_FOUND
                      : name_is_view(miss->path) ? FINDING_NO_SUCH_VIEW
                                                 : FINDING_WRONG_NAME,
                      command, miss->path, "%s", cause->str);
}

void missed_profiles_check(const Profile *profile, GHashTable *facts, Findings *findings)
{
    g_autoptr(GArray) uses = profile_uses_list(facts);
    if (uses->len == 0)
        return;
    g_auto(Search) search = {
        profile,
        profile_stored(profile)->snapshot,
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        g_hash_table_new(g_str_hash, g_str_equal),
        g_array_new(FALSE, FALSE, sizeof(Miss)),
        INT64_MAX};
    g_array_set_clear_func(search.misses, miss_clear);
    list_trained(&search, uses);
    list_misses(&search, uses);
    for (guint i = 0; i < search.misses->len; i++)
        report_miss(&search, &g_array_index(search.misses, Miss, i), findings);
}
