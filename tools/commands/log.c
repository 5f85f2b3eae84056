#include "fs/service/reader.h"
#include "tools/cli/output.h"
#include "tools/commands/all.h"

#include <fnmatch.h>
#include <inttypes.h>

typedef struct {
    const char *kind, *label, *command; // each may be NULL
    int64_t since;
} Filter;

static const char *label_of(const Event *event)
{
    const bool has_one = event->kind == EVENT_RUN || event->kind == EVENT_REJECT;
    if (event->label && *event->label)
        return event->label;
    return has_one ? "default" : NULL;
}

static bool matches(const char *glob, const char *text)
{
    return !glob || (text && (g_str_equal(glob, text) || fnmatch(glob, text, 0) == 0));
}

static bool passes(const Filter *filter, const Event *event)
{
    return event->time >= filter->since && matches(filter->kind, event_names[event->kind]) &&
           matches(filter->label, label_of(event)) && matches(filter->command, event->command);
}

static json_t *describe(const Event *event)
{
    return json_pack("{sI ss si so so so so so}", "time", (json_int_t)(event->time / NS_PER_SECOND),
                     "kind", event_names[event->kind], "pid", event->pid, "command",
                     json_text(event->command), "label", json_text(label_of(event)), "objects",
                     json_count(event->objects), "rejected", json_count(event->rejected), "detail",
                     json_text(event->detail));
}

static void add_row(Table *table, const Event *event)
{
    table_cell(table, "%s", time_text(event->time).text);
    table_cell(table, "%s", event_names[event->kind]);
    table_cell(table, "%d", event->pid);
    table_cell(table, "%s", event->command ? event->command : "?");
    table_cell(table, "%s", label_of(event) ? label_of(event) : "");
    table_cell(table, "%.0" PRIu64, event->objects);
    if (event->kind == EVENT_RUN && event->rejected)
        table_cell(table, "%" PRIu64 " rejected", event->rejected);
    else
        table_cell(table, "%s%s", event->detail ? event->detail : "",
                   event->detail && event->objects > 1 && event->kind != EVENT_IMPORT ? ", ..."
                                                                                      : "");
}

static bool read_filter(const Arguments *arguments, Filter *filter)
{
    *filter = (Filter){option_value(arguments, "kind"), option_value(arguments, "label"),
                       option_value(arguments, "command"), 0};
    const char *names[EVENT_KINDS + 1] = {0};
    memcpy(names, event_names, sizeof event_names);
    if (filter->kind && !g_strv_contains(names, filter->kind)) {
        g_autofree char *list = g_strjoinv(", ", (char **)names);
        usage_error(arguments->command, "unknown kind '%s'; use one of %s", filter->kind, list);
        return false;
    }
    const char *since = option_value(arguments, "since");
    uint64_t seconds = 0;
    if (since && !duration_parse(since, &seconds)) {
        usage_error(arguments->command, "--since takes a time such as 90s, 15m or 2d, not '%s'",
                    since);
        return false;
    }
    filter->since = since ? now() - (int64_t)seconds * NS_PER_SECOND : 0;
    return true;
}

static int run(const Arguments *arguments)
{
    Filter filter;
    uint64_t last = UINT32_MAX;
    if (!read_filter(arguments, &filter) || !option_number(arguments, "last", &last))
        return EXIT_USAGE;
    g_auto(Reader) reader = READER_INIT;
    g_autoptr(GPtrArray) events = NULL;
    if (reader_open(&reader, arguments->operands[0], false) < 0 ||
        store_load_events(reader.store, &events) < 0)
        return EXIT_FAILED;

    uint64_t left = 0;
    FOR_EACH (const Event, event, events)
        left += passes(&filter, event);
    g_autoptr(json_t) list = json_array();
    g_autoptr(Table) table = table_new("time\twhat\t>pid\tcommand\tlabel\t>objects\t");
    FOR_EACH (const Event, event, events) {
        if (!passes(&filter, event) || left-- > last)
            continue;
        json_array_append_new(list, describe(event));
        add_row(table, event);
    }
    if (option_given(arguments, "json"))
        print_json(list);
    else if (json_array_size(list))
        table_print(table);
    return EXIT_FINE;
}

const Command log_command = {
    "log",
    "DIR",
    1,
    1,
    "list the runs, resets and other events, newest last",
    "Prints a line for each run, rejected dump, reset, replacement, restore, snapshot and import. "
    "It also lists each process under 'gcdafs run' that left no counts (lost), and the first file "
    "of an unknown version (unknown). The last 20,000 lines are kept. The log holds a program's "
    "name and label, but never its arguments or environment.",
    (const Option[]){
        {"kind", 0, "KIND",
         "only run, reject, reset, replace, restore, snapshot, import, lost or unknown"},
        {"label", 0, "GLOB", "only these labels"},
        {"command", 0, "GLOB", "only these programs"},
        {"since", 0, "TIME", "only the last TIME, such as 15m"},
        {"last", 'n', "N", "only the last N lines"},
        JSON_OPTION,
        {0},
    },
    run,
};
