#include "fs/reader.h"
#include "tools/commands/all.h"
#include "tools/output.h"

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
    g_autoptr(json_t) list = json_array();
    g_autoptr(Table) table = table_new("name\ttime\treason\t>added");
    FOR_EACH (const Snapshot, snapshot, reader.snapshots) {
        json_array_append_new(list, describe(snapshot));
        table_cell(table, "%s", snapshot->name);
        table_cell(table, "%s", time_text(snapshot->time).text);
        table_cell(table, "%s", snapshot->reason);
        table_cell(table, "%s", size_text(snapshot->added).text);
    }
    if (option_given(arguments, "json"))
        print_json(list);
    else if (reader.snapshots->len)
        table_print(table);
    else
        print_line("There are no snapshots.");
    return EXIT_FINE;
}

const Command snapshots_command = {
    "snapshots",
    "DIR",
    1,
    1,
    "list the snapshots, oldest first",
    NULL,
    (const Option[]){JSON_OPTION, {0}},
    run,
};
