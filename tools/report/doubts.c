#include "tools/report/doubts.h"

#include "tools/inspect/mapped_sources.h"
#include "tools/inspect/stale_labels.h"

enum { NAMES_TOLD = 10 };

typedef enum {
    DOUBT_STALE,
    DOUBT_CHANGED,
    DOUBT_OUTDATED,
    DOUBT_NO_NOTES,
    DOUBT_UNMAPPED,
    DOUBT_UNKNOWN,
    DOUBT_NEWER,
    DOUBT_UNREADABLE,
    DOUBT_UNBUILT,
    DOUBT_UNCLOSED,
    DOUBT_CONTRADICTORY,
    DOUBTS,
} Doubt;

static const struct {
    const char *key;
    bool is_grave;
    const char *text;
} meanings[DOUBTS] = {
    {"stale_labels", true, "stale labels, whose counts are missing (" STALE_REMEDY ")"},
    {"changed_sources", true,
     "changed since it was compiled, so lines may be off (build and test again)"},
    {"outdated_objects", true, "compiled again since it ran, so it counts as not run"},
    {"objects_without_notes", true, "left out for want of its .gcno file (see --notes)"},
    {"unmapped_programs", true, UNMAPPED_MEANING},
    {"changed_without_program", true,
     "in the patch and has functions, but no program that was found has code from it (build it, "
     "give --binary, or --exclude it)"},
    {"newer_sources", false, "newer than its .gcno file or program, so lines may be off"},
    {"unreadable_sources", false,
     "counted, but its text and its exclusion markers cannot be read (see --map)"},
    {"changed_without_code", false, "in the patch, but the profile has no code from it"},
    {"unclosed_markers", false, "this START marker has no STOP, and excludes nothing"},
    {"contradictory_functions", false,
     "counters contradict each other, so counts are inexact (threads need "
     "-fprofile-update=atomic; with clang it also happens without threads)"},
};

static void add_names(json_t *list, const GPtrArray *names)
{
    FOR_EACH (const char, name, names)
        json_array_append_new(list, json_text(name));
}

void doubts_collect(Coverage *coverage, bool is_baseline)
{
    json_t *lists[DOUBTS];
    coverage->doubts = json_object();
    for (Doubt doubt = 0; doubt < DOUBTS; doubt++)
        json_object_set_new(coverage->doubts, meanings[doubt].key, lists[doubt] = json_array());
    add_names(lists[DOUBT_STALE], coverage->stale_labels);
    add_names(lists[DOUBT_OUTDATED], coverage->outdated_objects);
    add_names(lists[DOUBT_NO_NOTES], coverage->objects_without_notes);
    add_names(lists[DOUBT_UNMAPPED], coverage->unmapped_programs);
    add_names(lists[DOUBT_CONTRADICTORY], coverage->contradictions);
    if (is_baseline)
        return;
    static const Doubt of_state[] = {[SOURCE_NEWER] = DOUBT_NEWER,
                                     [SOURCE_CHANGED] = DOUBT_CHANGED,
                                     [SOURCE_UNREADABLE] = DOUBT_UNREADABLE};
    FOR_EACH (const Source, source, coverage->sources) {
        if (source->state != SOURCE_AS_COMPILED)
            json_array_append_new(lists[of_state[source->state]], json_text(source->name));
        if (source->unclosed_marker) {
            g_autofree char *place =
                g_strdup_printf("%s:%u", source->name, source->unclosed_marker);
            json_array_append_new(lists[DOUBT_UNCLOSED], json_text(place));
        }
    }
}

void doubts_add_unbuilt(Coverage *coverage, const char *name, bool is_grave)
{
    const Doubt doubt = is_grave ? DOUBT_UNKNOWN : DOUBT_UNBUILT;
    json_array_append_new(json_object_get(coverage->doubts, meanings[doubt].key), json_text(name));
}

const char *doubts_meaning(const char *key)
{
    Doubt doubt = 0;
    while (doubt < DOUBTS - 1 && !g_str_equal(meanings[doubt].key, key))
        doubt++;
    return meanings[doubt].text;
}

bool doubts_tell(const Coverage *coverage, const char *prefix)
{
    bool is_grave = false;
    for (Doubt doubt = 0; doubt < DOUBTS; doubt++) {
        const json_t *list = json_object_get(coverage->doubts, meanings[doubt].key);
        const size_t count = json_array_size(list);
        if (count == 0)
            continue;
        g_autoptr(GString) names = g_string_new(NULL);
        for (size_t i = 0; i < MIN(count, NAMES_TOLD); i++)
            g_string_append_printf(names, "%s%s", i ? ", " : "",
                                   json_string_value(json_array_get(list, i)));
        if (count > NAMES_TOLD)
            g_string_append_printf(names, " and %zu more", count - NAMES_TOLD);
        say("%s%s: %s", prefix, names->str, meanings[doubt].text);
        is_grave |= meanings[doubt].is_grave;
    }
    return is_grave;
}
