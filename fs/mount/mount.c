#include "fs/mount/mount_private.h"

#include "fs/mount/refusals.h"

Mount *mount_new(Engine *engine, const char *store_link, bool restarted)
{
    Mount *mount = g_new(Mount, 1);
    *mount = (Mount){
        .engine = engine,
        .store_link = g_strdup(store_link),
        .processors = g_get_num_processors(),
        .routes = routes_new(),
        .handles = handles_new(),
        .callers = callers_new(),
        .restarted = restarted,
        .module_files = random_id(),
        .turned_away = g_hash_table_new_full(g_int_hash, g_int_equal, g_free, NULL),
        .made_labels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .shut_out = g_hash_table_new_full(g_int_hash, g_int_equal, g_free, NULL),
        .offered = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
        .copiers = copiers_new(),
        .large_sizes = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
    };
    return mount;
}

void mount_free(Mount *mount)
{
    g_bytes_unref(mount->rendered.bytes);
    g_hash_table_unref(mount->large_sizes);
    copiers_free(mount->copiers);
    g_hash_table_unref(mount->offered);
    g_hash_table_unref(mount->shut_out);
    g_hash_table_unref(mount->made_labels);
    g_hash_table_unref(mount->turned_away);
    handles_free(mount->handles);
    g_hash_table_unref(mount->callers);
    routes_free(mount->routes);
    g_free(mount->store_link);
    g_free(mount);
}

bool mount_hides_from(const Mount *mount, const Inode *inode, const Caller *caller)
{
    return inode->role == ROLE_NOTES && inode_is_writable(inode) &&
           copier_made_object(mount->copiers, caller->pid, inode->node);
}

void mount_tidy(Mount *mount)
{
    handles_tidy(mount->handles);
    copiers_tidy(mount->copiers);
    refusals_log(mount, false);
}

uint64_t mount_unknown_labels(const Mount *mount)
{
    return mount->unknown_labels;
}

bool mount_is_being_copied_into(const Mount *mount)
{
    return copiers_are_busy(mount->copiers);
}

bool mount_has_open_files(const Mount *mount)
{
    return handles_count(mount->handles) > 0;
}

unsigned mount_large_dumps(const Mount *mount)
{
    return mount->large_dumps;
}
