#include "merge/model/reproducible.h"

#include "merge/base/digest.h"
#include "merge/counts/packing.h"
#include "merge/model/layout_codec.h"

// The time of each dump and the sequence of each tally.
enum { TIMELESS = 1 };

// What one origin has of one label, in all objects.
typedef struct {
    TallyKey key;
    Origin replacement;
} Share;

struct ReproducibleOrigins {
    const LabelId *labels;
    Origin left_out;
    GTree *shares; // Each is its own key.
    GTree *taken;  // The same by their replacements, or NULL until those are final.
};

static int by_key(gconstpointer a, gconstpointer b, void *context)
{
    (void)context;
    return tally_key_compare(((const Share *)a)->key, ((const Share *)b)->key);
}

ReproducibleOrigins *reproducible_origins_new(const LabelId *labels, Origin left_out)
{
    const ReproducibleOrigins origins = {labels, left_out,
                                         g_tree_new_full(by_key, NULL, g_free, NULL)};
    return g_memdup2(&origins, sizeof origins);
}

void reproducible_origins_free(ReproducibleOrigins *origins)
{
    g_tree_unref(origins->shares);
    g_clear_pointer(&origins->taken, g_tree_unref);
    g_free(origins);
}

static Share *find_share(const ReproducibleOrigins *origins, TallyKey key)
{
    return g_tree_lookup(origins->shares, &(Share){key});
}

static void add_tally(Build *to, TallyKey key, const Build *from, const StoredTally *stored)
{
    g_autoptr(Tally) sum = tally_new(to->layout);
    build_add_tally_to(from, stored, sum, 1);
    const StoredTally *held = build_find_tally(to, key);
    if (held)
        build_add_tally_to(to, held, sum, 1);
    tally_make_reproducible(sum);
    g_autoptr(GByteArray) packed = g_byte_array_new();
    tally_pack(sum, packed);
    // The origin stands for these very counts, so no tally of it is ever ahead of another.
    build_put_tally(to, key, TIMELESS, to->layout, span_of(packed));
}

// Until the origins are finished, the tallies keep their own.
Object *reproducible_object(const ReproducibleOrigins *origins, const Choice *choice)
{
    Choice agreed = *choice;
    g_autoptr(Layout) fullest = choice_fullest_layout(&agreed);
    Object *object = object_new();
    Build *copy = NULL;
    FOR_EACH (const Build, build, choice->object->builds) {
        if (!choice_adds(&agreed, build))
            continue;
        FOR_EACH (const StoredTally, stored, build->tallies) {
            const LabelId label = stored->key.label;
            TallyKey key = {stored->key.origin, origins->labels ? origins->labels[label] : label,
                            .ending = stored->key.ending};
            if (key.label == NO_LABEL || tally_key_is_from(key, origins->left_out))
                continue;
            if (origins->taken)
                key.origin = find_share(origins, key)->replacement;
            if (!copy) {
                copy = object_add_build(object, fullest ? fullest : choice->build->layout,
                                        choice_file_stamp(choice), NULL);
                copy->first_dump = copy->last_dump = TIMELESS;
            }
            build_offer_symbols(copy, build->symbols);
            add_tally(copy, key, build, stored);
        }
    }
    return object;
}

void reproducible_origins_add(ReproducibleOrigins *origins, const char *path, const Choice *choice)
{
    g_autoptr(Object) object = reproducible_object(origins, choice);
    g_autoptr(GByteArray) text = g_byte_array_new();
    g_autoptr(GByteArray) scratch = g_byte_array_new();
    FOR_EACH (const Build, build, object->builds) {
        wire_put_text(text, path);
        layout_encode(build->layout, text);
        const uint64_t place = fingerprint_of(span_of(text));
        FOR_EACH (const StoredTally, stored, build->tallies) {
            Share *share = find_share(origins, stored->key);
            if (!share) {
                share = g_memdup2(&(Share){stored->key, stored->key.ending}, sizeof *share);
                g_tree_insert(origins->shares, share, share);
            }
            g_byte_array_set_size(text, 0);
            wire_put(text, share->replacement);
            wire_put(text, place);
            wire_put_span(text, build_tally_packed(build, stored, scratch));
            share->replacement = fingerprint_of(span_of(text));
        }
    }
}

// Equal shares of one label must stay apart. Since they are equal, their order does not matter.
void reproducible_origins_finish(ReproducibleOrigins *origins)
{
    GTree *taken = g_tree_new_full(by_key, NULL, g_free, NULL);
    for (GTreeNode *at = g_tree_node_first(origins->shares); at; at = g_tree_node_next(at)) {
        Share *share = g_tree_node_value(at);
        Share *renamed = g_memdup2(&(Share){{share->replacement, share->key.label}}, sizeof *share);
        while (g_tree_lookup(taken, renamed))
            renamed->key.origin++;
        g_tree_insert(taken, renamed, renamed);
        share->replacement = renamed->key.origin;
    }
    origins->taken = taken;
}

bool reproducible_origins_include(const ReproducibleOrigins *origins, TallyKey key)
{
    return g_tree_lookup(origins->taken, &(Share){{key.origin, key.label}}) != NULL;
}

bool choice_is_from_reproducible_archive(const Choice *choice)
{
    return choice_is_reproducible(choice) && choice->build->last_dump == TIMELESS;
}
