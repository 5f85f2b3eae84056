#include "merge/model/combine.h"

#include "merge/formats/gcov/write.h"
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

bool combined_wants_notes(const Combined *combined, const Dump *dump)
{
    FOR_EACH (const Variant, variant, combined->variants)
        if (variant->notes && variant->stamp == dump->stamp &&
            layout_matches(variant->layout, &dump->layout))
            return false;
    return true;
}

// The records of a notes file, without the header that says when and where it was compiled.
static GBytes *code_in(GBytes *file)
{
    const Span span = span_of_bytes(file);
    g_auto(Notes) notes = {0};
    if (notes_parse(&notes, span).kind || notes.functions->len == 0)
        return g_bytes_new(NULL, 0);
    const uint8_t *start = g_array_index(notes.functions, NotesFunction, 0).body.data;
    return g_bytes_new_static(start, span.size - (size_t)(start - span.data));
}

// The sources may be on other machines, so only notes can speak against adding two builds.
static bool may_add(Rebuild rebuild, const Variant *variant, const Contribution *contribution)
{
    if (!layout_matches(variant->layout, &contribution->dump->layout))
        return false;
    if (variant->stamp == contribution->dump->stamp || rebuild == REBUILD_ADD)
        return true;
    if (rebuild == REBUILD_FRESH || !variant->notes || !contribution->notes)
        return rebuild != REBUILD_FRESH;
    g_autoptr(GBytes) held = code_in(variant->notes);
    g_autoptr(GBytes) offered = code_in(contribution->notes);
    return g_bytes_equal(held, offered);
}

static Variant *variant_for(Combined *combined, const Contribution *contribution)
{
    FOR_EACH (Variant, variant, combined->variants)
        if (may_add(combined->rules.rebuild, variant, contribution))
            return variant;
    Variant *variant = g_new(Variant, 1);
    *variant = (Variant){.layout = layout_copy(&contribution->dump->layout),
                         .stamp = contribution->dump->stamp,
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
    const uint32_t stamp = contribution->dump->stamp;
    int lead = COMPARE(contribution->notes != NULL, variant->notes != NULL);
    if (lead == 0)
        lead = COMPARE(contribution->time, variant->last_dump);
    if (lead > 0 || (lead == 0 && stamp > variant->stamp)) {
        g_bytes_unref(variant->notes);
        variant->notes = contribution->notes ? g_bytes_ref(contribution->notes) : NULL;
        variant->stamp = stamp;
    }
    variant->first_dump = MIN(variant->first_dump, contribution->time);
    variant->last_dump = MAX(variant->last_dump, contribution->time);
}

void combined_add(Combined *combined, const Contribution *contribution)
{
    Variant *variant = variant_for(combined, contribution);
    take_stamp(variant, contribution);
    fill_placeholders(variant, &contribution->dump->layout);
    const bool direct = contribution->weight == 1 && combined->rules.policy != POLICY_PEAK;
    if (!direct && !variant->pending)
        variant->pending = tally_new(variant->layout);
    tally_add_dump(direct ? variant->tally : variant->pending, contribution->dump);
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

static int compare_variants(const Variant *a, const Variant *b, BuildChoice how)
{
    if (how == BUILD_OLDEST && a->first_dump != b->first_dump)
        return COMPARE(b->first_dump, a->first_dump);
    if (how == BUILD_BUSIEST && a->tally->totals.arcs != b->tally->totals.arcs)
        return COMPARE(a->tally->totals.arcs, b->tally->totals.arcs);
    return COMPARE(a->last_dump, b->last_dump);
}

Variant *combined_choose(const Combined *combined)
{
    Variant *best = NULL;
    FOR_EACH (Variant, variant, combined->variants)
        if (!best || compare_variants(variant, best, combined->rules.build) > 0)
            best = variant;
    return best;
}

GBytes *combined_render(const Combined *combined, Variant *variant)
{
    if (combined->rules.reproducible)
        tally_make_reproducible(variant->tally);
    return image_write(variant->tally, variant->stamp);
}
