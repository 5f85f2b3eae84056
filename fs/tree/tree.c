#include "fs/tree/tree.h"

#include <unistd.h>

Tree *tree_new(void)
{
    Tree *tree = g_new(Tree, 1);
    tree->nodes =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)node_free);
    tree->by_path = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    tree->root = node_new(ROOT_ID, NODE_DIRECTORY, "");
    tree->root->uid = geteuid();
    tree->root->gid = getegid();
    tree_add(tree, tree->root);
    return tree;
}

void tree_free(Tree *tree)
{
    g_hash_table_unref(tree->by_path);
    g_hash_table_unref(tree->nodes);
    g_free(tree);
}

Node *tree_node(const Tree *tree, NodeId id)
{
    return g_hash_table_lookup(tree->nodes, &id);
}

Node *tree_find(const Tree *tree, const char *path)
{
    Node *node = g_hash_table_lookup(tree->by_path, path);
    if (node)
        return node;
    g_autofree char *names = g_strdup(path);
    node = tree->root;
    for (char *rest = *names ? names : NULL; node && rest;)
        node = node_child(node, strsep(&rest, "/"));
    if (node)
        g_hash_table_insert(tree->by_path, g_strdup(path), node);
    return node;
}

void tree_add(Tree *tree, Node *node)
{
    g_hash_table_insert(tree->nodes, &node->id, node);
}

void tree_attach(Node *node, Node *parent)
{
    node->parent = parent;
    g_hash_table_insert(parent->children, node->name, node);
}

void tree_detach(Tree *tree, Node *node)
{
    if (!node->parent)
        return;
    g_hash_table_remove(node->parent->children, node->name);
    g_hash_table_remove_all(tree->by_path);
    node->parent = NULL;
}

void tree_delete(Tree *tree, Node *node)
{
    tree_detach(tree, node);
    g_hash_table_remove(tree->nodes, &node->id);
}

static int last_name_first(gconstpointer a, gconstpointer b)
{
    return strcmp((*(Node *const *)b)->name, (*(Node *const *)a)->name);
}

GPtrArray *tree_walk(Node *top)
{
    GPtrArray *walked = g_ptr_array_new();
    g_autoptr(GPtrArray) stack = g_ptr_array_new();
    g_ptr_array_add(stack, top);
    while (stack->len) {
        Node *node = g_ptr_array_steal_index_fast(stack, stack->len - 1);
        g_ptr_array_add(walked, node);
        if (!node->children)
            continue;
        g_autoptr(GPtrArray) children = g_ptr_array_new();
        FOR_EACH_VALUE (Node, child, node->children)
            g_ptr_array_add(children, child);
        g_ptr_array_sort(children, last_name_first);
        g_ptr_array_extend(stack, children, NULL, NULL);
    }
    return walked;
}
