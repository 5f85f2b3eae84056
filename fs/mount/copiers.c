#include "fs/mount/copiers.h"

#include "fs/base/system.h"
#include "merge/formats/modules.h"

#define COPY_LASTS (60 * NS_PER_SECOND)
#define MODULES_REMEMBERED_FOR (10 * NS_PER_SECOND)
#define COPY_PAUSE_MAX (2 * NS_PER_SECOND) // between two files of one copy

typedef struct {
    pid_t pid; // first, as it is the key
    int64_t time;
    GHashTable *objects; // the NodeId of each that it made
    // The last file of modules that it made.
    int64_t modules_time;
    bool was_exclusive;
    NodeId directory; // 0 once the name no longer leads anywhere
    char *name;
} Copier;

struct Copiers {
    GHashTable *by_pid;
    int64_t last_copy;
};

static void copier_free(void *data)
{
    Copier *copier = data;
    g_hash_table_unref(copier->objects);
    g_free(copier->name);
    g_free(copier);
}

Copiers *copiers_new(void)
{
    const Copiers copiers = {g_hash_table_new_full(g_int_hash, g_int_equal, copier_free, NULL)};
    return g_memdup2(&copiers, sizeof copiers);
}

void copiers_free(Copiers *copiers)
{
    g_hash_table_unref(copiers->by_pid);
    g_free(copiers);
}

static bool is_within(int64_t time, int64_t span)
{
    return llabs(now() - time) <= span;
}

static gboolean is_idle(void *data, void *value, void *context)
{
    (void)value, (void)context;
    const Copier *copier = data;
    return !is_within(copier->time,
                      g_hash_table_size(copier->objects) ? COPY_LASTS : MODULES_REMEMBERED_FOR);
}

void copiers_tidy(Copiers *copiers)
{
    g_hash_table_foreach_remove(copiers->by_pid, is_idle, NULL);
}

bool copiers_are_busy(const Copiers *copiers)
{
    return is_within(copiers->last_copy, COPY_PAUSE_MAX);
}

static Copier *find(const Copiers *copiers, pid_t pid)
{
    return g_hash_table_lookup(copiers->by_pid, &pid);
}

static Copier *meet(Copiers *copiers, pid_t pid)
{
    Copier *copier = find(copiers, pid);
    if (!copier) {
        copier = g_new(Copier, 1);
        *copier = (Copier){pid, .objects = g_hash_table_new(NULL, NULL)};
        g_hash_table_add(copiers->by_pid, copier);
    }
    copier->time = now();
    return copier;
}

void copiers_note_name(Copiers *copiers, pid_t pid, const Node *directory, const char *name,
                       int flags)
{
    if (!(flags & (O_EXCL | O_TRUNC)) || !name_is_of_modules(name))
        return;
    Copier *copier = meet(copiers, pid);
    copier->modules_time = copier->time;
    copier->was_exclusive = flags & O_EXCL;
    copier->directory = name_is_object(name) ? 0 : directory->id;
    g_free(copier->name);
    copier->name = g_strdup(name);
}

void copiers_note_node(Copiers *copiers, pid_t pid, const Node *node, int flags)
{
    const bool is_copy = flags & O_EXCL && (flags & O_ACCMODE) == O_WRONLY;
    if (is_copy)
        copiers->last_copy = now();
    if (is_copy && node->object)
        g_hash_table_add(meet(copiers, pid)->objects, GSIZE_TO_POINTER(node->id));
    else if (find(copiers, pid))
        g_hash_table_remove(find(copiers, pid)->objects, GSIZE_TO_POINTER(node->id));
}

bool copier_made_object(const Copiers *copiers, pid_t pid, const Node *node)
{
    const Copier *copier = find(copiers, pid);
    return copier && g_hash_table_contains(copier->objects, GSIZE_TO_POINTER(node->id));
}

static const Copier *find_with_modules(const Copiers *copiers, pid_t pid)
{
    const Copier *copier = find(copiers, pid);
    return copier && is_within(copier->modules_time, MODULES_REMEMBERED_FOR) ? copier : NULL;
}

bool copier_made_modules(const Copiers *copiers, pid_t pid)
{
    const Copier *copier = find_with_modules(copiers, pid);
    return copier && copier->was_exclusive;
}

bool copier_last_made(const Copiers *copiers, pid_t pid, const Node *directory, const char *name)
{
    const Copier *copier = find_with_modules(copiers, pid);
    return copier && copier->directory == directory->id && g_str_equal(copier->name, name);
}

void copier_forget_name(Copiers *copiers, pid_t pid)
{
    Copier *copier = find(copiers, pid);
    if (copier)
        copier->directory = 0;
}
