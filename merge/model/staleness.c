#include "merge/model/staleness.h"

#include "merge/model/succession.h"

Staleness *staleness_new(uint32_t label_count)
{
    return g_memdup2(&(Staleness){label_count, 0, g_new0(bool, label_count)}, sizeof(Staleness));
}

void staleness_free(Staleness *staleness)
{
    g_free(staleness->is_stale);
    g_free(staleness);
}

static bool has_sound_counts(const Choice *choice, LabelId label)
{
    FOR_EACH (const Build, build, choice->object->builds)
        if (build_has_label(build, label) &&
            (choice_adds(choice, build) || !succession_spoils(build, choice_compilation(choice), label)))
            return true;
    return false;
}

void choice_each_stale_label(const Choice *choice, StaleVisitor *visit, void *context)
{
    if (!choice_follows_code(choice))
        return;
    FOR_EACH (const Build, build, choice->object->builds) {
        if (choice_adds(choice, build))
            continue;
        const GArray *spoiled = succession_spoiled_labels(build, choice_compilation(choice));
        for (guint i = 0; i < spoiled->len; i++) {
            const LabelId label = g_array_index(spoiled, LabelId, i);
            if (build_has_label(build, label) && !has_sound_counts(choice, label))
                visit(choice, build, label, context);
        }
    }
}

static void mark(const Choice *choice, const Build *build, LabelId label, void *context)
{
    (void)choice, (void)build;
    Staleness *staleness = context;
    if (label < staleness->label_count && !staleness->is_stale[label]) {
        staleness->is_stale[label] = true;
        staleness->stale_count++;
    }
}

void staleness_count(Staleness *staleness, const Choice *choice)
{
    choice_each_stale_label(choice, mark, staleness);
}
