#include "merge/model/shard.h"

#include "merge/model/build_rules.h"

typedef struct {
    TallyKey key;
    const StoredTally *stored;
} Relabelled;

static int by_key(gconstpointer a, gconstpointer b)
{
    return tally_key_compare(((const Relabelled *)a)->key, ((const Relabelled *)b)->key);
}

Build *object_copy_build(Object *object, const Build *build, const LabelId *labels)
{
    g_autoptr(GArray) kept = g_array_new(FALSE, FALSE, sizeof(Relabelled));
    FOR_EACH (const StoredTally, stored, build->tallies) {
        Relabelled one = {stored->key, stored};
        if (labels)
            one.key.label = labels[stored->key.label];
        if (one.key.label != NO_LABEL)
            g_array_append_val(kept, one);
    }
    if (kept->len == 0)
        return NULL;
    g_array_sort(kept, by_key); // Then each is put at the end.

    Build *copy = object_add_build(object, build->layout, build->stamp, &build->notes);
    build_set_code(copy, build->code);
    build_offer_symbols(copy, build->symbols);
    build_set_binary(copy, build->binary, (BinaryState){0}, build->successor);
    copy->first_dump = build->first_dump;
    copy->last_dump = build->last_dump;
    g_autoptr(GByteArray) scratch = g_byte_array_new();
    for (guint i = 0; i < kept->len; i++) {
        const Relabelled *one = &g_array_index(kept, Relabelled, i);
        build_put_tally(copy, one->key, one->stored->sequence, copy->layout,
                        build_tally_packed(build, one->stored, scratch));
    }
    return copy;
}

static bool ran_as_same_binary(const Build *a, const Build *b)
{
    return a->binary && b->binary ? a->code->whole == b->code->whole : !a->binary && !b->binary;
}

Build *object_find_build(const Object *object, const Build *other)
{
    const bool unique = layout_stamp_is_unique(other->layout, other->stamp);
    FOR_EACH (Build, build, object->builds)
        if (build->stamp == other->stamp &&
            (unique || notes_id_equal(&build->notes, &other->notes)) &&
            ran_as_same_binary(build, other) && layout_matches(build->layout, other->layout))
            return build;
    return NULL;
}

static StoredTally *find_tally(const Build *build, TallyKey key, bool unwritten)
{
    key.unwritten = unwritten;
    return build ? build_find_tally(build, key) : NULL;
}

uint64_t build_sequence(const Build *build, TallyKey key)
{
    const StoredTally *written = find_tally(build, key, false);
    const StoredTally *unwritten = find_tally(build, key, true);
    return (written ? written->sequence : 0) + (unwritten ? unwritten->sequence : 0);
}

const NotesId *notes_id_newer(const NotesId *a, const NotesId *b)
{
    if (!a->size || !b->size)
        return a->size ? a : b;
    int lead = COMPARE(a->compiled, b->compiled);
    lead = lead ? lead : memcmp(&a->file, &b->file, sizeof a->file);
    lead = lead ? lead : COMPARE(a->sources, b->sources);
    lead = lead ? lead : COMPARE(a->edited, b->edited);
    return lead >= 0 ? a : b;
}

const NotesId *object_newest_notes(const Object *object)
{
    const NotesId *newest = &object->on_disk;
    FOR_EACH (const Build, build, object->builds)
        newest = notes_id_newer(newest, &build->notes);
    return newest;
}

// After those of the builds comes that of the notes on disk.
static Compilation compilation_at(const Object *object, guint index)
{
    if (index == object->builds->len)
        return (Compilation){NULL, object->on_disk.stamp, &object->on_disk, object->code};
    const Build *build = object->builds->pdata[index];
    return (Compilation){build->layout, build->stamp, &build->notes, build->code};
}

static bool is_same_code(Compilation a, Compilation b)
{
    if (codes_are_comparable(a.code, b.code))
        return a.code->whole == b.code->whole;
    return (a.stamp && a.stamp == b.stamp) ||
           (a.notes->size && b.notes->size && sources_are_same(a.notes, b.notes));
}

bool objects_share_code(const Object *a, const Object *b)
{
    for (guint i = 0; i <= a->builds->len; i++)
        for (guint k = 0; k <= b->builds->len; k++)
            if (is_same_code(compilation_at(a, i), compilation_at(b, k)))
                return true;
    return false;
}

// One compilation is often tested on many machines, and not each has its notes or its sources.
static const NotesId *better_known(const NotesId *a, const NotesId *b)
{
    const int lead =
        COMPARE(MIN(a->sources, SOURCES_UNSEEN + 1), MIN(b->sources, SOURCES_UNSEEN + 1));
    if (lead)
        return lead > 0 ? a : b;
    return notes_id_newer(a, b);
}

static const Code *better_code(const Code *a, const Code *b)
{
    if (!a || !b)
        return a ? a : b;
    const int lead = COMPARE(a->whole != 0, b->whole != 0);
    return (lead ? lead > 0 : a->id >= b->id) ? a : b;
}

bool build_gains_from(const Build *build, const Build *other)
{
    if (!build || other->first_dump < build->first_dump || other->last_dump > build->last_dump ||
        better_code(build->code, other->code) != build->code ||
        (other->symbols && !build->symbols) ||
        (other->notes.size && better_known(&build->notes, &other->notes) == &other->notes))
        return true;
    FOR_EACH (const StoredTally, stored, other->tallies)
        if (stored->sequence > build_sequence(build, stored->key))
            return true;
    return false;
}

static bool is_this_tally(const Build *build, const StoredTally *stored, const void *context)
{
    (void)build;
    return stored == context;
}

void object_join(Object *object, const Build *other)
{
    Build *build = object_find_build(object, other);
    if (!build) {
        build = object_add_build(object, other->layout, other->stamp, NULL);
        build->first_dump = other->first_dump;
        build_set_code(build, other->code);
        build_set_binary(build, other->binary, (BinaryState){0}, other->successor);
    }
    build->notes = *better_known(&other->notes, &build->notes);
    build_set_code(build, better_code(build->code, other->code));
    build_offer_symbols(build, other->symbols);
    build->first_dump = MIN(build->first_dump, other->first_dump);
    build->last_dump = MAX(build->last_dump, other->last_dump);

    g_autoptr(GByteArray) scratch = g_byte_array_new();
    FOR_EACH (const StoredTally, stored, other->tallies) {
        if (stored->sequence <= build_sequence(build, stored->key))
            continue;
        TallyKey key = stored->key;
        key.unwritten = true;
        build_put_tally(build, key, stored->sequence, other->layout,
                        build_tally_packed(other, stored, scratch));
        const StoredTally *included = find_tally(build, key, false);
        if (included)
            object_drop(object, is_this_tally, included);
    }
}
