#include "tools/cli/report.h"
#include "tools/commands/all.h"
#include "tools/inspect/snapshot_summaries.h"

static json_t *describe(const Snapshot *snapshot)
{
    return json_pack("{so sI so sb so}", "name", json_text(snapshot->name), "time",
                     (json_int_t)(snapshot->time / NS_PER_SECOND), "reason",
                     json_text(snapshot->reason), "automatic", snapshot->automatic, "added_bytes",
                     json_count(snapshot->added));
}

static int run(const Arguments *arguments)
{
    g_auto(Reader) reader = READER_INIT;
    if (reader_open(&reader, arguments->operands[0], false) < 0)
        return EXIT_FAILED;
    const bool as_json = option_given(arguments, "json");
    g_autoptr(json_t) summaries = snapshot_summaries(&reader);
    g_autoptr(json_t) list = json_array();
    for (guint i = 0; i < reader.snapshots->len; i++) {
        const Snapshot *snapshot = reader.snapshots->pdata[i];
        json_t *row = describe(snapshot);
        json_object_update(row, json_array_get(summaries, i));
        if (!as_json)
            json_object_update_new(row, json_pack("{ss ss}", "time", time_text(snapshot->time).text,
                                                  "added", size_text(snapshot->added).text));
        json_array_append_new(list, row);
    }
    if (as_json)
        print_json(list);
    else if (reader.snapshots->len)
        report_list(NULL, list, 0,
                    "NAME=name\tTIME=time\tREASON=reason\t>RUNS=runs\t>ADDED=added\t"
                    "CONTENT=content_id\t>OVERLAP=overlap");
    else
        print_line("There are no snapshots.");
    return EXIT_FINE;
}

const Command snapshots_command = {
    .name = "snapshots",
    .operands = "DIR",
    .fewest = 1,
    .most = 1,
    .summary = "list the snapshots, oldest first",
    .details = "ADDED is the disk space that the snapshot added. CONTENT is an id that depends "
               "only on the names and bytes of its profile files. OVERLAP says how alike it is to "
               "the snapshot before, as in 'gcdafs diff'. When that stays near 100%, more of the "
               "same training changes nothing.\n\n"
               "The first listing reads each new snapshot. Later listings reuse the result.",
    .options = (const Option[]){JSON_OPTION, {0}},
    .run = run,
};
