#include "fs/mount/mount_private.h"

#include "fs/engine/frozen.h"
#include "fs/engine/notes/notes_link.h"
#include "merge/base/names.h"

enum { ROLE_BITS = 4, PLACE_SHIFT = NODE_ID_BITS + ROLE_BITS, PLACES_MAX = (1 << 23) - 1 };

typedef struct {
    Place place;
    uint64_t number;
    uint64_t label_serial; // a label that is freed leaves its number to another
} KnownPlace;

// Numbering starts at random, so that a restarted worker finds its predecessor's numbers stale.
struct Places {
    uint64_t first;
    GPtrArray *by_number;
    GHashTable *set;
};

static guint place_hash(gconstpointer key)
{
    const Place *place = key;
    return (guint)(place->snapshot * 1000003 + place->label + place->build + place->lane) +
           (place->alias ? g_str_hash(place->alias) : 0);
}

static gboolean place_equal(gconstpointer a, gconstpointer b)
{
    const Place *x = a;
    const Place *y = b;
    return x->snapshot == y->snapshot && x->label == y->label && x->spelling == y->spelling &&
           x->build == y->build && x->doubled == y->doubled && x->lane == y->lane &&
           g_strcmp0(x->alias, y->alias) == 0;
}

static void known_place_free(void *data)
{
    g_free((char *)((KnownPlace *)data)->place.alias);
    g_free(data);
}

Places *places_new(void)
{
    Places *places = g_new(Places, 1);
    *places = (Places){LANES_MAX + random_id() % (PLACES_MAX - LANES_MAX),
                       g_ptr_array_new_with_free_func(known_place_free),
                       g_hash_table_new(place_hash, place_equal)};
    return places;
}

void places_free(Places *places)
{
    g_hash_table_unref(places->set);
    g_ptr_array_unref(places->by_number);
    g_free(places);
}

static uint64_t serial_of(const Mount *mount, Place place)
{
    return labels_serial(engine_state(mount->engine)->labels, place.label);
}

static int number_of(const Mount *mount, Place place, uint64_t *number)
{
    Places *places = mount->places;
    Place live = LIVE_PLACE;
    *number = live.lane = place.lane;
    if (place_equal(&place, &live))
        return 0;
    KnownPlace *known = g_hash_table_lookup(places->set, &place);
    if (!known || known->label_serial != serial_of(mount, place)) {
        if (places->by_number->len == PLACES_MAX)
            return -ENOSPC;
        known = g_new(KnownPlace, 1);
        *known =
            (KnownPlace){place, places->first + places->by_number->len, serial_of(mount, place)};
        known->place.alias = g_strdup(place.alias);
        g_ptr_array_add(places->by_number, known);
        g_hash_table_add(places->set, known);
    }
    *number = known->number;
    return 0;
}

static int place_of(const Mount *mount, Ino ino, Place *place)
{
    const Places *places = mount->places;
    const uint64_t number = ino >> PLACE_SHIFT;
    *place = LIVE_PLACE;
    if (number < LANES_MAX) {
        place->lane = (uint8_t)number;
        return 0;
    }
    if (number - places->first >= places->by_number->len)
        return -ESTALE;
    const KnownPlace *known = places->by_number->pdata[number - places->first];
    *place = known->place;
    return known->label_serial == serial_of(mount, *place) ? 0 : -ESTALE;
}

int spot_ino(Mount *mount, const Spot *spot, Ino *ino)
{
    uint64_t number;
    const int status = number_of(mount, spot->place, &number);
    *ino = number << PLACE_SHIFT | (uint64_t)spot->role << NODE_ID_BITS | spot->node->id;
    return status;
}

Ino spot_first_lane(Mount *mount, Ino ino)
{
    Place place;
    uint64_t number;
    if (place_of(mount, ino, &place) < 0 || place.lane == 0)
        return ino;
    place.lane = 0;
    return number_of(mount, place, &number) < 0
               ? ino
               : number << PLACE_SHIFT | (ino & ((UINT64_C(1) << PLACE_SHIFT) - 1));
}

static int resolve(Mount *mount, Ino ino, bool lightly, Spot *spot)
{
    const NodeId id = spot_node_id(ino);
    *spot = (Spot){LIVE_PLACE, (Role)(ino >> NODE_ID_BITS & ((1 << ROLE_BITS) - 1)),
                   engine_state(mount->engine)->live, NULL};
    if (spot->role >= ROLE_COUNT)
        return -ESTALE;
    TRY(place_of(mount, ino, &spot->place));
    if (spot_is_frozen(spot) &&
        !state_snapshot_at(engine_state(mount->engine), spot->place.snapshot))
        return -ESTALE;
    if (spot_is_frozen(spot) && !(lightly && id == ROOT_ID)) {
        const int loaded = frozen_view(mount->engine, spot->place.snapshot, &spot->view);
        TRY(loaded == -ENOENT ? -ESTALE : loaded);
    }
    spot->node = tree_node(spot->view->tree, id);
    // A rename can change a node's kind.
    const bool needs_object = spot->role == ROLE_NOTES || spot->place.build;
    return spot->node && (!needs_object || spot->node->object) ? 0 : -ESTALE;
}

int spot_resolve(Mount *mount, Ino ino, Spot *spot)
{
    return resolve(mount, ino, false, spot);
}

int spot_resolve_lightly(Mount *mount, Ino ino, Spot *spot)
{
    return resolve(mount, ino, true, spot);
}

mode_t spot_type(const Spot *spot)
{
    if (spot->role == ROLE_LATEST || spot->role == ROLE_STORE ||
        (spot->role == ROLE_NODE && spot->node->target))
        return S_IFLNK;
    return spot->role > ROLE_NOTES || spot->node->children ? S_IFDIR : S_IFREG;
}

Choice spot_choice(const Spot *spot, bool balanced)
{
    View *view = spot->view;
    const Object *object = spot->node->object;
    if (!spot->place.build)
        return balanced ? view_choose(view, spot->node, spot->place.label)
                        : view_choose_unbalanced(view, spot->node, spot->place.label);
    const Viewpoint viewpoint = {view->settings, view->labels, NULL, NO_LABEL};
    FOR_EACH (const Build, build, object->builds)
        if (build_id(build) == spot->place.build)
            return policy_choose_build(&viewpoint, object, build);
    return (Choice){.object = object, .viewpoint = viewpoint};
}

const NotesId *spot_notes(const Spot *spot)
{
    const Choice choice = spot_choice(spot, false);
    return spot->place.build ? choice.notes : view_notes(spot->node, &choice);
}

bool spot_is_visible(const Spot *spot)
{
    const Node *node = spot->node;
    if (spot->role == ROLE_NOTES)
        return spot_notes(spot) != NULL;
    if (spot->role != ROLE_NODE || node->children)
        return true;
    if (!node->object)
        return spot->place.label == NO_LABEL || name_is_notes(node->name);
    const Choice choice = spot_choice(spot, false);
    return node->damaged || choice_has_counts(&choice);
}

int spot_refresh(Mount *mount, Ino ino, Spot *spot)
{
    if (spot_is_frozen(spot) || !spot->node->notes.path)
        return 0;
    notes_refresh(mount->engine, spot->node->id);
    return spot_resolve(mount, ino, spot);
}
