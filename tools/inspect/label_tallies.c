#include "tools/inspect/label_tallies.h"

uint32_t profile_label_count(const Profile *profile)
{
    return profile->viewpoint.labels ? labels_count(profile->viewpoint.labels) : 1;
}

const char *profile_label_name(const Profile *profile, LabelId label)
{
    return profile->viewpoint.labels ? labels_name(profile->viewpoint.labels, label) : "default";
}

static void mark_label(const Build *build, const StoredTally *stored, uint64_t weight,
                       void *present)
{
    (void)build, (void)weight;
    ((bool *)present)[stored->key.label] = true;
}

static Choice choose_unweighted(const Profile *profile, const ProfileEntry *entry)
{
    Choice choice = profile_choose(profile, entry);
    choice.rules.policy = POLICY_SUM;
    choice.rules.weighted_sections = 0;
    return choice;
}

void profile_mark_labels(const Profile *profile, const ProfileEntry *entry, bool *present)
{
    if (entry->object) {
        const Choice choice = choose_unweighted(profile, entry);
        choice_each_tally(&choice, mark_label, present);
    } else if (entry->has_counts) {
        present[DEFAULT_LABEL] = true;
    }
}

void reading_each_label(const Reading *reading, LabelVisitor *visit, void *context)
{
    reading_each_label_of(reading, NULL, visit, context);
}

void reading_each_label_of(const Reading *reading, const bool *wanted, LabelVisitor *visit,
                           void *context)
{
    if (!reading->has_layout || (!reading->entry->object && wanted && !wanted[DEFAULT_LABEL]))
        return;
    if (!reading->entry->object) {
        g_autoptr(Tally) tally = tally_new(&reading->counts.layout);
        tally_add_counts(tally, &reading->counts);
        visit(DEFAULT_LABEL, tally, context);
        return;
    }
    Choice choice = choose_unweighted(reading->profile, reading->entry);
    const uint32_t count = profile_label_count(reading->profile);
    g_autofree bool *present = g_new0(bool, count);
    choice_each_tally(&choice, mark_label, present);
    for (LabelId label = 0; label < count; label++) {
        if (!present[label] || (wanted && !wanted[label]))
            continue;
        choice.viewpoint.only_label = label;
        g_auto(Merged) merged = choice_merge(&choice);
        visit(label, merged.tally, context);
    }
}

uint32_t *reading_locate_functions(const Reading *reading)
{
    const GArray *functions = reading->notes.functions;
    uint32_t *indices = g_new(uint32_t, functions->len);
    for (guint i = 0; i < functions->len; i++)
        indices[i] = NOT_DUMPED;
    for (uint32_t f = 0; f < reading->counts.layout.function_count; f++) {
        const NotesFunction *named =
            notes_find(&reading->notes, &reading->counts.layout.functions[f]);
        if (named)
            indices[named - (const NotesFunction *)functions->data] = f;
    }
    return indices;
}

bool reading_solve_tallied(Reading *reading, const NotesFunction *named, const Tally *tally,
                           uint32_t function)
{
    const uint32_t record = tally->layout->functions[function].first_record;
    return flow_build(&reading->flow, &reading->notes, named) &&
           flow_solve_tallied(&reading->flow, tally->blocks[record].counters,
                              tally->layout->records[record].size);
}
