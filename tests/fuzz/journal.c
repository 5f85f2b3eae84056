// A journal file, and the changes in a frame, applied to an empty state and then checkpointed.
#include "fs/store/journal.h"
#include "fs/engine/state.h"
#include "merge/model/object_codec.h"
#include "tests/fuzz/support.h"

#define SEGMENT "journal-0000000000000001"

static GByteArray *encode_compilation(Span image, uint32_t edit)
{
    g_auto(Counts) dump = {0};
    g_assert(!format_parse(&dump, image).kind);
    g_autoptr(Code) code = fuzz_code(&dump.layout, edit);
    GByteArray *encoded = g_byte_array_new();
    notes_id_encode(&(NotesId){.size = 1, .stamp = dump.stamp + edit, .shape = edit}, encoded);
    code_encode(code, encoded);
    return encoded;
}

static void seed_with_dump(Span image)
{
    g_autoptr(GByteArray) compiled = encode_compilation(image, 0);
    g_autoptr(GByteArray) edited = encode_compilation(image, 1);
    const Change changes[] = {
        {.op = OP_MAKE, .parent = ROOT_ID, .name = "d", .kind = NODE_DIRECTORY},
        {.op = OP_MAKE, .parent = 2, .name = "x.gcda", .kind = NODE_OBJECT},
        {.op = OP_MAKE, .parent = 2, .name = "f", .kind = NODE_FILE},
        {.op = OP_NOTES, .node = 3, .extra = span_of(compiled)},
        {.op = OP_DUMP, .node = 3, .data = image, .label = "a", .flags = WITH_NOTES},
        {.op = OP_MARK_WRITTEN, .node = 3},
        {.op = OP_WRITE, .node = 4, .data = span_of_text("text"), .offset = 70000},
        {.op = OP_SNAPSHOT, .name = "s", .detail = "requested"},
        {.op = OP_DUMP, .node = 3, .data = image},
        {.op = OP_NOTES, .node = 3, .extra = span_of(edited)},
        {.op = OP_DROP, .node = 3, .label = "a"},
        {.op = OP_MOVE, .node = 4, .parent = ROOT_ID, .name = "g", .kind = NODE_FILE},
        {.op = OP_REMOVE, .node = 4, .flags = KEEP_OPEN},
    };
    g_autoptr(GByteArray) frame = g_byte_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++)
        change_encode(&changes[i], frame);
    fuzz_seed(span_of(frame));
}

static void apply_frame(uint64_t frame, Span changes, void *context)
{
    State *state = context;
    state->progress.frame = frame;
    for (Wire in = wire_open(changes); wire_left(&in) > 0;) {
        const Change change = change_decode(&in);
        if (!in.failed)
            state_apply(state, &change);
    }
}

static void seed_with_segment(void)
{
    Journal *journal = NULL;
    g_assert(journal_open(fuzz_home()->store, 0, apply_frame, NULL, &journal) == 0);
    for (int frame = 0; frame < 2; frame++) {
        change_encode(&(Change){.op = OP_ORIGIN, .new_origin = 1}, journal_buffer(journal));
        g_assert(journal_flush(journal) == 0);
    }
    journal_close(journal);
    g_autoptr(GBytes) segment = NULL;
    g_assert(read_file_at(fuzz_home()->store, SEGMENT, MIB, &segment) == 0);
    fuzz_seed(span_of_bytes(segment));
}

void fuzz_start(void)
{
    static Store *store; // stays open, so that the others open quickly
    g_assert(store_open(fuzz_home(), STORE_WRITE, &store) == 0);
    fuzz_each_sample("*/coverage/run-a.gcda", seed_with_dump);
    seed_with_segment();
}

void fuzz_one(Span input)
{
    const Home *home = fuzz_home();
    auto_fd segment = openat(home->store, SEGMENT, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    g_assert(write_all(segment, input, 0) == 0);
    State state;
    Journal *journal = NULL;
    g_assert(state_load(&state, home) == 0);
    g_assert(journal_open(home->store, 0, apply_frame, &state, &journal) == 0);
    apply_frame(journal_open_frame(journal), input, &state); // without the checksum in the way
    journal_close(journal);

    const Batch *batch = state_cut(&state);
    FOR_EACH (Row, row, batch->rows)
        row_capture(row, state.blobs);
    FOR_EACH_VALUE (const Node, node, state.live->tree->nodes) {
        g_free(node_path(node));
        if (node->object)
            fuzz_render(node->object, state.labels);
    }
    state_clear(&state);
}
