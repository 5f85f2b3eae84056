#include "fs/tree/node.h"

#include "merge/base/names.h"
#include "merge/model/object_codec.h"

#include <sys/stat.h>
#include <unistd.h>

int node_id_compare(gconstpointer a, gconstpointer b)
{
    return COMPARE(*(const NodeId *)a, *(const NodeId *)b);
}

static void clear_body(Node *node)
{
    g_clear_pointer(&node->children, g_hash_table_unref);
    g_clear_pointer(&node->object, object_free);
    g_clear_pointer(&node->content, content_free);
    g_clear_pointer(&node->target, g_free);
    g_free(node->notes.path);
    g_free(node->notes.scan_root);
    node->notes = (NotesLink){0};
}

void node_become(Node *node, NodeKind kind)
{
    clear_body(node);
    node->kind = kind;
    node->damaged = false;
    if (kind == NODE_DIRECTORY)
        node->children = g_hash_table_new(g_str_hash, g_str_equal);
    else if (kind == NODE_OBJECT)
        node->object = object_new();
    else if (kind == NODE_FILE)
        node->content = content_new();
    else
        node->target = g_strdup("");
}

Node *node_new(NodeId id, NodeKind kind, const char *name)
{
    Node *node = g_new0(Node, 1);
    node->id = id;
    node->name = g_strdup(name);
    node->mode = kind == NODE_DIRECTORY ? 0755 : 0644;
    node_become(node, kind);
    return node;
}

void node_free(Node *node)
{
    clear_body(node);
    g_free(node->name);
    g_free(node);
}

bool node_name_is_valid(const char *name)
{
    return name && path_is_plain(name) && !strchr(name, '/') && strlen(name) <= NODE_NAME_MAX;
}

char *node_child_path(const Node *directory, const char *name)
{
    size_t length = strlen(name);
    for (const Node *above = directory; above && above->parent; above = above->parent)
        length += strlen(above->name) + 1;
    char *path = g_malloc(length + 1);
    char *start = path + length - strlen(name);
    memcpy(start, name, strlen(name) + 1);
    for (const Node *above = directory; above && above->parent; above = above->parent) {
        const size_t size = strlen(above->name);
        *--start = '/';
        start -= size;
        memcpy(start, above->name, size);
    }
    return path;
}

char *node_path(const Node *node)
{
    return node_child_path(node->parent, node->name);
}

bool node_is_within(const Node *node, const Node *ancestor)
{
    while (node && node != ancestor)
        node = node->parent;
    return node != NULL;
}

void node_encode(const Node *node, GByteArray *out)
{
    wire_put(out, node->mode);
    wire_put(out, node->uid);
    wire_put(out, node->gid);
    wire_put(out, (uint64_t)node->mtime);
    wire_put(out, (uint64_t)node->ctime);
    wire_put(out, node->changed);
    wire_put(out, node->damaged);
    if (node->kind == NODE_FILE) {
        content_encode(node->content, out);
    } else if (node->kind == NODE_SYMLINK) {
        wire_put_text(out, node->target);
    } else if (node->kind == NODE_OBJECT) {
        wire_put_text(out, node->notes.path);
        wire_put_text(out, node->notes.scan_root);
        wire_put(out, node->notes.signature);
        wire_put(out, node->notes.uid);
        wire_put(out, node->notes.gid);
        wire_put(out, node->notes.withdrawn);
        object_encode(node->object, out);
    }
}

static void decode_body(Node *node, Wire *in, uint32_t label_count)
{
    clear_body(node);
    if (node->kind == NODE_FILE) {
        node->content = content_decode(in);
    } else if (node->kind == NODE_SYMLINK) {
        node->target = g_strdup(wire_get_text(in));
        in->failed |= !node->target;
    } else {
        node->notes.path = g_strdup(wire_get_text(in));
        node->notes.scan_root = g_strdup(wire_get_text(in));
        node->notes.signature = wire_get(in);
        node->notes.uid = wire_get_u32(in);
        node->notes.gid = wire_get_u32(in);
        node->notes.withdrawn = wire_get_up_to(in, 1);
        node->object = object_decode(in, label_count);
    }
}

void node_decode(Node *node, Span record, uint32_t label_count)
{
    Wire in = wire_open(record);
    node->mode = (mode_t)wire_get_up_to(&in, ALLPERMS);
    node->uid = wire_get_u32(&in);
    node->gid = wire_get_u32(&in);
    node->mtime = (int64_t)wire_get(&in);
    node->ctime = (int64_t)wire_get(&in);
    node->changed = wire_get(&in);
    node->damaged = wire_get_up_to(&in, 1);
    if (node->kind != NODE_DIRECTORY)
        decode_body(node, &in, label_count);
    if (in.failed) {
        node_become(node, node->kind);
        node->mode = node->kind == NODE_DIRECTORY ? 0700 : 0600;
        node->uid = geteuid();
        node->gid = getegid();
        node->damaged = node->kind != NODE_DIRECTORY; // its children have records of their own
    }
}

// Those of a build are usually those on disk, which come first.
static void list_notes(const NotesId *notes, GArray *digests)
{
    if (notes->size && !(digests->len && digest_equal(digests->data, &notes->file)))
        g_array_append_val(digests, notes->file);
}

GArray *node_list_blobs(const Node *node)
{
    GArray *digests = g_array_new(FALSE, FALSE, sizeof(Digest));
    if (node->content)
        content_list_blobs(node->content, digests);
    if (node->object) {
        list_notes(&node->object->on_disk, digests);
        FOR_EACH (const Build, build, node->object->builds)
            list_notes(&build->notes, digests);
    }
    return digests;
}
