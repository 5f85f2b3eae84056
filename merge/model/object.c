#include "merge/model/object.h"

#include "merge/counts/packing.h"

bool notes_id_equal(const NotesId *a, const NotesId *b)
{
    return a->compiled == b->compiled && a->sources == b->sources &&
           digest_equal(&a->file, &b->file);
}

static void build_free(void *data)
{
    Build *build = data;
    g_clear_pointer(&build->hot, tally_free);
    g_ptr_array_unref(build->shares);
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
    g_free(object);
}

Build *object_add_build(Object *object, const Layout *layout, uint32_t stamp, const NotesId *notes)
{
    Build *build = g_new0(Build, 1);
    build->layout = layout_copy(layout);
    build->stamp = stamp;
    if (notes)
        build->notes = *notes;
    build->shares = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(object->builds, build);
    return build;
}

int share_key_compare(ShareKey a, ShareKey b)
{
    if (a.label != b.label)
        return COMPARE(a.label, b.label);
    return a.origin != b.origin ? COMPARE(a.origin, b.origin) : COMPARE(a.fresh, b.fresh);
}

static Share *share_at(const Build *build, uint32_t index)
{
    return index < build->shares->len ? build->shares->pdata[index] : NULL;
}

uint32_t build_seek(const Build *build, ShareKey key)
{
    uint32_t high = build->shares->len;
    if (high == 0 || share_key_compare(share_at(build, high - 1)->key, key) < 0)
        return high; // a new label, or a load in order
    uint32_t low = 0;
    while (low < high) {
        const uint32_t middle = (low + high) / 2;
        if (share_key_compare(share_at(build, middle)->key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

Share *build_find_share(const Build *build, ShareKey key)
{
    Share *share = share_at(build, build_seek(build, key));
    return share && share_key_compare(share->key, key) == 0 ? share : NULL;
}

bool build_has_label(const Build *build, LabelId label)
{
    const Share *share = share_at(build, build_seek(build, (ShareKey){.label = label}));
    return share && share->key.label == label;
}

bool object_has_fresh(const Object *object)
{
    FOR_EACH (const Build, build, object->builds)
        FOR_EACH (const Share, share, build->shares)
            if (share->key.fresh)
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

static Share *store_share(Build *build, ShareKey key, uint64_t sequence, Span packed)
{
    Share *share = g_malloc(MAX(sizeof(Share), offsetof(Share, packed) + packed.size));
    share->key = key;
    share->sequence = sequence;
    share->size = (uint32_t)packed.size;
    if (packed.size)
        memcpy(share->packed, packed.data, packed.size);

    const uint32_t index = build_seek(build, key);
    Share *old = share_at(build, index);
    if (old && share_key_compare(old->key, key) == 0) {
        g_free(old);
        build->shares->pdata[index] = share;
    } else {
        g_ptr_array_insert(build->shares, (gint)index, share);
    }
    return share;
}

static void cool(Build *build)
{
    if (!build->hot)
        return;
    g_autoptr(GByteArray) packed = g_byte_array_sized_new(256);
    tally_pack(build->hot, packed);
    store_share(build, build->hot_share->key, build->hot_share->sequence, span_of(packed));
    g_clear_pointer(&build->hot, tally_free);
    build->hot_share = NULL;
}

static void heat(Build *build, ShareKey key)
{
    if (build->hot && share_key_compare(build->hot_share->key, key) == 0)
        return;
    cool(build);
    Tally *tally = tally_new(build->layout);
    Share *share = build_find_share(build, key);
    if (share)
        build_add_share_to(build, share, tally, 1);
    build->hot_share = share ? share : store_share(build, key, 0, (Span){NULL, 0});
    build->hot = tally;
}

static void fill_placeholders(Build *build, const Layout *from)
{
    Layout *full = layout_completed(build->layout, from);
    if (!full)
        return;
    cool(build);
    layout_free(build->layout);
    build->layout = full;
}

void build_add_dump(Build *build, ShareKey key, const Dump *dump, int64_t time)
{
    fill_placeholders(build, &dump->layout);
    heat(build, key);
    tally_add_dump(build->hot, dump);
    build->hot_share->sequence++;
    build->first_dump = build->first_dump ? MIN(build->first_dump, time) : time;
    build->last_dump = MAX(build->last_dump, time);
}

void build_put_share(Build *build, ShareKey key, uint64_t sequence, const Layout *layout,
                     Span packed)
{
    if (layout != build->layout)
        fill_placeholders(build, layout);
    cool(build);
    store_share(build, key, sequence, packed);
}

// Removes the NULL entries, in one pass.
static void close_gaps(GPtrArray *shares)
{
    guint kept = 0;
    for (guint i = 0; i < shares->len; i++) {
        void *share = g_steal_pointer(&shares->pdata[i]);
        if (share)
            shares->pdata[kept++] = share;
    }
    g_ptr_array_set_size(shares, (gint)kept);
}

uint32_t object_drop(Object *object, ShareFilter *doomed, const void *context)
{
    uint32_t dropped = 0;
    for (guint b = object->builds->len; b-- > 0;) {
        Build *build = object->builds->pdata[b];
        cool(build);
        for (guint i = 0; i < build->shares->len; i++) {
            if (doomed(build, build->shares->pdata[i], context)) {
                g_clear_pointer(&build->shares->pdata[i], g_free);
                dropped++;
            }
        }
        close_gaps(build->shares);
        if (build->shares->len == 0)
            g_ptr_array_remove_index(object->builds, b);
    }
    return dropped;
}

bool share_is_fresh(const Build *build, const Share *share, const void *context)
{
    (void)build, (void)context;
    return share->key.fresh;
}

bool object_settle(Object *object)
{
    bool any = false;
    FOR_EACH (Build, build, object->builds) {
        cool(build);
        for (guint i = 0; i < build->shares->len; i++) {
            Share *share = share_at(build, i);
            if (!share->key.fresh)
                continue;
            any = true;
            const ShareKey twin = {share->key.origin, share->key.label, false};
            if (i == 0 || share_key_compare(share_at(build, i - 1)->key, twin) != 0) {
                share->key.fresh = false;
                continue;
            }
            heat(build, twin);
            build_add_share_to(build, share, build->hot, 1);
            build->hot_share->sequence += share->sequence;
        }
    }
    if (any)
        object_drop(object, share_is_fresh, NULL);
    return any;
}

void build_add_share_to(const Build *build, const Share *share, Tally *sum, uint64_t weight)
{
    if (share == build->hot_share)
        tally_add(sum, build->hot, weight);
    else
        tally_add_packed(sum, (Span){share->packed, share->size}, weight);
}

Totals build_share_totals(const Build *build, const Share *share)
{
    return share == build->hot_share ? build->hot->totals
                                     : packed_totals((Span){share->packed, share->size});
}

Totals build_totals(const Build *build)
{
    Totals totals = {0};
    FOR_EACH (const Share, share, build->shares)
        totals_add(&totals, build_share_totals(build, share), 1);
    return totals;
}

Span build_share_packed(const Build *build, const Share *share, GByteArray *scratch)
{
    if (share != build->hot_share)
        return (Span){share->packed, share->size};
    g_byte_array_set_size(scratch, 0);
    tally_pack(build->hot, scratch);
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
    return fingerprint_of(span_of(identity));
}
