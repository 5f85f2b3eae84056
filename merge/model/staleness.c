#include "merge/model/staleness.h"

#include "merge/base/digest.h"
#include "merge/model/succession.h"

// What one object says of a label. The builds of a binary lie in several objects, one for each
// layout, and any of them may have the counts that make up for spoiled ones.
typedef struct {
    uint64_t subject; // a hash of the label with the binary, or else with the object
    LabelId label;
    bool is_spoiled;
} Testimony;

typedef struct {
    uint64_t subject; // first, as it is the key
    uint32_t spoiled, sound;
} Verdict;

struct Staleness {
    GArray *causes;        // of uint32_t: for each label, how many verdicts make it stale
    GHashTable *by_object; // the testimonies of each, unless there are none
    GHashTable *verdicts;
};

Staleness *staleness_new(void)
{
    const Staleness empty = {
        g_array_new(FALSE, TRUE, sizeof(uint32_t)),
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, (GDestroyNotify)g_array_unref),
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL)};
    return g_memdup2(&empty, sizeof empty);
}

void staleness_free(Staleness *staleness)
{
    g_array_unref(staleness->causes);
    g_hash_table_unref(staleness->by_object);
    g_hash_table_unref(staleness->verdicts);
    g_free(staleness);
}

bool label_is_stale(const Staleness *staleness, LabelId label)
{
    return staleness && label < staleness->causes->len &&
           g_array_index(staleness->causes, uint32_t, label);
}

uint32_t staleness_count(const Staleness *staleness)
{
    uint32_t count = 0;
    for (LabelId label = 0; staleness && label < staleness->causes->len; label++)
        count += label_is_stale(staleness, label);
    return count;
}

static uint64_t subject_of(uint64_t owner, LabelId label)
{
    return owner * UINT64_C(0x9e3779b97f4a7c15) + label;
}

static uint64_t hash_binary(const Build *build)
{
    return fingerprint_of(span_of_text(build->binary));
}

static bool has_sound_counts(const Choice *choice, const Build *spoiled, LabelId label)
{
    const Staleness *staleness = choice->viewpoint.staleness;
    if (spoiled->binary) {
        const uint64_t subject = subject_of(hash_binary(spoiled), label);
        const Verdict *verdict =
            staleness ? g_hash_table_lookup(staleness->verdicts, &subject) : NULL;
        return verdict && verdict->sound;
    }
    FOR_EACH (const Build, build, choice->object->builds)
        if (build_has_label(build, label) && !choice_spoils(choice, build, label))
            return true;
    return false;
}

void choice_each_stale_label(const Choice *choice, StaleVisitor *visit, void *context)
{
    if (!choice_follows_code(choice))
        return;
    FOR_EACH (const Build, build, choice->object->builds) {
        // Samples say nothing of what a test covers, and each label keeps those of its own build.
        if (build->layout->dialect->format->counts_addresses ||
            (build->binary ? !build->successor : choice_adds(choice, build)))
            continue;
        const GArray *spoiled = succession_spoiled_labels(build, choice_successor(choice, build));
        for (guint i = 0; i < spoiled->len; i++) {
            const LabelId label = g_array_index(spoiled, LabelId, i);
            if (build_has_label(build, label) && !has_sound_counts(choice, build, label))
                visit(choice, build, label, context);
        }
    }
}

typedef struct {
    uint64_t object;
    GArray *testimonies;
} Hearing;

static void list_label(const Choice *choice, const Build *build, LabelId label, void *context)
{
    (void)choice;
    const Hearing *hearing = context;
    if (!build->binary)
        g_array_append_val(hearing->testimonies,
                           ((Testimony){subject_of(hearing->object, label), label, true}));
}

static void list_labels_of_binaries(const Choice *choice, GArray *testimonies)
{
    FOR_EACH (const Build, build, choice->object->builds) {
        if (!build->binary || !choice_follows_code(choice))
            continue;
        const uint64_t binary = hash_binary(build);
        FOR_EACH (const StoredTally, stored, build->tallies) {
            const LabelId label = stored->key.label;
            g_array_append_val(testimonies, ((Testimony){subject_of(binary, label), label,
                                                         choice_spoils(choice, build, label)}));
        }
    }
}

static bool makes_stale(const Verdict *verdict)
{
    return verdict->spoiled && !verdict->sound;
}

// `step` is 1 to add the testimonies, and -1 to take them back.
static void weigh(Staleness *staleness, const GArray *testimonies, int step)
{
    for (guint i = 0; testimonies && i < testimonies->len; i++) {
        const Testimony *said = &g_array_index(testimonies, Testimony, i);
        Verdict *verdict = g_hash_table_lookup(staleness->verdicts, &said->subject);
        if (!verdict) {
            verdict = g_memdup2(&(Verdict){said->subject}, sizeof *verdict);
            g_hash_table_add(staleness->verdicts, verdict);
        }
        g_array_set_size(staleness->causes, MAX(staleness->causes->len, said->label + 1));
        uint32_t *causes = &g_array_index(staleness->causes, uint32_t, said->label);
        *causes -= makes_stale(verdict);
        *(said->is_spoiled ? &verdict->spoiled : &verdict->sound) += (uint32_t)step;
        *causes += makes_stale(verdict);
        if (!verdict->spoiled && !verdict->sound)
            g_hash_table_remove(staleness->verdicts, &said->subject);
    }
}

void staleness_update(Staleness *staleness, uint64_t object, const Choice *choice)
{
    weigh(staleness, g_hash_table_lookup(staleness->by_object, &object), -1);
    g_hash_table_remove(staleness->by_object, &object);
    if (!choice)
        return;
    g_autoptr(GArray) testimonies = g_array_new(FALSE, FALSE, sizeof(Testimony));
    choice_each_stale_label(choice, list_label, &(Hearing){object, testimonies});
    list_labels_of_binaries(choice, testimonies);
    weigh(staleness, testimonies, 1);
    if (testimonies->len)
        g_hash_table_insert(staleness->by_object, g_memdup2(&object, sizeof object),
                            g_steal_pointer(&testimonies));
}
