#include "tools/inspect/carrying.h"

#include "fs/base/system.h"
#include "merge/base/keyed.h"
#include "merge/coverage/pairing.h"

void carrying_clear(Carrying *carrying)
{
    for (CarriedObject *object = carrying->objects; object < carrying->objects + carrying->count;
         object++) {
        reading_clear(&object->readings[OLD]);
        reading_clear(&object->readings[NEW]);
        g_free(object->fates);
        g_free(object->successors);
        g_free(object->supplies);
        g_free(object->partners);
    }
    g_free(carrying->objects);
}

bool carried_object_has_modules(const CarriedObject *object)
{
    return layout_is_module(carried_object_layout(object, object->pair.entries[OLD] ? OLD : NEW));
}

uint64_t carried_object_arcs(const CarriedObject *object, int side, uint32_t function)
{
    const Counts *counts = &object->readings[side].counts;
    return arcs_sum(counts_arcs(counts, &counts->layout.functions[function]));
}

// For an old function and what may be its new self. Zero counts mark a function cold, which a short
// run cannot prove. So they fill in only for a function that was cold before.
static void relate(const Carrying *carrying, CarriedObject *from, uint32_t old, CarriedObject *to,
                   uint32_t new)
{
    const Layout *before = carried_object_layout(from, OLD);
    const Layout *after = carried_object_layout(to, NEW);
    Fate fate = FATE_CHANGED;
    if (functions_agree(before, &before->functions[old], after, &after->functions[new])) {
        fate = FATE_CARRIED;
        to->supplies[new] = SUPPLY_CARRIED;
    } else if (carrying->fills &&
               (carried_object_arcs(to, NEW, new) || !carried_object_arcs(from, OLD, old))) {
        fate = FATE_FILLED;
        to->supplies[new] = MAX(to->supplies[new], SUPPLY_FILLED);
    }
    from->fates[old] = MAX(from->fates[old], fate);
}

static void match_functions(const Carrying *carrying, CarriedObject *object)
{
    const Layout *old = carried_object_layout(object, OLD);
    const Layout *new = carried_object_layout(object, NEW);
    const uint32_t *successors = object->successors = pair_functions(
        reading_names(&object->readings[NEW]), reading_names(&object->readings[OLD]));
    object->partners = g_new(uint32_t, new->function_count + 1);
    for (uint32_t f = 0; f < new->function_count; f++)
        object->partners[f] = UNPAIRED;
    for (uint32_t f = 0; f < old->function_count; f++) {
        if (!object->pair.entries[NEW])
            object->fates[f] = FATE_NO_OBJECT;
        if (successors[f] != UNPAIRED)
            relate(carrying, object, f, object, successors[f]);
        if (object->fates[f] == FATE_CARRIED)
            object->partners[successors[f]] = f;
    }
}

static void match_module(const Carrying *carrying, const KeyedList *olds, CarriedObject *object)
{
    const Layout *layout = carried_object_layout(object, NEW);
    for (uint32_t f = 0; f < layout->function_count; f++) {
        const uint64_t key = layout->functions[f].key;
        for (uint32_t i = keyed_first_from(olds, key); i < olds->count && olds->items[i].key == key;
             i++) {
            CarriedObject *from = &carrying->objects[olds->items[i].owner];
            if (modules_are_of_one_kind(carried_object_layout(from, OLD), layout))
                relate(carrying, from, olds->items[i].value, object, f);
        }
    }
}

static void match_modules(const Carrying *carrying)
{
    KeyedList olds = {0};
    for (uint32_t i = 0; i < carrying->count; i++) {
        const Layout *layout = carried_object_layout(&carrying->objects[i], OLD);
        for (uint32_t f = 0; f < layout->function_count && layout_is_module(layout); f++)
            keyed_add(&olds, (Keyed){layout->functions[f].key, i, f});
    }
    keyed_sort(olds.items, olds.count);
    for (uint32_t i = 0; i < carrying->count; i++)
        if (!carrying->objects[i].left_out && carried_object_has_modules(&carrying->objects[i]))
            match_module(carrying, &olds, &carrying->objects[i]);
    g_free(olds.items);
}

static void read_object(uint32_t index, uint32_t worker, void *context)
{
    (void)worker;
    const Carrying *carrying = context;
    CarriedObject *object = &carrying->objects[index];
    for (int side = OLD; side <= NEW; side++) {
        const ProfileEntry *entry = object->pair.entries[side];
        Reading *reading = &object->readings[side];
        if (!entry)
            continue;
        if (!reading_load(reading, carrying->profiles[side], entry))
            return;
        if (reading->counts.layout.dialect->format->counts_addresses) {
            object->left_out = reading;
            return;
        }
        reading_find_notes(reading, carrying->notes);
    }
    object->fates = g_new0(Fate, carried_object_layout(object, OLD)->function_count + 1);
    object->supplies = g_new0(Supply, carried_object_layout(object, NEW)->function_count + 1);
    for (uint32_t f = 0; carrying->fills && f < carried_object_layout(object, NEW)->function_count;
         f++)
        object->supplies[f] = carried_object_arcs(object, NEW, f) ? SUPPLY_FILLED : SUPPLY_NONE;
    if (!carried_object_has_modules(object))
        match_functions(carrying, object);
}

static int check_object(Carrying *carrying, const CarriedObject *object)
{
    const Reading *old = &object->readings[OLD];
    const Reading *new = &object->readings[NEW];
    if (object->left_out) {
        g_autofree char *name =
            profile_entry_name(object->left_out->profile, object->left_out->entry);
        say("%s is left out: it counts the addresses of one program, so it cannot be carried",
            name);
        carrying->left_out++;
    } else if (!object->fates) {
        reading_complain(old->problem ? old : new);
        return -EINVAL;
    } else if (old->entry && new->entry &&
               layout_is_module(&old->counts.layout) != layout_is_module(&new->counts.layout)) {
        return fail(EINVAL, "%s and %s are not in the same format", old->profile->name,
                    new->profile->name);
    }
    return 0;
}

// The sums of NEW's counts.
typedef struct {
    uint64_t all, carried;
} NewArcs;

static void add_up(Carrying *carrying, const CarriedObject *object, NewArcs *new_arcs)
{
    const Counts *old = &object->readings[OLD].counts;
    const Counts *new = &object->readings[NEW].counts;
    carrying->runs = MAX(carrying->runs, old->runs);
    carrying->sum_max = MAX(carrying->sum_max, old->sum_max);
    carrying->arcs = count_add(carrying->arcs, old->arcs);
    for (uint32_t f = 0; f < old->layout.function_count; f++)
        if (object->fates[f] == FATE_CARRIED)
            carrying->carried_arcs =
                count_add(carrying->carried_arcs, carried_object_arcs(object, OLD, f));
    carrying->functions += new->layout.function_count;
    new_arcs->all = count_add(new_arcs->all, new->arcs);
    for (uint32_t f = 0; f < new->layout.function_count; f++) {
        carrying->filled_functions += object->supplies[f] == SUPPLY_FILLED;
        carrying->carried_functions += object->supplies[f] == SUPPLY_CARRIED;
        if (object->supplies[f] == SUPPLY_CARRIED)
            new_arcs->carried = count_add(new_arcs->carried, carried_object_arcs(object, NEW, f));
    }
}

// The unchanged functions tell best how much longer the old training was, since an edit can make a
// function do any amount of work.
static uint64_t factor_for(const Carrying *carrying, NewArcs new_arcs)
{
    const bool by_carried = carrying->carried_arcs && new_arcs.carried;
    const uint64_t old = by_carried ? carrying->carried_arcs : carrying->arcs;
    const uint64_t new = by_carried ? new_arcs.carried : new_arcs.all;
    return new ? MAX((old + new / 2) / new, 1) : 1;
}

int carrying_run(Carrying *carrying, const PathMap *map)
{
    g_autoptr(GArray) pairs = profile_pairs(carrying->profiles[OLD], carrying->profiles[NEW], map);
    carrying->count = pairs->len;
    carrying->objects = g_new0(CarriedObject, pairs->len);
    for (guint i = 0; i < pairs->len; i++)
        carrying->objects[i].pair = g_array_index(pairs, EntryPair, i);
    parallel_each("reading", carrying->count, read_object, carrying);

    int status = 0;
    for (uint32_t i = 0; i < carrying->count; i++)
        status = check_object(carrying, &carrying->objects[i]) < 0 ? -EINVAL : status;
    TRY(status);
    match_modules(carrying);
    NewArcs new_arcs = {0};
    for (uint32_t i = 0; i < carrying->count; i++)
        if (!carrying->objects[i].left_out)
            add_up(carrying, &carrying->objects[i], &new_arcs);
    carrying->factor = factor_for(carrying, new_arcs);
    return 0;
}
