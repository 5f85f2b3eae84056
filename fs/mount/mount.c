#include "fs/mount/mount_private.h"

#include "fs/mount/module_files.h"
#include "fs/mount/refusals.h"

#define COPY_LASTS (60 * NS_PER_SECOND)
#define COPY_PAUSE_MAX (2 * NS_PER_SECOND) // between two files of one copy

typedef struct {
    NodeId node; // first, as it is the key
    pid_t pid;
    int64_t began;
} Copier;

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
        .copiers = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
        .module_copiers = g_hash_table_new_full(g_int_hash, g_int_equal, g_free, NULL),
        .large_sizes = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
    };
    return mount;
}

void mount_free(Mount *mount)
{
    g_bytes_unref(mount->rendered.bytes);
    g_hash_table_unref(mount->large_sizes);
    g_hash_table_unref(mount->module_copiers);
    g_hash_table_unref(mount->copiers);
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

void mount_note_copier(Mount *mount, const Node *node, pid_t copier)
{
    if (copier)
        mount->last_copy = now();
    if (copier && node->object)
        g_hash_table_add(mount->copiers,
                         g_memdup2(&(Copier){node->id, copier, now()}, sizeof(Copier)));
    else
        g_hash_table_remove(mount->copiers, &node->id);
}

bool mount_hides_from(const Mount *mount, const Inode *inode, const Caller *caller)
{
    const Copier *copier = inode->role == ROLE_NOTES && inode_is_writable(inode)
                               ? g_hash_table_lookup(mount->copiers, &inode->node->id)
                               : NULL;
    return copier && copier->pid == caller->pid;
}

static gboolean is_old(void *copier, void *value, void *context)
{
    (void)value, (void)context;
    return llabs(now() - ((const Copier *)copier)->began) > COPY_LASTS;
}

void mount_tidy(Mount *mount)
{
    handles_tidy(mount->handles);
    g_hash_table_foreach_remove(mount->copiers, is_old, NULL);
    module_files_tidy(mount);
    refusals_log(mount, false);
}

uint64_t mount_unknown_labels(const Mount *mount)
{
    return mount->unknown_labels;
}

bool mount_is_being_copied_into(const Mount *mount)
{
    return llabs(now() - mount->last_copy) < COPY_PAUSE_MAX;
}

bool mount_has_open_files(const Mount *mount)
{
    return handles_count(mount->handles) > 0;
}

unsigned mount_large_dumps(const Mount *mount)
{
    return mount->large_dumps;
}
