#include "fs/mount/mount_private.h"

#include "fs/engine/notes/notes_link.h"
#include "fs/engine/snapshot_cache.h"
#include "merge/base/names.h"

enum { ROUTE_SHIFT = NODE_ID_BITS + ROLE_BITS, ROUTES_MAX = (1 << 23) - 1 };

typedef struct {
    Route route;
    uint64_t number;
    uint64_t label_serial; // a label that is freed leaves its number to another
} KnownRoute;

// Numbering starts at random, so that a restarted worker finds its predecessor's numbers stale.
struct Routes {
    uint64_t first;
    GPtrArray *by_number;
    GHashTable *set;
};

static guint route_hash(gconstpointer key)
{
    const Route *route = key;
    return (guint)(route->snapshot * 1000003 + route->label + route->build + route->lane) +
           (route->alias ? g_str_hash(route->alias) : 0);
}

static gboolean route_equal(gconstpointer a, gconstpointer b)
{
    const Route *x = a;
    const Route *y = b;
    return x->snapshot == y->snapshot && x->label == y->label && x->spelling == y->spelling &&
           x->build == y->build && x->doubled == y->doubled && x->lane == y->lane &&
           g_strcmp0(x->alias, y->alias) == 0;
}

static void known_route_free(void *data)
{
    g_free((char *)((KnownRoute *)data)->route.alias);
    g_free(data);
}

Routes *routes_new(void)
{
    Routes *routes = g_new(Routes, 1);
    *routes = (Routes){LANES_MAX + random_id() % (ROUTES_MAX - LANES_MAX),
                       g_ptr_array_new_with_free_func(known_route_free),
                       g_hash_table_new(route_hash, route_equal)};
    return routes;
}

void routes_free(Routes *routes)
{
    g_hash_table_unref(routes->set);
    g_ptr_array_unref(routes->by_number);
    g_free(routes);
}

static uint64_t serial_of(const Mount *mount, Route route)
{
    return labels_serial(engine_state(mount->engine)->labels, route.label);
}

static int number_of(const Mount *mount, Route route, uint64_t *number)
{
    Routes *routes = mount->routes;
    Route live = LIVE_ROUTE;
    *number = live.lane = route.lane;
    if (route_equal(&route, &live))
        return 0;
    KnownRoute *known = g_hash_table_lookup(routes->set, &route);
    if (!known || known->label_serial != serial_of(mount, route)) {
        if (routes->by_number->len == ROUTES_MAX)
            return -ENOSPC;
        known = g_new(KnownRoute, 1);
        *known =
            (KnownRoute){route, routes->first + routes->by_number->len, serial_of(mount, route)};
        known->route.alias = g_strdup(route.alias);
        g_ptr_array_add(routes->by_number, known);
        g_hash_table_add(routes->set, known);
    }
    *number = known->number;
    return 0;
}

static int route_of(const Mount *mount, Ino ino, Route *route)
{
    const Routes *routes = mount->routes;
    const uint64_t number = ino >> ROUTE_SHIFT;
    *route = LIVE_ROUTE;
    if (number < LANES_MAX) {
        route->lane = (uint8_t)number;
        return 0;
    }
    if (number - routes->first >= routes->by_number->len)
        return -ESTALE;
    const KnownRoute *known = routes->by_number->pdata[number - routes->first];
    *route = known->route;
    return known->label_serial == serial_of(mount, *route) ? 0 : -ESTALE;
}

int inode_number(Mount *mount, const Inode *inode, Ino *ino)
{
    uint64_t number;
    const int status = number_of(mount, inode->route, &number);
    *ino = number << ROUTE_SHIFT | (uint64_t)inode->role << NODE_ID_BITS | inode->node->id;
    return status;
}

Ino inode_first_lane(Mount *mount, Ino ino)
{
    Route route;
    uint64_t number;
    if (route_of(mount, ino, &route) < 0 || route.lane == 0)
        return ino;
    route.lane = 0;
    return number_of(mount, route, &number) < 0
               ? ino
               : number << ROUTE_SHIFT | (ino & ((UINT64_C(1) << ROUTE_SHIFT) - 1));
}

static int resolve(Mount *mount, Ino ino, bool lightly, Inode *inode)
{
    const NodeId id = inode_node_id(ino);
    *inode = (Inode){LIVE_ROUTE, inode_role(ino), engine_state(mount->engine)->live, NULL};
    if (inode->role >= ROLE_MODULE_FILE)
        return -ESTALE;
    TRY(route_of(mount, ino, &inode->route));
    if (inode_is_in_snapshot(inode) &&
        !state_snapshot_at(engine_state(mount->engine), inode->route.snapshot))
        return -ESTALE;
    if (inode_is_in_snapshot(inode) && !(lightly && id == ROOT_ID && inode->role != ROLE_INDEX)) {
        const int loaded = snapshot_cache_view(mount->engine, inode->route.snapshot, &inode->view);
        TRY(loaded == -ENOENT ? -ESTALE : loaded);
    }
    inode->node = tree_node(inode->view->tree, id);
    // A rename can change a node's kind.
    const bool needs_object = inode->role == ROLE_NOTES || inode->route.build;
    return inode->node && (!needs_object || inode->node->object) ? 0 : -ESTALE;
}

int inode_resolve(Mount *mount, Ino ino, Inode *inode)
{
    return resolve(mount, ino, false, inode);
}

int inode_resolve_lightly(Mount *mount, Ino ino, Inode *inode)
{
    return resolve(mount, ino, true, inode);
}

mode_t inode_type(const Inode *inode)
{
    if (inode->role == ROLE_LATEST || inode->role == ROLE_STORE ||
        (inode->role == ROLE_NODE && inode->node->target))
        return S_IFLNK;
    if (inode->role == ROLE_INDEX)
        return S_IFREG;
    return inode->role > ROLE_NOTES || inode->node->children ? S_IFDIR : S_IFREG;
}

Choice inode_choice(const Inode *inode, bool balanced)
{
    View *view = inode->view;
    const Object *object = inode->node->object;
    if (!inode->route.build)
        return balanced ? view_choose(view, inode->node, inode->route.label)
                        : view_choose_unbalanced(view, inode->node, inode->route.label);
    const Viewpoint viewpoint = {view->settings, view->labels, NULL, NO_LABEL};
    FOR_EACH (const Build, build, object->builds)
        if (build_id(build) == inode->route.build)
            return policy_choose_build(&viewpoint, object, build);
    return (Choice){.object = object, .viewpoint = viewpoint};
}

const NotesId *inode_notes(const Inode *inode)
{
    const Choice choice = inode_choice(inode, false);
    return inode->route.build ? choice.notes : view_notes(inode->node, &choice);
}

bool inode_is_visible(const Inode *inode)
{
    const Node *node = inode->node;
    if (inode->role == ROLE_NOTES)
        return inode_notes(inode) != NULL;
    if (inode->role != ROLE_NODE || node->children)
        return true;
    if (!node->object)
        return inode->route.label == NO_LABEL || name_is_notes(node->name);
    const Choice choice = inode_choice(inode, false);
    return node->damaged || choice_has_counts(&choice);
}

int inode_refresh(Mount *mount, Ino ino, Inode *inode)
{
    if (inode_is_in_snapshot(inode) || !inode->node->notes.path)
        return 0;
    notes_refresh(mount->engine, inode->node->id);
    return inode_resolve(mount, ino, inode);
}
