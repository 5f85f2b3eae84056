#include "fs/engine/notes/notes_move.h"

#include "fs/engine/engine_private.h"
#include "fs/engine/notes/notes_link.h"
#include "merge/base/names.h"

#define FACT_MOVES "moves"

typedef struct {
    uint64_t frame; // the last one at the old place
    bool copied;
    const char *from;
} Move;

// Where a path in the old DIR is now, or NULL for any other path. The caller frees it.
static char *path_after(const Engine *engine, const Move *move, const char *path)
{
    if (!path || !path_is_within(path, move->from))
        return NULL;
    return g_build_filename(engine->home->path, path_below(path, move->from), NULL);
}

// Returns the NodeIds of those whose notes came along.
static GArray *follow_objects(Engine *engine, const Move *move)
{
    GArray *moved = g_array_new(FALSE, FALSE, sizeof(NodeId));
    FOR_EACH_VALUE (Node, node, engine_tree(engine)->nodes) {
        g_autofree char *path = path_after(engine, move, node->notes.path);
        g_autofree char *root = path_after(engine, move, node->notes.scan_root);
        if (path) {
            notes_relocate(engine, node, path,
                           root || !node->notes.scan_root ? root : engine->home->path);
            g_array_append_val(moved, node->id);
        } else if (node->notes.path && move->copied) {
            notes_let_go(engine, node);
        }
    }
    return moved;
}

// Waits. It comes last, so that a crash cannot leave a move half done.
static void recognise_copies(Engine *engine, const GArray *moved)
{
    for (guint i = 0; i < moved->len; i++)
        notes_recognise_copy(engine, g_array_index(moved, NodeId, i));
}

static void follow_setting(Engine *engine, const Move *move)
{
    const Settings *live = engine->state.live->settings;
    g_autofree char *directory = path_after(engine, move, settings_notes_directory(live));
    if (!directory)
        return;
    g_autoptr(GBytes) before = settings_encode(live);
    g_autoptr(Settings) settings = settings_decode(span_of_bytes(before));
    g_free(settings_set(settings, NULL, "notes", directory));
    g_autoptr(GBytes) after = settings_encode(settings);
    engine_apply(engine, (Change){.op = OP_SETTINGS, .data = span_of_bytes(after)});
}

static void remember(Engine *engine, const Move *move)
{
    const Span earlier = state_fact(&engine->state, FACT_MOVES);
    g_autoptr(GByteArray) moves = g_byte_array_new();
    g_byte_array_append(moves, earlier.data, (guint)earlier.size);
    wire_put(moves, move->frame);
    wire_put(moves, move->copied);
    wire_put_text(moves, move->from);
    engine_set_fact(engine, FACT_MOVES, span_of(moves));
}

void notes_follow_directory(Engine *engine, const char *old_path)
{
    const Home *home = engine->home;
    g_autofree char *resolved = NULL;
    engine_step_out(engine);
    auto_fd old = outside_open_directory(home, (User){engine->self.uid, engine->self.gid}, old_path,
                                         &resolved);
    engine_step_in(engine);
    // A store that is given to another DIR with --store is still the only one.
    const bool copied = old >= 0 && !g_str_equal(resolved, home->path) && !home->newly_linked;
    const Move move = {engine->state.progress.frame, copied, old_path};
    remember(engine, &move);
    g_autoptr(GArray) moved = follow_objects(engine, &move);
    follow_setting(engine, &move);
    engine_set_fact(engine, FACT_DIRECTORY, span_of_text(home->path));
    recognise_copies(engine, moved);
}

void notes_follow_restore(Engine *engine, uint64_t generation)
{
    Move all = {0};
    for (Wire in = wire_open(state_fact(&engine->state, FACT_MOVES)); wire_left(&in) > 0;) {
        const uint64_t frame = wire_get(&in);
        const bool copied = wire_get(&in);
        const char *from = wire_get_text(&in);
        if (frame >= generation)
            all = (Move){frame, all.copied || copied, all.from ? all.from : from};
    }
    if (!all.from)
        return;
    g_autoptr(GArray) moved = follow_objects(engine, &all);
    recognise_copies(engine, moved);
}
