#include "merge/model/build_rules.h"

// Without notes on either side nothing speaks against adding, and PGO builds rarely have any.
bool sources_are_same(const NotesId *a, const NotesId *b)
{
    if (notes_are_unseen(a) || notes_are_unseen(b))
        return true;
    if (!a->size || !b->size)
        return a->size == b->size;
    if (a->sources == SOURCES_UNSEEN || b->sources == SOURCES_UNSEEN)
        return a->sources != 0 && b->sources != 0 && a->shape == b->shape;
    return a->sources != 0 && a->sources == b->sources;
}

bool rebuild_keeps_counts(Rebuild rebuild, Compilation a, Compilation b)
{
    if (rebuild != REBUILD_AUTO)
        return rebuild == REBUILD_ADD;
    return codes_are_comparable(a.code, b.code)
               ? a.code->whole == b.code->whole
               : sources_are_same(a.notes, b.notes) && !codes_were_linked_otherwise(a.code, b.code);
}

// A stamp that is not unique can survive an edit, so then the notes must agree too.
static bool same_compilation(Compilation a, Compilation b)
{
    return a.stamp == b.stamp &&
           (layout_stamp_is_unique(a.layout, a.stamp) || notes_are_unseen(a.notes) ||
            notes_are_unseen(b.notes) || notes_id_equal(a.notes, b.notes));
}

bool builds_may_add(Rebuild rebuild, Compilation a, Compilation b)
{
    // An address means something else in another program, whatever the settings say.
    if (a.layout->dialect->format->counts_addresses && a.stamp != b.stamp)
        return false;
    return (same_compilation(a, b) || rebuild_keeps_counts(rebuild, a, b)) &&
           layout_matches(a.layout, b.layout);
}

int builds_compare(BuildChoice how, BuildActivity a, BuildActivity b)
{
    if (how == BUILD_OLDEST && a.first_dump != b.first_dump)
        return COMPARE(b.first_dump, a.first_dump);
    if (how == BUILD_BUSIEST && a.arcs != b.arcs)
        return COMPARE(a.arcs, b.arcs);
    return COMPARE(a.last_dump, b.last_dump);
}
