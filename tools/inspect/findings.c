#include "tools/inspect/findings.h"

#include "merge/base/names.h"
#include "tools/cli/command_line.h"
#include "tools/cli/output.h"
#include "tools/profile/profile_store.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#define FIRST_NOTE FINDING_DROWNING_LABEL

static const struct {
    const char *kind, *remedy;
    const char *remedy_for_pgo; // NULL if it is the same
    const char *command;        // with the words that fill_in knows, or NULL
    bool is_of_labels;          // and not of objects
} sorts[FINDING_SORTS] = {
    [FINDING_DAMAGED] = {"damaged",
                         "Remove the file and run the programs again. Through 'gcdafs "
                         "run' or a mount, a killed program cannot damage one.",
                         .command = "rm FILE"},
    [FINDING_UNKNOWN_VERSION] = {"unknown-version",
                                 "The file may well be sound, but was not checked. Read it with "
                                 "the tools of its own compiler, or with a newer gcdafs."},
    [FINDING_HIDDEN_COUNTS] = {"hidden-counts", "Run the current build, or show the other.",
                               "Train the current build, or show the other.",
                               "gcdafs set DIR --match GLOB build=busiest"},
    [FINDING_SHARD_LEFT_OUT] = {"shard-left-out",
                                "Build all shards from the same source and flags. If only comments "
                                "or constants differ, add them all the same.",
                                .command = "gcdafs set DIR rebuild=add"},
    [FINDING_WIPED] = {"wiped",
                       "Reports show code that ran as not run. Give each build of the source its "
                       "own object name, then run again from empty.",
                       "The compiler would take all its code for cold. Give each build of the "
                       "source its own object name, then train again from empty.",
                       "gcdafs reset DIR"},
    [FINDING_WRONG_RUNS] = {"run-count",
                            "It was rebuilt or reset during training. Train again from empty.",
                            .command = "gcdafs reset DIR"},
    [FINDING_MIXED_COMPILERS] = {"mixed-compilers",
                                 "A compiler and its gcov read only their own version. Rebuild "
                                 "with one, or convert with 'gcdafs carry'."},
    [FINDING_MIXED_KINDS] = {"mixed-instrumentation",
                             "default.profdata holds only the kind that ran last. Give each kind a "
                             "directory of its own, or reset.",
                             .command = "gcdafs reset DIR"},
    [FINDING_ALTERNATING_BUILDS] = {"alternating-builds",
                                    "Give each build its own object name or -fprofile-dir. The "
                                    "counts of both are in DIR/.builds."},
    [FINDING_DAMAGED_NOTES] = {"damaged-notes", "Compile the object again, and run it."},
    [FINDING_STAMP_MISMATCH] =
        {"stamp-mismatch",
         "gcov will report 0%. Run the current build, or put back the notes of the one that ran."},
    [FINDING_NEGATIVE_FLOW] =
        {"negative-flow",
         "Threads lost updates, or were running at exit. Compile with -fprofile-update=atomic; "
         "-fprofile-correction lets the compiler use these counts."},
    [FINDING_REJECTED_DUMP] = {"rejected-dump",
                               "Those counts are missing, and the rest is intact. "
                               "Run the program again. The log has the details.",
                               .command = "gcdafs log DIR --kind reject"},
    [FINDING_WRAPPED] = {"sum-max-wrapped",
                         "GCC would take all code for hot. In a gcdafs directory, the files of "
                         "that program are repaired.",
                         .command = "gcdafs run PLAIN -- true"},
    [FINDING_WRONG_NAME] =
        {"wrong-name", "That object was built without its profile. Build it in the same directory "
                       "and with the same -o as for the training. If only the directory has moved, "
                       "give -fprofile-use a renamed copy of the profile."},
    [FINDING_NO_SUCH_VIEW] = {"wrong-name",
                              "That build had no profile. Give -fprofile-use a snapshot or label "
                              "that exists; it shows only while the directory is mounted.",
                              .command = "gcdafs snapshots DIR"},
    [FINDING_SHADOWED] = {"shadowed", "A run outside gcdafs has left that file. Remove it and "
                                      "build again, or name the directory in -fprofile-use=DIR."},
    [FINDING_DROWNING_LABEL] =
        {"drowning-label",
         "The compiler takes the code of the short labels for cold, and optimises it for size. If "
         "they matter too, balance the labels and check again.",
         .is_of_labels = true},
    [FINDING_STRAY_LABEL] =
        {"stray-label",
         "Code that only starts the program weighs as much as a whole workload. "
         "Leave that label out or, if it is a workload, make it run longer.",
         .is_of_labels = true},
    [FINDING_UNKNOWN_LABEL] =
        {"unknown-label",
         "That weight has no effect. Correct it or remove it, unless the label is yet to run.",
         .is_of_labels = true},
    [FINDING_CAPPED] = {"sum-max-capped",
                        "Fine: GCC takes somewhat more code for hot. The view shows the most that "
                        "a file can hold, and not a value that has wrapped."},
    [FINDING_TRAINED_LATE] = {"not-found", "That object was built before its profile was there. "
                                           "Build it again, from a new snapshot if you use one."},
    [FINDING_ODD_RUNS] = {"odd-run-count",
                          "Fine after an edit, or for a part of a profile. Otherwise run "
                          "everything again from empty.",
                          "Fine for a part of a profile. Otherwise an object was rebuilt or reset "
                          "during training: train again from empty."},
    [FINDING_COUNTS_BEFORE_EDIT] =
        {"hidden-counts",
         "Fine after an edit: those counts are of the earlier code. Run what reaches it again."},
    [FINDING_EDIT_UNDONE] = {"alternating-builds",
                             "Fine if an edit was undone, or an older program still ran. The "
                             "counts of both are in DIR/.builds."},
    [FINDING_OTHER_COMPILER] =
        {"mixed-compilers",
         "Fine for separate builds. Read each with the tools of its own compiler."},
    [FINDING_INEXACT_FLOW] =
        {"negative-flow", "Normal with threads and signals; those functions' counts are inexact. "
                          "-fprofile-update=atomic stops threads from losing updates."},
    [FINDING_NOT_FOUND] = {"not-found",
                           "Fine if it holds only data, if no trained program links it, or if it "
                           "has its trained name again. Otherwise train a program that links it."},
    [FINDING_STALE_LABELS] = {"stale-labels",
                              "List those labels, and rerun them with 'gcdafs run --replace'.",
                              .command = "gcdafs stale PROFILE"},
    [FINDING_RECOMPILED] =
        {"recompiled", "The counts are of an earlier build. Run the current one.",
         "The profile is of an earlier build. Train the current one, or use 'gcdafs carry'."},
    [FINDING_ALL_ZERO] = {"all-zero", "Fine if no test is meant to reach it.",
                          "Fine if training does not need it. PGO optimises it for size, unless "
                          "you give -fprofile-partial-training."},
    [FINDING_LOSSY_VALUES] = {"lossy-values",
                              "Normal for sites with many values. The compiler ignores them under "
                              "-fprofile-reproducible=parallel-runs."},
};

typedef struct {
    char *object, *cause;
    char *command; // NULL if there is none
} Finding;

struct Findings {
    const Profile *profile;
    char *directory;
    pthread_mutex_t lock; // It guards `lists`.
    GPtrArray *lists[FINDING_SORTS];
    atomic_bool for_pgo;
};

static void finding_free(void *data)
{
    Finding *finding = data;
    g_free(finding->object);
    g_free(finding->cause);
    g_free(finding->command);
    g_free(finding);
}

// The shorter spelling of a path, which cannot pass for an option.
static char *as_operand(const char *path)
{
    g_autofree char *here = realpath(".", NULL);
    const char *below = here ? path_below(path, here) : NULL;
    return g_strdup(g_strcmp0(path, here) == 0 ? "." : below && *below != '-' ? below : path);
}

Findings *findings_new(const Profile *profile)
{
    const StoredProfile *stored = profile_stored(profile);
    Findings *findings = g_new0(Findings, 1);
    findings->profile = profile;
    findings->directory = stored ? as_operand(stored->reader->client.home.path) : NULL;
    pthread_mutex_init(&findings->lock, NULL);
    for (FindingSort sort = 0; sort < FINDING_SORTS; sort++)
        findings->lists[sort] = g_ptr_array_new_with_free_func(finding_free);
    return findings;
}

void findings_free(Findings *findings)
{
    for (FindingSort sort = 0; sort < FINDING_SORTS; sort++)
        g_ptr_array_unref(findings->lists[sort]);
    g_free(findings->directory);
    g_free(findings);
}

const char *findings_directory(const Findings *findings)
{
    return findings->directory;
}

static char *glob_for(const Profile *profile, const char *object)
{
    g_autofree char *path = g_strconcat(profile->prefix, object, NULL);
    GString *glob = g_string_new(NULL);
    for (const char *at = path; *at; at++)
        g_string_append_printf(glob, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
    return g_string_free(glob, FALSE);
}

// One word of a sort's command, or NULL if this profile has no such thing.
static char *fill_in(const Findings *findings, const char *word, const char *object)
{
    const Profile *profile = findings->profile;
    const char *on_disk = profile->directory ? profile->real_directory : NULL;
    if (g_str_equal(word, "DIR"))
        return g_strdup(findings->directory);
    if (g_str_equal(word, "PLAIN"))
        return on_disk && !findings->directory && !profile->is_file ? as_operand(on_disk) : NULL;
    if (g_str_equal(word, "FILE")) {
        g_autofree char *path = on_disk ? g_build_filename(on_disk, object, NULL) : NULL;
        return path ? as_operand(path) : NULL;
    }
    if (g_str_equal(word, "GLOB"))
        return glob_for(profile, object);
    return g_strdup(g_str_equal(word, "PROFILE") ? profile->name : word);
}

static char *command_of_sort(const Findings *findings, FindingSort sort, const char *object)
{
    if (!sorts[sort].command)
        return NULL;
    g_auto(GStrv) words = g_strsplit(sorts[sort].command, " ", -1);
    g_autoptr(GString) command = g_string_new(words[0]);
    for (char **word = words + 1; *word; word++) {
        g_autofree char *filled = fill_in(findings, *word, object);
        if (!filled)
            return NULL;
        command_line_add(command, "%s", filled);
    }
    return g_strdup(command->str);
}

static void G_GNUC_PRINTF(5, 0) add(Findings *findings, FindingSort sort, const GString *command,
                                    const char *object, const char *format, va_list values)
{
    Finding *finding = g_new(Finding, 1);
    *finding =
        (Finding){g_strdup(object), g_strdup_vprintf(format, values),
                  command ? g_strdup(command->str) : command_of_sort(findings, sort, object)};
    pthread_mutex_lock(&findings->lock);
    g_ptr_array_add(findings->lists[sort], finding);
    pthread_mutex_unlock(&findings->lock);
}

void findings_add(Findings *findings, FindingSort sort, const char *object, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    add(findings, sort, NULL, object, format, values);
    va_end(values);
}

void findings_add_with(Findings *findings, FindingSort sort, const GString *command,
                       const char *object, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    add(findings, sort, command, object, format, values);
    va_end(values);
}

void findings_are_for_pgo(Findings *findings)
{
    findings->for_pgo = true;
}

static const char *remedy_of(const Findings *findings, FindingSort sort)
{
    return findings->for_pgo && sorts[sort].remedy_for_pgo ? sorts[sort].remedy_for_pgo
                                                           : sorts[sort].remedy;
}

static uint64_t count_between(const Findings *findings, FindingSort first, FindingSort end)
{
    uint64_t count = 0;
    for (FindingSort sort = first; sort < end; sort++)
        count += findings->lists[sort]->len;
    return count;
}

uint64_t findings_faults(const Findings *findings)
{
    return count_between(findings, 0, FIRST_NOTE);
}

uint64_t findings_remarks(const Findings *findings)
{
    return count_between(findings, FIRST_NOTE, FINDING_SORTS);
}

static int by_object(gconstpointer a, gconstpointer b)
{
    return strcmp((*(Finding *const *)a)->object, (*(Finding *const *)b)->object);
}

json_t *findings_json(Findings *findings)
{
    json_t *json = json_array();
    for (FindingSort sort = 0; sort < FINDING_SORTS; sort++) {
        g_ptr_array_sort(findings->lists[sort], by_object);
        FOR_EACH (const Finding, finding, findings->lists[sort])
            json_array_append_new(
                json, json_pack("{ss sb so so ss so}", "kind", sorts[sort].kind, "fault",
                                sort < FIRST_NOTE, "object", json_text(finding->object), "cause",
                                json_text(finding->cause), "remedy", remedy_of(findings, sort),
                                "command", json_text(finding->command)));
    }
    return json;
}

static void print_commands(const GPtrArray *list, uint64_t top)
{
    g_autoptr(GHashTable) printed = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < list->len && g_hash_table_size(printed) < top; i++) {
        char *command = ((const Finding *)list->pdata[i])->command;
        if (command && g_hash_table_add(printed, command))
            print_line("    %s", command);
    }
}

void findings_print(Findings *findings, uint64_t top)
{
    for (FindingSort sort = 0; sort < FINDING_SORTS; sort++) {
        GPtrArray *list = findings->lists[sort];
        if (list->len == 0)
            continue;
        const char *colour = sort < FIRST_NOTE ? "\033[1;31m" : "\033[33m";
        printf("%s%s%s: %s\n", output_has_colour() ? colour : "",
               sort < FIRST_NOTE ? "fault" : "note", output_has_colour() ? "\033[0m" : "",
               sorts[sort].kind);
        g_ptr_array_sort(list, by_object);
        g_autoptr(Table) table = table_new("\t");
        for (guint i = 0; i < MIN(list->len, top); i++) {
            const Finding *finding = list->pdata[i];
            g_autofree char *path = name_unmangled_path(finding->object);
            table_cell(table, "  %s", sorts[sort].is_of_labels ? finding->object : path);
            table_cell(table, "%s", finding->cause);
        }
        table_print(table);
        if (list->len > top)
            printf("  and %" PRIu64 " more\n", list->len - top);
        printf("  %s\n", remedy_of(findings, sort));
        print_commands(list, top);
        putchar('\n');
    }
}
