#include "tools/inspect/findings.h"

#include "tools/cli/output.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#define FIRST_NOTE FINDING_ODD_RUNS

static const struct {
    const char *kind, *remedy;
    const char *remedy_for_pgo; // NULL if it is the same
} sorts[FINDING_SORTS] = {
    [FINDING_DAMAGED] = {"damaged", "Remove the file and run the programs again. Through 'gcdafs "
                                    "run' or a mount, a killed program cannot damage one."},
    [FINDING_UNKNOWN_VERSION] = {"unknown-version",
                                 "The file may well be sound, but was not checked. Read it with "
                                 "the tools of its own compiler, or with a newer gcdafs."},
    [FINDING_HIDDEN_COUNTS] =
        {"hidden-counts",
         "Run the current build, or show the other: 'gcdafs set DIR --match OBJECT build=busiest'.",
         "Train the current build, or show the other: 'gcdafs set DIR --match OBJECT "
         "build=busiest'."},
    [FINDING_SHARD_LEFT_OUT] = {"shard-left-out",
                                "Build all shards from the same source and flags. If only comments "
                                "or constants differ, 'gcdafs set DIR rebuild=add' adds them."},
    [FINDING_WIPED] = {"wiped",
                       "Reports show code that ran as not run. Give each build of the source its "
                       "own object name, then run again from empty.",
                       "The compiler would take all its code for cold. Give each build of the "
                       "source its own object name, then train again from empty."},
    [FINDING_WRONG_RUNS] = {"run-count",
                            "It was rebuilt or reset during training. Train again from empty."},
    [FINDING_MIXED_COMPILERS] = {"mixed-compilers",
                                 "A compiler and its gcov read only their own version. Rebuild "
                                 "with one, or convert with 'gcdafs carry'."},
    [FINDING_MIXED_KINDS] = {"mixed-instrumentation",
                             "default.profdata holds only the kind that ran last. Give each kind a "
                             "directory of its own, or reset."},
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
    [FINDING_REJECTED_DUMP] = {"rejected-dump", "Those counts are missing, and the rest is intact. "
                                                "Run the program again; see 'gcdafs log DIR'."},
    [FINDING_WRONG_NAME] = {"wrong-name",
                            "That object was built without its profile. Build in the directory "
                            "that was trained, or rename with 'gcdafs merge --map OLD=NEW'."},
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
                           "Fine if no trained program links it. Otherwise train one."},
    [FINDING_STALE_LABELS] =
        {"stale-labels", "Rerun the labels that 'gcdafs stale' lists with 'gcdafs run --replace'."},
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

struct Findings {
    pthread_mutex_t lock; // It guards `lists`.
    // Each item is the object, a NUL and the cause.
    GPtrArray *lists[FINDING_SORTS];
    atomic_bool for_pgo;
};

Findings *findings_new(void)
{
    Findings *findings = g_new0(Findings, 1);
    pthread_mutex_init(&findings->lock, NULL);
    for (FindingSort sort = 0; sort < FINDING_SORTS; sort++)
        findings->lists[sort] = g_ptr_array_new_with_free_func(g_free);
    return findings;
}

void findings_free(Findings *findings)
{
    for (FindingSort sort = 0; sort < FINDING_SORTS; sort++)
        g_ptr_array_unref(findings->lists[sort]);
    g_free(findings);
}

void findings_add(Findings *findings, FindingSort sort, const char *object, const char *format, ...)
{
    GString *item = g_string_new_len(object, (gssize)strlen(object) + 1);
    va_list values;
    va_start(values, format);
    g_string_append_vprintf(item, format, values);
    va_end(values);
    pthread_mutex_lock(&findings->lock);
    g_ptr_array_add(findings->lists[sort], g_string_free(item, FALSE));
    pthread_mutex_unlock(&findings->lock);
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

static const char *cause_of(const char *item)
{
    return item + strlen(item) + 1;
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
    return strcmp(*(char *const *)a, *(char *const *)b);
}

json_t *findings_json(Findings *findings)
{
    json_t *json = json_array();
    for (FindingSort sort = 0; sort < FINDING_SORTS; sort++) {
        g_ptr_array_sort(findings->lists[sort], by_object);
        FOR_EACH (const char, item, findings->lists[sort])
            json_array_append_new(
                json, json_pack("{ss sb so so ss}", "kind", sorts[sort].kind, "fault",
                                sort < FIRST_NOTE, "object", json_text(item), "cause",
                                json_text(cause_of(item)), "remedy", remedy_of(findings, sort)));
    }
    return json;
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
            table_cell(table, "  %s", (const char *)list->pdata[i]);
            table_cell(table, "%s", cause_of(list->pdata[i]));
        }
        table_print(table);
        if (list->len > top)
            printf("  and %" PRIu64 " more\n", list->len - top);
        printf("  %s\n\n", remedy_of(findings, sort));
    }
}
