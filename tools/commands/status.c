#include "fs/service/status.h"
#include "fs/service/client.h"
#include "tools/cli/output.h"
#include "tools/cli/status_text.h"
#include "tools/commands/all.h"
#include "tools/inspect/stale_labels.h"

#include <inttypes.h>

static void add_row(Table *table, const char *name, const char *text)
{
    table_cell(table, "%s", name);
    table_cell(table, "%s", text);
}

static void add_count(Table *table, const json_t *status, const char *name, const char *key,
                      const char *remark)
{
    if (!json_count_at(status, key))
        return;
    table_cell(table, "%s", name);
    table_cell(table, "%" PRIu64 "%s", json_count_at(status, key), remark);
}

static void add_state(Table *table, const json_t *status)
{
    table_cell(table, "directory");
    if (json_flag_at(status, "mounted"))
        table_cell(table, "%s, mounted (pid %" PRIu64 ")", json_text_at(status, "directory"),
                   json_count_at(status, "pid"));
    else
        table_cell(table, "%s, not mounted", json_text_at(status, "directory"));
    g_autofree char *counts = status_counts_text(status);
    add_row(table, "counts", counts);
    add_count(table, status, "labels", "labels", "");
    add_count(table, status, "stale", "stale_labels", "; " STALE_REMEDY);
    add_count(table, status, "never ran", "never_ran", " of the compiled sources");
    add_count(table, status, "rebuilt", "outdated",
              ", not run since; the old counts are in .builds");
    add_count(table, status, "no notes", "without_notes",
              "; reports need -ftest-coverage, or notes=BUILDDIR");
    const json_t *searched = json_object_get(status, "notes_directories");
    for (size_t i = 0; i < json_array_size(searched); i++)
        add_row(table, i ? "" : "notes from", json_string_value(json_array_get(searched, i)));
    const json_t *left_out = json_object_get(status, "notes_not_searched");
    for (size_t i = 0; i < json_array_size(left_out); i++) {
        table_cell(table, "%s", i ? "" : "not searched");
        table_cell(table,
                   "%s, which is no build directory; for code that never ran, set notes=BUILDDIR",
                   json_string_value(json_array_get(left_out, i)));
    }
}

static void add_store(Table *table, const json_t *status)
{
    const json_t *settings = json_object_get(status, "settings");
    table_cell(table, "policy");
    table_cell(table, "%s%s", json_text_at(json_object_get(settings, "all"), "policy"),
               json_object_size(json_object_get(settings, "globs")) ? ", and settings by glob"
                                                                    : "");
    const char *latest = json_text_at(status, "latest");
    table_cell(table, "snapshots");
    table_cell(table, "%" PRIu64 "%s%s", json_count_at(status, "snapshots"),
               latest ? "; latest is " : "", latest ? latest : "");
    add_row(table, "store", size_text(json_count_at(status, "store_bytes")).text);
}

static void add_troubles(Table *table, const json_t *status)
{
    add_count(table, status, "rejected", "rejected", "; 'gcdafs log --kind reject' says why");
    add_count(table, status, "no label", "unknown_labels", " dumps; see .gcdafs/daemon.log");
    add_count(table, status, "damaged", "damaged", "; 'gcdafs verify' names them");
    add_count(table, status, "long names", "long_names", "; they show only while mounted");
    add_count(table, status, "crashes", "restarts", "; see .gcdafs/daemon.log");
    if (json_text_at(status, "problem"))
        add_row(table, "problem", json_text_at(status, "problem"));
}

static int run(const Arguments *arguments)
{
    g_autoptr(json_t) status = NULL;
    const int error = client_request(arguments->operands[0], "status", NULL, &status);
    if (!status)
        return EXIT_FAILED;
    if (option_given(arguments, "json")) {
        print_json(status);
    } else {
        g_autoptr(Table) table = table_new("\t");
        add_state(table, status);
        add_store(table, status);
        add_troubles(table, status);
        table_print(table);
    }
    return json_text_at(status, "problem") ? EXIT_FAILED : exit_status(error);
}

const Command status_command = {
    "status",
    "DIR",
    1,
    1,
    "say what DIR holds, and whether anything is wrong",
    "The exit status is 1 while counts cannot be saved, as on a full disk, or while memory is "
    "short.",
    (const Option[]){JSON_OPTION, {0}},
    run,
};
