#include "merge/model/combine.h"

#include "merge/coverage/checkouts.h"
#include "merge/formats/format.h"
#include "merge/formats/notes.h"
#include "merge/model/succession.h"

void code_clue_clear(CodeClue *clue)
{
    code_unref(clue->code);
    g_free(clue->notes_path);
}

static const Code *code_of(const Combined *combined, CodeClue *clue, uint32_t stamp)
{
    if (!clue->code && clue->notes_path && !clue->is_read)
        clue->code = combined->read_code(clue->notes_path, stamp);
    clue->is_read = true;
    return clue->code;
}

static void variant_free(void *data)
{
    Variant *variant = data;
    g_clear_pointer(&variant->pending, tally_free);
    tally_free(variant->tally);
    layout_free(variant->layout);
    g_bytes_unref(variant->notes);
    code_clue_clear(&variant->clue);
    g_ptr_array_unref(variant->moves);
    g_free(variant);
}

Combined *combined_new(Rules rules, CodeReader *read_code)
{
    const Combined combined = {rules, g_ptr_array_new_with_free_func(variant_free), read_code};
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

static bool is_from_compilation(const Variant *variant, const Counts *counts)
{
    return variant->stamp == counts->stamp &&
           layout_stamp_is_unique(&counts->layout, counts->stamp);
}

bool combined_has_compilation(const Combined *combined, const Counts *counts)
{
    FOR_EACH (const Variant, variant, combined->variants)
        if (is_from_compilation(variant, counts))
            return true;
    return false;
}

static bool can_compare(const Combined *combined, Variant *variant, CodeClue *clue, uint32_t stamp)
{
    const Code *held = code_of(combined, &variant->clue, variant->stamp);
    if (held && !clue->code && clue->notes_path &&
        g_strcmp0(clue->notes_path, variant->clue.notes_path) == 0)
        clue->code = code_ref(held);
    return held && codes_are_comparable(held, code_of(combined, clue, stamp));
}

bool combined_has_code(const Combined *combined, CodeClue *clue, uint32_t stamp)
{
    FOR_EACH (Variant, variant, combined->variants)
        if (can_compare(combined, variant, clue, stamp)
                ? variant->clue.code->whole == clue->code->whole
                : variant->stamp == stamp)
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

static bool may_add(const Combined *combined, Variant *variant, const Contribution *contribution)
{
    const Rebuild rebuild = combined->rules.rebuild;
    const Counts *counts = contribution->counts;
    // Under another path the same code has other checksums, and value profiles other keys.
    const bool fits = layout_matches(variant->layout, &counts->layout);
    if ((rebuild == REBUILD_AUTO || (rebuild == REBUILD_ADD && !fits)) &&
        !is_from_compilation(variant, counts) &&
        can_compare(combined, variant, contribution->clue, counts->stamp))
        return variant->clue.code->whole == contribution->clue->code->whole &&
               variant->clue.code->version == contribution->clue->code->version &&
               (fits ||
                (!layout_is_for_pgo(variant->layout) && !layout_is_for_pgo(&counts->layout)));

    // Hashes of sources can be compared only if both sides have one.
    const bool hashed = MIN(variant->sources, contribution->sources) > SOURCES_UNSEEN;
    const NotesId held =
        identify(variant->notes, hashed ? variant->sources : 0, contribution->notes);
    const NotesId offered =
        identify(contribution->notes, hashed ? contribution->sources : 0, variant->notes);
    return builds_may_add(rebuild, (Compilation){variant->layout, variant->stamp, &held},
                          (Compilation){&counts->layout, counts->stamp, &offered});
}

static Variant *variant_for(Combined *combined, const Contribution *contribution)
{
    FOR_EACH (Variant, variant, combined->variants)
        if (may_add(combined, variant, contribution))
            return variant;
    Variant *variant = g_new(Variant, 1);
    *variant = (Variant){.layout = layout_copy(&contribution->counts->layout),
                         .stamp = contribution->counts->stamp,
                         .first_dump = contribution->time,
                         .last_dump = contribution->time,
                         .moves = g_ptr_array_new_with_free_func(tree_move_free),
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
    // The clue must be of the compilation whose keys and stamp the variant has.
    const CodeClue *clue = contribution->clue;
    if (variant->stamp == stamp && (clue->code || (clue->notes_path && !variant->clue.code))) {
        code_clue_clear(&variant->clue);
        variant->clue = (CodeClue){code_ref(clue->code), g_strdup(clue->notes_path), clue->is_read};
    }
    if (contribution->notes)
        variant->sources = MAX(variant->sources, contribution->sources);
    variant->first_dump = MIN(variant->first_dump, contribution->time);
    variant->last_dump = MAX(variant->last_dump, contribution->time);
}

static void learn_moves(Variant *variant, GBytes *file)
{
    g_auto(Notes) held = {0};
    g_auto(Notes) offered = {0};
    if (file && variant->notes && !g_bytes_equal(file, variant->notes) &&
        !notes_parse(&held, span_of_bytes(variant->notes)).kind &&
        !notes_parse(&offered, span_of_bytes(file)).kind)
        g_ptr_array_extend_and_steal(variant->moves, tree_moves_between(&offered, &held));
}

static Tally *tally_for(const Combined *combined, Variant *variant, uint64_t weight)
{
    const bool direct = weight == 1 && combined->rules.policy != POLICY_PEAK;
    if (!direct && !variant->pending)
        variant->pending = tally_new(variant->layout);
    return direct ? variant->tally : variant->pending;
}

// The linker may have kept an inline function here that it dropped from the variant's programs.
static void add_from_other_path(const Combined *combined, Variant *variant,
                                const Contribution *contribution)
{
    const Counts *counts = contribution->counts;
    Build *build = build_new(&counts->layout, counts->stamp, NULL);
    build_set_code(build, contribution->clue->code);
    const Compilation to = {NULL, variant->stamp, &build->notes, variant->clue.code};
    g_autoptr(Layout) expected = succession_expected_layout(build, to);
    if (layout_matches(variant->layout, expected))
        fill_placeholders(variant, expected);
    g_autoptr(Tally) tally = tally_new(&counts->layout);
    tally_add_counts(tally, counts);
    succession_carry(build, to, tally, tally_for(combined, variant, contribution->weight));
    build_free(build);
    variant->first_dump = MIN(variant->first_dump, contribution->time);
    variant->last_dump = MAX(variant->last_dump, contribution->time);
}

void combined_add(Combined *combined, const Contribution *contribution)
{
    Variant *variant = variant_for(combined, contribution);
    learn_moves(variant, contribution->notes);
    if (!layout_matches(variant->layout, &contribution->counts->layout)) {
        add_from_other_path(combined, variant, contribution);
        return;
    }
    take_stamp(variant, contribution);
    fill_placeholders(variant, &contribution->counts->layout);
    tally_add_counts(tally_for(combined, variant, contribution->weight), contribution->counts);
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
    const bool keeps_stamp = !combined->rules.reproducible || variant->notes;
    if (combined->rules.reproducible)
        tally_make_reproducible(variant->tally);
    return format_write(variant->tally,
                        keeps_stamp ? variant->stamp
                                    : layout_reproducible_stamp(variant->layout, variant->stamp));
}

Module *combined_module(const Combined *combined, const Variant *variant)
{
    Module *module = module_new(variant->layout, variant->stamp, variant->last_dump);
    tally_add(module->tally, variant->tally, 1);
    if (combined->rules.reproducible)
        tally_make_reproducible(module->tally);
    return module;
}
