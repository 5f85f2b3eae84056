#include "merge/model/object.h"

#include "merge/counts/chunks.h"
#include "merge/counts/packing.h"
#include "merge/model/layout_codec.h"
#include "merge/model/succession.h"

void build_free(void *data)
{
    Build *build = data;
    code_unref(build->code);
    g_bytes_unref(build->symbols);
    code_unref(build->successor);
    g_free(build->binary);
    g_clear_pointer(&build->succession, succession_free);
    g_clear_pointer(&build->unpacked, tally_free);
    g_ptr_array_unref(build->tallies);
    layout_free(build->layout);
    g_free(build);
}

Object *object_new(void)
{
    Object *object = g_new0(Object, 1);
    object->builds = g_ptr_array_new_with_free_func(build_free);
    return object;
}

void object_free(Object *object)
{
    g_ptr_array_unref(object->builds);
    code_unref(object->code);
    g_clear_pointer(&object->expected, build_free);
    g_free(object);
}

Build *build_new(const Layout *layout, uint32_t stamp, const NotesId *notes)
{
    Build *build = g_new0(Build, 1);
    build->layout = layout_copy(layout);
    build->stamp = stamp;
    if (notes)
        build->notes = *notes;
    build->tallies = g_ptr_array_new_with_free_func(g_free);
    return build;
}

Build *object_add_build(Object *object, const Layout *layout, uint32_t stamp, const NotesId *notes)
{
    Build *build = build_new(layout, stamp, notes);
    g_ptr_array_add(object->builds, build);
    return build;
}

static void replace_code(Code **place, const Code *code)
{
    Code *old = *place;
    *place = old && code && old->id == code->id ? code_ref(old) : code_ref(code);
    code_unref(old);
}

void build_set_code(Build *build, const Code *code)
{
    replace_code(&build->code, code);
    g_clear_pointer(&build->succession, succession_free);
}

void build_offer_symbols(Build *build, GBytes *symbols)
{
    if (symbols && !build->symbols)
        build->symbols = g_bytes_ref(symbols);
}

void object_set_code(Object *object, const Code *code)
{
    FOR_EACH (const Build, build, object->builds)
        code = code && build->code && build->code->id == code->id ? build->code : code;
    replace_code(&object->code, code);
}

void build_set_binary(Build *build, const char *path, BinaryState state, const Code *code)
{
    g_autofree char *old G_GNUC_UNUSED = build->binary;
    build->binary = g_strdup(path);
    build->binary_state = state;
    if (!code)
        return;
    const bool is_own = !build->code || build->code->whole == code->whole;
    // The same binary may come from another text, as after a comment was added at the end.
    if (is_own && (!build->code || !code->has_newer_source))
        build_set_code(build, code);
    replace_code(&build->successor, is_own ? NULL : code);
}

const Code *object_code_of(const Object *object, const NotesId *notes)
{
    if (notes->size && notes_id_equal(notes, &object->on_disk) && object->code)
        return object->code;
    FOR_EACH (const Build, build, object->builds)
        if (notes->size && notes_id_equal(notes, &build->notes))
            return build->code;
    return NULL;
}

int tally_key_compare(TallyKey a, TallyKey b)
{
    if (a.label != b.label)
        return COMPARE(a.label, b.label);
    return a.origin != b.origin ? COMPARE(a.origin, b.origin) : COMPARE(a.unwritten, b.unwritten);
}

static StoredTally *tally_at(const Build *build, uint32_t index)
{
    return index < build->tallies->len ? build->tallies->pdata[index] : NULL;
}

uint32_t build_seek(const Build *build, TallyKey key)
{
    uint32_t high = build->tallies->len;
    const int last = high ? tally_key_compare(tally_at(build, high - 1)->key, key) : -1;
    if (last <= 0) // New labels come last, and so does all that is loaded.
        return high - (last == 0);
    // A suite that runs again dumps its labels in much the same order.
    enum { NEARBY = 4 };
    const uint32_t start = MIN(build->stored_last, high - 1);
    if (tally_key_compare(tally_at(build, start)->key, key) <= 0)
        for (uint32_t i = start; i < start + NEARBY; i++)
            if (tally_key_compare(tally_at(build, i)->key, key) >= 0)
                return i;
    uint32_t low = 0;
    while (low < high) {
        const uint32_t middle = (low + high) / 2;
        if (tally_key_compare(tally_at(build, middle)->key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

StoredTally *build_find_tally(const Build *build, TallyKey key)
{
    StoredTally *stored = tally_at(build, build_seek(build, key));
    return stored && tally_key_compare(stored->key, key) == 0 ? stored : NULL;
}

bool build_has_label(const Build *build, LabelId label)
{
    const StoredTally *stored = tally_at(build, build_seek(build, (TallyKey){.label = label}));
    return stored && stored->key.label == label;
}

bool object_has_unwritten(const Object *object)
{
    FOR_EACH (const Build, build, object->builds)
        FOR_EACH (const StoredTally, stored, build->tallies)
            if (stored->key.unwritten)
                return true;
    return false;
}

bool object_has_label(const Object *object, LabelId label)
{
    FOR_EACH (const Build, build, object->builds)
        if (build_has_label(build, label))
            return true;
    return false;
}

static StoredTally *stored_tally_new(TallyKey key, uint64_t sequence, Span packed)
{
    StoredTally *stored =
        g_malloc(MAX(sizeof(StoredTally), offsetof(StoredTally, packed) + packed.size));
    stored->key = key;
    stored->sequence = sequence;
    stored->size = (uint32_t)packed.size;
    if (packed.size)
        memcpy(stored->packed, packed.data, packed.size);
    return stored;
}

static StoredTally *store_tally(Build *build, TallyKey key, uint64_t sequence, Span packed)
{
    StoredTally *stored = stored_tally_new(key, sequence, packed);
    const uint32_t index = build_seek(build, key);
    StoredTally *old = tally_at(build, index);
    build->stored_last = index;
    __builtin_prefetch(tally_at(build, index + 1));
    if (old && tally_key_compare(old->key, key) == 0) {
        g_free(old);
        build->tallies->pdata[index] = stored;
    } else {
        g_ptr_array_insert(build->tallies, (gint)index, stored);
    }
    return stored;
}

static void pack_up(Build *build)
{
    if (!build->unpacked)
        return;
    g_autoptr(GByteArray) packed = g_byte_array_sized_new(256);
    tally_pack(build->unpacked, packed);
    store_tally(build, build->unpacked_from->key, build->unpacked_from->sequence, span_of(packed));
    g_clear_pointer(&build->unpacked, tally_free);
    build->unpacked_from = NULL;
}

static void unpack(Build *build, TallyKey key)
{
    if (build->unpacked && tally_key_compare(build->unpacked_from->key, key) == 0)
        return;
    pack_up(build);
    Tally *tally = tally_new(build->layout);
    StoredTally *stored = build_find_tally(build, key);
    if (stored)
        build_add_tally_to(build, stored, tally, 1);
    build->unpacked_from = stored ? stored : store_tally(build, key, 0, (Span){NULL, 0});
    build->unpacked = tally;
}

static void fill_placeholders(Build *build, const Layout *from)
{
    Layout *full = layout_completed(build->layout, from);
    if (!full)
        return;
    pack_up(build);
    layout_free(build->layout);
    build->layout = full;
}

static Tally *tally_for_dumps(Build *build, TallyKey key, uint64_t dumps, int64_t time)
{
    g_clear_pointer(&build->succession, succession_free);
    unpack(build, key);
    build->unpacked_from->sequence += dumps;
    build->first_dump = build->first_dump ? MIN(build->first_dump, time) : time;
    build->last_dump = MAX(build->last_dump, time);
    return build->unpacked;
}

void build_add_counts(Build *build, TallyKey key, const Counts *counts, int64_t time)
{
    fill_placeholders(build, &counts->layout);
    tally_add_counts(tally_for_dumps(build, key, 1, time), counts);
}

bool build_add_chunks(Build *build, TallyKey key, Totals totals, Span chunks, uint64_t dumps,
                      int64_t time)
{
    Tally *tally = tally_for_dumps(build, key, dumps, time);
    totals_add(&tally->totals, totals, 1);
    return tally_add_chunks(tally, chunks);
}

void build_put_tally(Build *build, TallyKey key, uint64_t sequence, const Layout *layout,
                     Span packed)
{
    g_clear_pointer(&build->succession, succession_free);
    if (layout != build->layout)
        fill_placeholders(build, layout);
    pack_up(build);
    store_tally(build, key, sequence, packed);
}

// It tells marks from the dumps of an object without functions, which clang's runtime writes.
#define CHECKSUM_OF_MARKS UINT32_MAX

void object_mark_labels(Object *object, Origin origin, const bool *used, uint32_t label_count,
                        int64_t time)
{
    FOR_EACH (const Build, dumped, object->builds)
        if (dumped->layout->function_count == 0 && !build_only_marks_labels(dumped) &&
            dumped->layout->dialect == object->code->dialect)
            return;
    const Layout empty = {.dialect = object->code->dialect,
                          .version = object->code->version,
                          .checksum = CHECKSUM_OF_MARKS};
    Build *build = build_new(&empty, object->on_disk.stamp, &object->on_disk);
    build_set_code(build, object->code);
    build->first_dump = build->last_dump = time;
    guint index = 0; // A compiler cache can bring back a compilation that has marks already.
    while (index < object->builds->len && build_id(object->builds->pdata[index]) != build_id(build))
        index++;
    if (index < object->builds->len)
        build_free(build);
    else
        g_ptr_array_add(object->builds, build);
    build = object->builds->pdata[index];
    g_clear_pointer(&build->succession, succession_free);
    g_autoptr(Tally) nothing = tally_new(&empty);
    g_autoptr(GByteArray) packed = g_byte_array_new();
    tally_pack(nothing, packed);
    for (LabelId label = 0; label < label_count; label++)
        if (used[label] && !object_has_label(object, label))
            store_tally(build, (TallyKey){origin, label}, 1, span_of(packed));
    if (build->tallies->len == 0)
        g_ptr_array_remove_index(object->builds, index);
}

bool build_only_marks_labels(const Build *build)
{
    return build->layout->function_count == 0 && build->layout->checksum == CHECKSUM_OF_MARKS;
}

uint32_t object_count_builds(const Object *object)
{
    uint32_t count = 0;
    FOR_EACH (const Build, build, object->builds)
        count += !build_only_marks_labels(build);
    return count;
}

// Removes the NULL entries, in one pass.
static void close_gaps(GPtrArray *tallies)
{
    guint kept = 0;
    for (guint i = 0; i < tallies->len; i++) {
        void *stored = g_steal_pointer(&tallies->pdata[i]);
        if (stored)
            tallies->pdata[kept++] = stored;
    }
    g_ptr_array_set_size(tallies, (gint)kept);
}

uint32_t object_drop(Object *object, TallyFilter *is_dropped, const void *context)
{
    uint32_t dropped = 0;
    for (guint b = object->builds->len; b-- > 0;) {
        Build *build = object->builds->pdata[b];
        pack_up(build);
        for (guint i = 0; i < build->tallies->len; i++) {
            if (is_dropped(build, build->tallies->pdata[i], context)) {
                g_clear_pointer(&build->tallies->pdata[i], g_free);
                dropped++;
            }
        }
        close_gaps(build->tallies);
        if (build->tallies->len == 0)
            g_ptr_array_remove_index(object->builds, b);
    }
    return dropped;
}

void object_drop_label(Object *object, LabelId label, bool only_marks, DropVisitor *visit,
                       void *context)
{
    for (guint b = object->builds->len; b-- > 0;) {
        Build *build = object->builds->pdata[b];
        if (only_marks && !build_only_marks_labels(build))
            continue;
        if (build->unpacked && build->unpacked_from->key.label == label)
            pack_up(build);
        const uint32_t first = build_seek(build, (TallyKey){.label = label});
        uint32_t end = first;
        for (const StoredTally *at; (at = tally_at(build, end)) && at->key.label == label; end++) {
            const StoredTally *written = end > first ? tally_at(build, end - 1) : NULL;
            const bool continues = written && written->key.origin == at->key.origin;
            visit(at, at->sequence + (continues ? written->sequence : 0), context);
        }
        if (end > first)
            g_ptr_array_remove_range(build->tallies, first, end - first);
        if (build->tallies->len == 0)
            g_ptr_array_remove_index(object->builds, b);
    }
}

bool tally_is_unwritten(const Build *build, const StoredTally *stored, const void *context)
{
    (void)build, (void)context;
    return stored->key.unwritten;
}

// Takes both.
static StoredTally *join_tallies(const Build *build, StoredTally *written, StoredTally *unwritten,
                                 GByteArray *scratch)
{
    g_autoptr(Tally) sum = tally_new(build->layout);
    build_add_tally_to(build, written, sum, 1);
    build_add_tally_to(build, unwritten, sum, 1);
    tally_pack(sum, g_byte_array_set_size(scratch, 0));
    StoredTally *joined =
        stored_tally_new(written->key, written->sequence + unwritten->sequence, span_of(scratch));
    g_free(written);
    g_free(unwritten);
    return joined;
}

bool object_mark_written(Object *object)
{
    bool any = false;
    g_autoptr(GByteArray) scratch = g_byte_array_new();
    FOR_EACH (Build, build, object->builds) {
        pack_up(build);
        StoredTally **tallies = (StoredTally **)build->tallies->pdata;
        for (guint i = 0; i < build->tallies->len; i++) {
            if (!build_walk_to(build, i)->key.unwritten)
                continue;
            any = true;
            tallies[i]->key.unwritten = false;
            if (i > 0 && tally_key_compare(tallies[i - 1]->key, tallies[i]->key) == 0)
                tallies[i] =
                    join_tallies(build, g_steal_pointer(&tallies[i - 1]), tallies[i], scratch);
        }
        close_gaps(build->tallies);
    }
    return any;
}

void build_add_tally_to(const Build *build, const StoredTally *stored, Tally *sum, uint64_t weight)
{
    if (stored == build->unpacked_from)
        tally_add(sum, build->unpacked, weight);
    else
        tally_add_packed(sum, (Span){stored->packed, stored->size}, weight);
}

Totals build_tally_totals(const Build *build, const StoredTally *stored)
{
    return stored == build->unpacked_from ? build->unpacked->totals
                                          : packed_totals((Span){stored->packed, stored->size});
}

Totals build_totals(const Build *build)
{
    Totals totals = {0};
    FOR_EACH (const StoredTally, stored, build->tallies)
        totals_add(&totals, build_tally_totals(build, stored), 1);
    return totals;
}

Span build_tally_packed(const Build *build, const StoredTally *stored, GByteArray *scratch)
{
    if (stored != build->unpacked_from)
        return (Span){stored->packed, stored->size};
    g_byte_array_set_size(scratch, 0);
    tally_pack(build->unpacked, scratch);
    return span_of(scratch);
}

uint64_t build_id(const Build *build)
{
    g_autoptr(GByteArray) identity = g_byte_array_new();
    layout_encode(build->layout, identity);
    wire_put(identity, build->stamp);
    if (!layout_stamp_is_unique(build->layout, build->stamp)) {
        wire_put_raw(identity, &build->notes.file, sizeof(Digest));
        wire_put(identity, (uint64_t)build->notes.compiled);
    }
    if (build->binary)
        wire_put(identity, build->code->whole);
    return fingerprint_of(span_of(identity));
}
