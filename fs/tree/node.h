// One entry of the tree.
#pragma once

#include "fs/tree/content.h"
#include "merge/model/object.h"

#include <sys/types.h>

typedef uint64_t NodeId; // never reused

int node_id_compare(gconstpointer a, gconstpointer b); // for sorting NodeIds

enum { ROOT_ID = 1, NODE_ID_BITS = 36, NODE_NAME_MAX = 1024 };

// The values are stored.
typedef enum { NODE_DIRECTORY, NODE_OBJECT, NODE_FILE, NODE_SYMLINK, NODE_KINDS } NodeKind;

// Where an object's notes are on disk.
typedef struct {
    char *path;         // NULL if none were found
    char *scan_root;    // the top of its build tree, once the object has run
    uint64_t signature; // of the file, when last read
    uid_t uid;          // on whose behalf it is read
    gid_t gid;
    bool withdrawn; // the user removed them from the view; the next dump brings them back
} NotesLink;

typedef struct Node Node;
typedef struct Row Row;

// An object, named x.gcda, shows as up to two files: its counts and its notes, x.gcno. One that
// never ran has only the second.
struct Node {
    NodeId id;
    Node *parent; // NULL for the root, and for a file that is unlinked but still open
    char *name;
    NodeKind kind;
    mode_t mode; // permission bits
    uid_t uid;
    gid_t gid;
    int64_t mtime, ctime;
    uint64_t changed; // the journal frame of its last change
    bool damaged;     // its stored record was unreadable

    GHashTable *children; // of a directory: name -> Node
    Object *object;       // of an object
    NotesLink notes;
    Content *content; // of a file
    char *target;     // of a symlink

    int64_t notes_checked; // when the notes on disk were last looked at
    uint64_t touched;      // the frame of the last change that a view may show; 0 as loaded
    bool dirty;            // changed since the last checkpoint
    Row *awaited;          // a checkpoint still needs the node as it is now
};

Node *node_new(NodeId id, NodeKind kind, const char *name);
void node_free(Node *node);

// Makes it an empty node of another kind.
void node_become(Node *node, NodeKind kind);

bool node_name_is_valid(const char *name);

// Relative to the root, which is "". The caller frees both.
char *node_path(const Node *node);
char *node_child_path(const Node *directory, const char *name);

static inline Node *node_child(const Node *directory, const char *name)
{
    return directory->children ? g_hash_table_lookup(directory->children, name) : NULL;
}

static inline bool node_has_builds(const Node *node)
{
    return node->object && object_count_builds(node->object) > 0;
}

bool node_is_within(const Node *node, const Node *ancestor);

// All but its id, kind, name and place. A file's content must be sealed.
void node_encode(const Node *node, GByteArray *out);
// Fills an empty node. On failure it is left empty, and marked as damaged.
void node_decode(Node *node, Span record, uint32_t label_count);

// The Digest of each blob that it refers to. The caller frees the array.
GArray *node_list_blobs(const Node *node);
