#include "fs/mount/label_directories.h"

#include "fs/mount/mount_private.h"

// To refuse a name would lose dumps, so one that is not validly escaped stands for itself.
static char *label_named(const Labels *labels, const char *directory)
{
    const LabelId known = labels_find_directory(labels, directory);
    if (known != NO_LABEL)
        return g_strdup(labels_name(labels, known));
    char *unescaped = g_uri_unescape_string(directory, NULL);
    return unescaped ? unescaped : g_strdup(directory);
}

bool label_directory_find(const Mount *mount, const Inode *labels, const char *name, Inode *found)
{
    View *view = labels->view;
    g_autofree char *label = label_named(view->labels, name);
    *found = inode_at(labels, ROLE_NODE, labels->node);
    found->route.label = labels_find(view->labels, label);
    if (found->route.label == NO_LABEL)
        return false;
    if (!g_str_equal(name, labels_directory(view->labels, found->route.label)))
        found->route.spelling = g_str_hash(name);
    return (!inode_is_in_snapshot(labels) && g_hash_table_contains(mount->made_labels, label)) ||
           view_has_label(view, found->route.label);
}

int label_directory_make(Mount *mount, const Inode *labels, const char *name, Inode *made)
{
    if (strlen(name) > NODE_NAME_MAX)
        return -ENAMETOOLONG;
    if (label_directory_find(mount, labels, name, made))
        return -EEXIST;
    g_autofree char *label = label_named(labels->view->labels, name);
    if (made->route.label == NO_LABEL) {
        if (labels_taken(labels->view->labels) >= LABELS_MAX)
            return -EMLINK;
        TRY(engine_reserve(mount->engine, 0));
        TRY(engine_try(mount->engine, (Change){.op = OP_LABEL, .label = label}));
    }
    g_hash_table_add(mount->made_labels, g_steal_pointer(&label));
    return label_directory_find(mount, labels, name, made) ? 0 : -EIO;
}
