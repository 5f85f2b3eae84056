#include "fs/mirror/mirror_private.h"

#include "fs/engine/notes/notes_scan.h"
#include "merge/base/names.h"

Mirror *mirror_new(Engine *engine)
{
    return g_memdup2(&(Mirror){engine, written_files_new(engine)}, sizeof(Mirror));
}

void mirror_free(Mirror *mirror)
{
    written_files_free(mirror->files);
    g_free(mirror);
}

Engine *mirror_engine(const Mirror *mirror)
{
    return mirror->engine;
}

bool mirror_is_busy(const Mirror *mirror)
{
    return mirror->is_busy;
}

static bool may_hold_counts(const char *path, WrittenKind kind, const void *context)
{
    (void)context;
    return name_is_updated_in_place(path) && kind != WRITTEN_UNKNOWN && kind != WRITTEN_FILE;
}

GPtrArray *mirror_counts_paths(Mirror *mirror)
{
    return written_paths(mirror->files, may_hold_counts, NULL);
}

bool mirror_knows_counts(GHashTable *facts, const char *path)
{
    return written_in_facts(facts, path).kind == WRITTEN_COUNTS;
}

bool mirror_is_settled(const Engine *engine, const Node *node)
{
    const State *state = engine_state(engine);
    return state_shows_same_since(state, node, state_fact_number(state, FACT_WRITTEN_AT)) &&
           !object_has_unwritten(node->object);
}

void mirror_mark_written(Engine *engine, const Node *node)
{
    if (object_has_unwritten(node->object))
        engine_apply(engine, (Change){.op = OP_MARK_WRITTEN, .node = node->id});
}

static void mark_writing(Mirror *mirror)
{
    if (mirror->writing_mark != MARK_NONE)
        return;
    g_autoptr(GByteArray) mark = g_byte_array_new();
    wire_put(mark, (uint64_t)now());
    wire_put(mark, WRITES_INVALIDATE_FIRST);
    engine_set_fact(mirror->engine, FACT_WRITING, span_of(mark));
    mirror->writing_mark = MARK_JOURNALED;
}

static void begin_saving_mark(Mirror *mirror)
{
    mark_writing(mirror);
    if (mirror->writing_mark != MARK_IN_CHECKPOINT)
        mirror->mark_frame = engine_begin_saving(mirror->engine);
    mirror->writing_mark = MARK_IN_CHECKPOINT;
}

int mirror_begin_writing(Mirror *mirror)
{
    begin_saving_mark(mirror);
    return engine_await_saved(mirror->engine, mirror->mark_frame);
}

// The mark is saved while the command starts. Later it would take a checkpoint of all its counts.
void mirror_expect_names_at_once(Mirror *mirror)
{
    if (!mirror->names_made_at_once)
        begin_saving_mark(mirror);
    if (!mirror->run_began) {
        struct timespec clock; // as files are stamped
        clock_gettime(CLOCK_REALTIME_COARSE, &clock);
        mirror->run_began = time_of(clock);
    }
    mirror->names_made_at_once = true;
}

void mirror_only_look(Mirror *mirror)
{
    mirror->only_looks = true;
}

void mirror_end_writing(Mirror *mirror)
{
    engine_set_fact_number(mirror->engine, FACT_WRITING, 0);
    mirror->writing_mark = MARK_NONE;
}

void mirror_note_empty_file(Mirror *mirror, const char *path)
{
    // Without the mark, a name that a power loss kept from the disk would pass for a reset.
    mark_writing(mirror);
    if (written_get(mirror->files, path).kind != WRITTEN_COUNTS)
        written_set_counts(mirror->files, path, span_of_text(""), fingerprint_of(span_of_text("")),
                           0);
}

// Reading and writing wait, and no other may start meanwhile.
static void take_turn(Mirror *mirror)
{
    while (mirror->is_busy)
        engine_await(mirror->engine);
    mirror->is_busy = true;
}

static int end_turn(Mirror *mirror, int status)
{
    mirror->is_busy = false;
    engine_wake_waiters(mirror->engine);
    return status;
}

static int read_and_write(Mirror *mirror, MirrorScope scope, bool write)
{
    take_turn(mirror);
    int status = mirror_read_directory(mirror, scope);
    write |= mirror->has_folded && scope == MIRROR_COUNTS;
    mirror->has_folded = false;
    if (status == 0 && write) {
        notes_scan(mirror->engine);
        status = mirror_write_directory(mirror, scope);
    }
    return end_turn(mirror, status);
}

int mirror_look_at_file(Mirror *mirror, const char *path)
{
    take_turn(mirror);
    return end_turn(mirror, mirror_read_one(mirror, path));
}

int mirror_write_file(Mirror *mirror, const char *path)
{
    take_turn(mirror);
    return end_turn(mirror, mirror_write_one(mirror, path));
}

int mirror_write_notes(Mirror *mirror)
{
    take_turn(mirror);
    notes_scan(mirror->engine);
    return end_turn(mirror, mirror_write_all_notes(mirror));
}

int mirror_take_in(Mirror *mirror, MirrorScope scope)
{
    return read_and_write(mirror, scope, false);
}

int mirror_sync(Mirror *mirror, MirrorScope scope)
{
    return read_and_write(mirror, scope, true);
}

bool mirror_is_behind(const Engine *engine)
{
    const State *state = engine_state(engine);
    return state->progress.last_change > state_fact_number(state, FACT_WRITTEN_AT) ||
           state_fact_number(state, FACT_WRITING);
}

int mirror_catch_up(Mirror *mirror)
{
    return mirror_is_behind(mirror->engine) ? mirror_sync(mirror, MIRROR_COUNTS) : 0;
}
