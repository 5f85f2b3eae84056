// Nodes by id and by path. The tree owns them.
#pragma once

#include "fs/tree/node.h"

typedef struct {
    Node *root;
    GHashTable *nodes;   // &id -> Node, unlinked ones included
    GHashTable *by_path; // what tree_find has found since the last detach
} Tree;

// With only a root.
Tree *tree_new(void);
void tree_free(Tree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tree, tree_free)

Node *tree_node(const Tree *tree, NodeId id);
Node *tree_find(const Tree *tree, const char *path);

void tree_add(Tree *tree, Node *node);
void tree_attach(Node *node, Node *parent);
void tree_detach(Tree *tree, Node *node);
void tree_delete(Tree *tree, Node *node); // it has no children

// `top` and everything below it, sorted by name, each directory before its entries. The caller
// frees the array.
GPtrArray *tree_walk(Node *top);
