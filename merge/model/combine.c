#include "merge/model/combine.h"

#include "merge/formats/format.h"
#include "merge/formats/notes.h"

static void variant_free(void *data)
{
    Variant *variant = data;
    g_clear_pointer(&variant->pending, tally_free);
    tally_free(variant->tally);
    layout_free(variant->layout);
    g_bytes_unref(variant->notes);
    g_free(variant);
}

Combined *combined_new(Rules rules)
{
    const Combined combined = {rules, g_ptr_array_new_with_free_func(variant_free)};
    return g_memdup2(&combined, sizeof combined);
}

void combined_free(Combined *combined)
{
    g_ptr_array_unref(combined->variants);
    g_free(combined);
}

static bool has_notes_for(const Variant *variant, const Counts *counts)
{
    return variant->notes && variant->stamp == counts->stamp &&
           layout_matches(variant->layout, &counts->layout);
}

bool combined_wants_notes(const Combined *combined, const Counts *counts)
{
    if (layout_stamp_is_unique(&counts->layout, counts->stamp))
        FOR_EACH (const Variant, variant, combined->variants)
            if (has_notes_for(variant, counts))
                return false;
    return true;
}

bool combined_knows_notes(const Combined *combined, const Counts *counts, GBytes *notes)
{
    FOR_EACH (const Variant, variant, combined->variants)
        if (has_notes_for(variant, counts) && g_bytes_equal(variant->notes, notes))
            return true;
    return false;
}

// Inputs come from many machines, so whatever is not known of them does not speak against adding.
// Hashing takes time, and tells nothing unless there are other notes that differ.
static NotesId identify(GBytes *file, uint64_t sources, GBytes *other)
{
    if (!file)
        return NOTES_UNSEEN;
    NotesId id = {.size = (uint32_t)g_bytes_get_size(file)};
    g_auto(Notes) notes = {0};
    if (other && !g_bytes_equal(file, other) && !notes_parse(&notes, span_of_bytes(file)).kind)
        id = notes_identify(&notes, span_of_bytes(file));
    id.sources = MAX(sources, SOURCES_UNSEEN);
    return id;
}

static bool may_add(Rebuild rebuild, const Variant *variant, const Contribution *contribution)
{
    // Hashes of sources can be compared only if both sides have one.
    const bool hashed = MIN(variant->sources, contribution->sources) > SOURCES_UNSEEN;
    const NotesId held =
        identify(variant->notes, hashed ? variant->sources : 0, contribution->notes);
    const NotesId offered =
        identify(contribution->notes, hashed ? contribution->sources : 0, variant->notes);
    const Counts *counts = contribution->counts;
    return builds_may_add(rebuild, (Compilation){variant->layout, variant->stamp, &held},
                          (Compilation){&counts->layout, counts->stamp, &offered});
}

static Variant *variant_for(Combined *combined, const Contribution *contribution)
{
    FOR_EACH (Variant, variant, combined->variants)
        if (may_add(combined->rules.rebuild, variant, contribution))
            return variant;
    Variant *variant = g_new(Variant, 1);
    *variant = (Variant){.layout = layout_copy(&contribution->counts->layout),
                         .stamp = contribution->counts->stamp,
                         .first_dump = contribution->time,
                         .last_dump = contribution->time,
                         .input = contribution->input};
    variant->tally = tally_new(variant->layout);
    g_ptr_array_add(combined->variants, variant);
    return variant;
}

static void move_to_layout(Tally **tally, const Layout *layout)
{
    g_autoptr(Tally) old = *tally;
    if (old) {
        *tally = tally_new(layout);
        tally_add(*tally, old, 1);
    }
}

static void fill_placeholders(Variant *variant, const Layout *from)
{
    Layout *full = layout_completed(variant->layout, from);
    if (!full)
        return;
    move_to_layout(&variant->tally, full);
    move_to_layout(&variant->pending, full);
    layout_free(variant->layout);
    variant->layout = full;
}

// The stamp is that of the build dumped last, but one with notes goes before any without.
static void take_stamp(Variant *variant, const Contribution *contribution)
{
    const uint32_t stamp = contribution->counts->stamp;
    int lead = COMPARE(contribution->notes != NULL, variant->notes != NULL);
    if (lead == 0)
        lead = COMPARE(contribution->time, variant->last_dump);
    if (lead > 0 || (lead == 0 && stamp > variant->stamp)) {
        g_bytes_unref(variant->notes);
        variant->notes = contribution->notes ? g_bytes_ref(contribution->notes) : NULL;
        variant->stamp = stamp;
    }
    if (contribution->notes)
        variant->sources = MAX(variant->sources, contribution->sources);
    variant->first_dump = MIN(variant->first_dump, contribution->time);
    variant->last_dump = MAX(variant->last_dump, contribution->time);
}

void combined_add(Combined *combined, const Contribution *contribution)
{
    Variant *variant = variant_for(combined, contribution);
    take_stamp(variant, contribution);
    fill_placeholders(variant, &contribution->counts->layout);
    const bool direct = contribution->weight == 1 && combined->rules.policy != POLICY_PEAK;
    if (!direct && !variant->pending)
        variant->pending = tally_new(variant->layout);
    tally_add_counts(direct ? variant->tally : variant->pending, contribution->counts);
}

void combined_end_input(Combined *combined, uint64_t weight)
{
    FOR_EACH (Variant, variant, combined->variants) {
        g_autoptr(Tally) pending = g_steal_pointer(&variant->pending);
        if (pending && combined->rules.policy == POLICY_PEAK) {
            g_autoptr(Tally) weighted = tally_new(variant->layout);
            tally_add(weighted, pending, weight);
            tally_take_peaks(variant->tally, weighted);
        } else if (pending) {
            tally_add(variant->tally, pending, weight);
        }
    }
}

static BuildActivity activity_of(const Variant *variant)
{
    return (BuildActivity){variant->first_dump, variant->last_dump, variant->tally->totals.arcs};
}

Variant *combined_choose(const Combined *combined)
{
    Variant *best = NULL;
    FOR_EACH (Variant, variant, combined->variants)
        if (!best ||
            builds_compare(combined->rules.build, activity_of(variant), activity_of(best)) > 0)
            best = variant;
    return best;
}

GBytes *combined_render(const Combined *combined, Variant *variant)
{
    if (combined->rules.reproducible)
        tally_make_reproducible(variant->tally);
    return format_write(variant->tally, variant->stamp);
}
