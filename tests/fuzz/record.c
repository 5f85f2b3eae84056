// What the store holds: the record of a node of each kind, settings, and compressed bytes.
#include "fs/base/compression.h"
#include "fs/tree/node.h"
#include "merge/model/settings.h"
#include "tests/fuzz/support.h"

static Labels *labels;

static void seed_with(Node *node)
{
    g_autoptr(GByteArray) record = g_byte_array_new();
    node_encode(node, record);
    fuzz_seed(span_of(record));
    node_free(node);
}

static void seed_with_dump(Span image)
{
    g_auto(Counts) dump = {0};
    g_assert(!format_parse(&dump, image).kind);
    Node *node = node_new(2, NODE_OBJECT, "x.gcda");
    for (LabelId label = 0; label < labels_count(labels); label++)
        build_add_counts(object_add_build(node->object, &dump.layout, dump.stamp + label, NULL),
                         (TallyKey){1, label, true}, &dump, 1);
    // The first build is of the same code as the notes on disk, and the second from before an edit.
    for (guint i = 0; i < node->object->builds->len; i++) {
        g_autoptr(Code) code = fuzz_code(&dump.layout, i);
        build_set_code(node->object->builds->pdata[i], code);
    }
    node->object->on_disk = (NotesId){.size = 1, .stamp = ~dump.stamp, .shape = 1};
    node->object->code = fuzz_code(&dump.layout, 0);
    seed_with(node);
}

void fuzz_start(void)
{
    labels = labels_new();
    labels_intern(labels, "unit");
    fuzz_each_sample("*/*/run-a.gcda", seed_with_dump);
    seed_with(node_new(2, NODE_FILE, "x"));
    seed_with(node_new(2, NODE_SYMLINK, "x"));
    g_autoptr(Settings) settings = settings_new();
    g_assert(!settings_set(settings, "a/*", "weight.unit", "3"));
    g_autoptr(GBytes) encoded = settings_encode(settings);
    fuzz_seed(span_of_bytes(encoded));
}

void fuzz_one(Span input)
{
    g_autoptr(Settings) settings = settings_decode(input);
    if (settings)
        g_bytes_unref(settings_encode(settings));
    g_bytes_unref(decompress(input, input.size));

    for (NodeKind kind = 0; kind < NODE_KINDS; kind++) {
        Node *node = node_new(2, kind, "x.gcda");
        node_decode(node, input, labels_count(labels));
        g_array_unref(node_list_blobs(node));
        if (node->object)
            fuzz_render(node->object, labels);

        g_autoptr(GByteArray) record = g_byte_array_new();
        node_encode(node, record);
        const bool damaged = node->damaged;
        node_decode(node, span_of(record), labels_count(labels));
        g_assert(node->damaged == damaged);
        node_free(node);
    }
}
