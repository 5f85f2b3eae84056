#include "fs/run/lagging.h"

#include "merge/base/names.h"

struct Lagging {
    GQueue paths;
    GHashTable *links; // by path
    bool has_news;     // under `balanced`, one dump can change every file
};

Lagging *lagging_new(void)
{
    Lagging *lagging = g_new0(Lagging, 1);
    lagging->links = g_hash_table_new(g_str_hash, g_str_equal);
    return lagging;
}

void lagging_free(Lagging *lagging)
{
    g_hash_table_unref(lagging->links);
    g_queue_clear_full(&lagging->paths, g_free);
    g_free(lagging);
}

static bool add(Lagging *lagging, const char *path)
{
    if (g_hash_table_contains(lagging->links, path))
        return false;
    g_queue_push_tail(&lagging->paths, g_strdup(path));
    return g_hash_table_insert(lagging->links, lagging->paths.tail->data, lagging->paths.tail);
}

bool lagging_add(Lagging *lagging, const char *path)
{
    lagging->has_news = true;
    return add(lagging, path);
}

bool lagging_any(const Lagging *lagging)
{
    return lagging->paths.length > 0;
}

static void add_objects(Lagging *lagging, const Engine *engine, bool only_unwritten)
{
    FOR_EACH_VALUE (const Node, node, engine_tree(engine)->nodes) {
        if (node_has_builds(node) && (!only_unwritten || object_has_unwritten(node->object))) {
            g_autofree char *path = node_path(node);
            add(lagging, path);
        }
    }
}

void lagging_find_anew(Lagging *lagging, Engine *engine)
{
    g_hash_table_remove_all(lagging->links);
    g_queue_clear_full(&lagging->paths, g_free);
    add_objects(lagging, engine, true);
}

static void follow_balance(Lagging *lagging, const Engine *engine)
{
    if (lagging->has_news && view_ties_objects(engine_state(engine)->live))
        add_objects(lagging, engine, false);
    lagging->has_news = false;
}

// Others may have changed the list while the write waited, so it is searched only afterwards.
static bool write_file(Lagging *lagging, Mirror *mirror, const char *listed)
{
    g_autofree char *path = g_strdup(listed);
    const bool written = mirror_write_file(mirror, path) == 0;
    GList *link = g_hash_table_lookup(lagging->links, path);
    if (link) {
        g_hash_table_remove(lagging->links, path);
        g_free(link->data);
        g_queue_delete_link(&lagging->paths, link);
    }
    if (!written)
        add(lagging, path);
    return written;
}

bool lagging_write_some(Lagging *lagging, Mirror *mirror, uint32_t most)
{
    follow_balance(lagging, mirror_engine(mirror));
    bool any_written = false;
    for (uint32_t left = MIN(most, lagging->paths.length); left > 0 && lagging_any(lagging); left--)
        any_written |= write_file(lagging, mirror, lagging->paths.head->data);
    return any_written;
}

void lagging_write(Lagging *lagging, Mirror *mirror, const char *path)
{
    follow_balance(lagging, mirror_engine(mirror));
    if (g_hash_table_contains(lagging->links, path))
        write_file(lagging, mirror, path);
    else
        lagging_write_some(lagging, mirror, 1);
}

void lagging_write_below(Lagging *lagging, Mirror *mirror, const char *directory)
{
    follow_balance(lagging, mirror_engine(mirror));
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (const GList *link = lagging->paths.head; link; link = link->next)
        if (!directory || path_below(link->data, directory))
            g_ptr_array_add(paths, g_strdup(link->data));
    FOR_EACH (const char, path, paths)
        write_file(lagging, mirror, path);
}
