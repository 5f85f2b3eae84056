// What each change does to the state. The handlers check everything: on replay, the state may lack
// what was damaged in the store.
#include "fs/engine/state.h"

#include "fs/engine/dropped.h"
#include "merge/base/names.h"
#include "merge/counts/packing.h"
#include "merge/model/object_codec.h"
#include "merge/model/shard.h"

// `node` is the one that the change names, and has the kind that the handler's row asks for.
typedef int Handler(State *state, const Change *change, Node *node);

static void touch_at(State *state, Node *node, const Change *change)
{
    state_touch(state, node);
    node->mtime = node->ctime = (int64_t)change->time;
}

static void set_ownership(Node *node, const Change *change)
{
    node->mode = (mode_t)(change->mode & ALLPERMS);
    node->uid = (uid_t)change->uid;
    node->gid = (gid_t)change->gid;
}

// The directory of the change, if its name is free there and suits its kind.
static Node *directory_with_room(const State *state, const Change *change, const Node *moving)
{
    Node *parent = tree_node(state->live->tree, change->parent);
    const bool fits =
        parent && parent->children && node_name_is_valid(change->name) &&
        (!node_child(parent, change->name) || node_child(parent, change->name) == moving) &&
        change->kind < NODE_KINDS && (change->kind != NODE_OBJECT || name_is_object(change->name));
    return fits ? parent : NULL;
}

static int make(State *state, const Change *change, Node *node)
{
    Node *parent = directory_with_room(state, change, node);
    if (!parent || tree_node(state->live->tree, state->progress.next_node))
        return -EINVAL;
    node = node_new(state->progress.next_node++, (NodeKind)change->kind, change->name);
    set_ownership(node, change);
    if (node->target && change->detail) {
        g_free(node->target);
        node->target = g_strdup(change->detail);
    }
    touch_at(state, parent, change);
    touch_at(state, node, change);
    tree_add(state->live->tree, node);
    tree_attach(node, parent);
    return 0;
}

static int remove_node(State *state, const Change *change, Node *node)
{
    if (node->id == ROOT_ID || (node->children && g_hash_table_size(node->children)))
        return -EINVAL;
    if (node->parent)
        touch_at(state, node->parent, change);
    state_touch(state, node);
    if (change->flags & KEEP_OPEN)
        tree_detach(state->live->tree, node);
    else
        tree_delete(state->live->tree, node);
    return 0;
}

static int move(State *state, const Change *change, Node *node)
{
    Node *parent = directory_with_room(state, change, node);
    const bool converts = change->kind != node->kind;
    if (!parent || !node->parent || node_is_within(parent, node) || (converts && node->children))
        return -EINVAL;
    touch_at(state, node->parent, change);
    touch_at(state, parent, change);
    state_touch(state, node);
    state->last_wide_change = state->progress.frame;
    tree_detach(state->live->tree, node);
    g_free(node->name);
    node->name = g_strdup(change->name);
    node->ctime = (int64_t)change->time;
    if (converts)
        node_become(node, (NodeKind)change->kind);
    tree_attach(node, parent);
    return 0;
}

static int set_attributes(State *state, const Change *change, Node *node)
{
    touch_at(state, node, change);
    set_ownership(node, change);
    node->mtime = (int64_t)change->mtime;
    return 0;
}

static int write_or_resize(State *state, const Change *change, Node *node)
{
    touch_at(state, node, change);
    const int status =
        change->op == OP_WRITE
            ? content_write(node->content, state->blobs, change->offset, change->data)
            : content_resize(node->content, state->blobs, change->size);
    node->damaged = status < 0 || (node->damaged && content_size(node->content) > 0);
    return status;
}

static Event *event_of(State *state, EventKind kind, const Change *change)
{
    Event *event = batch_event(state->next, kind, change->run);
    if (!event->time) {
        event->time = MAX(1, (int64_t)change->time);
        event->pid = (pid_t)change->pid;
        event->command = g_strdup(change->command);
        event->label = g_strdup(change->label);
        event->detail = kind == EVENT_RUN ? NULL : g_strdup(change->detail);
    }
    return event;
}

static Build *build_of(const Node *node, const Change *change)
{
    const GPtrArray *builds = node->object->builds;
    return change->build < builds->len ? builds->pdata[change->build] : NULL;
}

static LabelId take_label(State *state, const char *name, LabelMark mark)
{
    const uint32_t taken = labels_taken(state->labels);
    const LabelId id = labels_intern(state->labels, name);
    if (labels_taken(state->labels) > taken)
        g_hash_table_insert(state->next->labels, GUINT_TO_POINTER(id), g_strdup(name));
    labels_set_mark(state->labels, id, mark);
    return id;
}

// Gives the key of the tally that the change adds to.
static int prepare_for_counts(State *state, const Change *change, Node *node, TallyKey *key)
{
    if (change->kind >= ENDING_COUNT)
        return -EINVAL;
    const Origin origin = change->shared_origin ? change->shared_origin : state->progress.origin;
    *key = (TallyKey){origin_for_ending(origin, (Ending)change->kind),
                      take_label(state, change->label, LABEL_SEEN), !(change->flags & WRITTEN_OUT),
                      (uint8_t)change->kind};
    if (key->label == NO_LABEL)
        return -EINVAL;
    touch_at(state, node, change);
    node->notes.withdrawn = false;
    return 0;
}

static int add_chunks(State *state, const Change *change, Node *node)
{
    Build *build = build_of(node, change);
    TallyKey key;
    TRY(build ? prepare_for_counts(state, change, node, &key) : -EINVAL);
    Wire in = wire_open(change->extra);
    Totals totals = {.runs = wire_get_up_to(&in, COUNT_MAX)};
    totals.sum_max = wire_get_up_to(&in, COUNT_MAX);
    const uint32_t dumps = (uint32_t)change->objects;
    state->progress.dumps += dumps;
    return build_add_chunks(build, key, totals, change->data, dumps, (int64_t)change->time)
               ? 0
               : -EINVAL;
}

static int add_counts(State *state, const Change *change, Node *node, Build *build,
                      const Counts *counts)
{
    TallyKey key;
    TRY(prepare_for_counts(state, change, node, &key));
    if (!build) {
        const bool with_notes = change->flags & WITH_NOTES;
        build = object_add_build(node->object, &counts->layout, counts->stamp,
                                 with_notes ? &node->object->on_disk : NULL);
        build_set_code(build, with_notes ? node->object->code : NULL);
        if (change->extra.size)
            build->symbols = g_bytes_new(change->extra.data, change->extra.size);
    }
    build_add_counts(build, key, counts, (int64_t)(change->ran_at ? change->ran_at : change->time));
    if (!(change->flags & UNLOGGED)) {
        state->progress.dumps++;
        event_of(state, EVENT_RUN, change)->objects++;
    }
    return 0;
}

static int add_dump(State *state, const Change *change, Node *node)
{
    Build *build = build_of(node, change);
    if (change->parsed)
        return add_counts(state, change, node, build, change->parsed);
    g_auto(Counts) counts = {0};
    if (change->flags & PACKED ? !build || !counts_unpack(&counts, build->layout, change->data)
                               : format_parse(&counts, change->data).kind)
        return -EINVAL;
    const bool fits = build && layout_matches(build->layout, &counts.layout);
    return add_counts(state, change, node, fits ? build : NULL, &counts);
}

static void forget_shard_name(State *state)
{
    if (state_fact(state, FACT_SHARD).size)
        state_set_fact(state, FACT_SHARD, (Span){NULL, 0});
}

// The counts of an origin only ever grow, so what follows a loss is collected under a new one.
static void leave_origin(State *state)
{
    const uint64_t old = GUINT64_TO_LE(state->progress.origin);
    state->progress.origin = fingerprint_of((Span){(const uint8_t *)&old, sizeof old});
    forget_shard_name(state);
}

typedef struct {
    const Build *build; // NULL for all
    LabelId label;      // NO_LABEL for all
    bool keep_unwritten;
    Origin origin; // 0 for all
} Selection;

static bool is_selected(const Build *build, const StoredTally *stored, const void *context)
{
    const Selection *selection = context;
    return (!selection->build || build == selection->build) &&
           (selection->label == NO_LABEL || stored->key.label == selection->label) &&
           (!selection->origin || stored->key.origin == selection->origin) &&
           !(selection->keep_unwritten && stored->key.unwritten);
}

typedef struct {
    State *state;
    const char *label; // NULL if imports may bring it back
    bool has_own_origin;
} LabelLoss;

static void note_lost_tally(const StoredTally *stored, uint64_t sequence, void *context)
{
    LabelLoss *loss = context;
    loss->has_own_origin |= tally_key_is_from(stored->key, loss->state->progress.origin);
    if (loss->label)
        dropped_remember_label(loss->state, loss->label, stored->key.origin, sequence);
}

// One new origin serves for all the labels of a rerun.
static int drop_label(State *state, const Change *change, Node *node)
{
    const LabelId label = labels_find(state->labels, change->label);
    if (label == NO_LABEL)
        return -EINVAL;
    const bool only_marks = change->flags & ONLY_MARKS;
    LabelLoss loss = {state, only_marks ? NULL : labels_name(state->labels, label)};
    touch_at(state, node, change);
    object_drop_label(node->object, label, only_marks, note_lost_tally, &loss);
    if (loss.has_own_origin)
        leave_origin(state);
    forget_shard_name(state);
    return 0;
}

static int drop(State *state, const Change *change, Node *node)
{
    if (change->flags & (EVERYWHERE | ONLY_MARKS))
        return drop_label(state, change, node);
    const Selection selection = {change->op == OP_DROP_BUILD ? build_of(node, change) : NULL,
                                 change->label ? labels_find(state->labels, change->label)
                                               : NO_LABEL,
                                 change->flags & KEEP_UNWRITTEN, change->origin};
    if ((change->op == OP_DROP_BUILD && !selection.build) ||
        (change->label && selection.label == NO_LABEL))
        return -EINVAL;
    touch_at(state, node, change);
    node->damaged &= selection.build || change->label || selection.origin;
    if (!selection.build && !selection.origin)
        dropped_remember(state, node, is_selected, &selection);
    if (object_drop(node->object, is_selected, &selection))
        leave_origin(state);
    return 0;
}

static int mark_written(State *state, const Change *change, Node *node)
{
    (void)change;
    state_touch_quietly(state, node);
    object_mark_written(node->object);
    return 0;
}

static void keep_notes_file(State *state, const Change *change, const NotesId *notes)
{
    if (change->data.size) {
        g_autoptr(GBytes) file = g_bytes_new(change->data.data, change->data.size);
        blobs_add(state->blobs, &notes->file,
                  (UnsavedBlob){file, change->flags & COMPRESSED ? notes->size : 0},
                  state->progress.frame);
    }
}

static int take_notes(State *state, const Change *change, const Object *object, NotesId *notes,
                      Code **code)
{
    Wire in = wire_open(change->extra);
    *notes = notes_id_decode(&in);
    *code = wire_left(&in) > 0 ? code_decode(&in) : code_ref(object_code_of(object, notes));
    if (in.failed)
        return -EINVAL;
    keep_notes_file(state, change, notes);
    return 0;
}

static void set_compilation(State *state, const Change *change, Object *object,
                            const NotesId *notes, const Code *code)
{
    const Code *old = object->code;
    // Where the new object file is missing, it may yet come, and `old` would be forgotten by then.
    if (old && code && !code_has_counters(old) &&
        (old->whole ? !code->whole || code_data_changed(old, code)
                    : code_clues_differ(old, code))) {
        g_autofree bool *used = view_labels_in_use(state->live);
        object_mark_labels(object, state->progress.origin, used, labels_count(state->labels),
                           (int64_t)change->time);
        state->knows_marking_objects = false;
    }
    object->on_disk = *notes;
    object_set_code(object, code);
    // A build may have run before its object file was known, as all did under format 1.
    FOR_EACH (Build, build, object->builds)
        if (code && code->whole && (!build->code || !build->code->whole) &&
            notes_id_equal(&build->notes, notes))
            build_set_code(build, object->code);
}

static int link_notes(State *state, const Change *change, Node *node)
{
    NotesId notes;
    g_autoptr(Code) code = NULL;
    TRY(take_notes(state, change, node->object, &notes, &code));
    // `changed` tells whether a snapshot holds the counts, and these leave them alone.
    const uint64_t counted = node->changed;
    state_touch(state, node);
    node->changed = counted;
    set_compilation(state, change, node->object, &notes, code);
    state->next->notes_size += change->name ? change->data.size : 0;
    const NotesLink old = node->notes; // the change may point into it
    node->notes =
        (NotesLink){g_strdup(change->name), g_strdup(change->detail), change->signature,
                    (uid_t)change->uid,     (gid_t)change->gid,       change->flags & WITHDRAWN};
    g_free(old.path);
    g_free(old.scan_root);
    return 0;
}

static int adopt_notes(State *state, const Change *change, Node *node)
{
    Build *build = build_of(node, change);
    if (!build)
        return -EINVAL;
    NotesId notes;
    g_autoptr(Code) code = NULL;
    TRY(take_notes(state, change, node->object, &notes, &code));
    state_touch(state, node);
    build->notes = notes;
    build_set_code(build, code);
    return 0;
}

static int set_binary(State *state, const Change *change, Node *node)
{
    Build *build = build_of(node, change);
    Wire in = wire_open(change->extra);
    g_autoptr(Code) code = wire_left(&in) > 0 ? code_decode(&in) : NULL;
    if (!build || !change->name || in.failed || !(code || build->code))
        return -EINVAL;
    const uint64_t counted = node->changed; // as for notes
    (code ? state_touch : state_touch_quietly)(state, node);
    node->changed = counted;
    build_set_binary(build, change->name, (BinaryState){change->signature, (int64_t)change->linked},
                     code);
    return 0;
}

static int add_label(State *state, const Change *change, Node *node)
{
    (void)node;
    return take_label(state, change->label, LABEL_AWAITED) == NO_LABEL ? -EINVAL : 0;
}

static int free_labels(State *state, const Change *change, Node *node)
{
    (void)node;
    g_autofree bool *used = view_labels_in_use(state->live);
    for (Wire in = wire_open(change->data); wire_left(&in) > 0;) {
        const LabelId id = wire_get_u32(&in);
        if (id == DEFAULT_LABEL || !labels_serial(state->labels, id) || used[id])
            continue;
        labels_remove(state->labels, id);
        g_hash_table_insert(state->next->labels, GUINT_TO_POINTER(id), NULL);
    }
    return 0;
}

static int import_build(State *state, const Change *change, Node *node)
{
    Wire in = wire_open(change->extra);
    g_autoptr(Object) offer = object_decode(&in, labels_count(state->labels));
    if (in.failed || offer->builds->len != 1 || change->op != state_import_op(state))
        return -EINVAL;
    const Build *build = offer->builds->pdata[0];
    touch_at(state, node, change);
    keep_notes_file(state, change, &build->notes);
    object_join(node->object, build);
    state->knows_marking_objects &= !build_only_marks_labels(build);
    FOR_EACH (const StoredTally, stored, build->tallies)
        labels_set_mark(state->labels, stored->key.label, LABEL_SEEN);
    node->notes.withdrawn = false;
    dropped_count_exchange(state);
    return 0;
}

static int set_settings(State *state, const Change *change, Node *node)
{
    (void)node;
    Settings *settings = settings_decode(change->data);
    if (!settings)
        return -EINVAL;
    settings_free(state->live->settings);
    state->live->settings = settings;
    state_touch(state, state->live->tree->root);
    view_node_changed(state->live, NULL);
    state->last_wide_change = state->progress.frame;
    state_set_fact(state, FACT_SETTINGS, change->data);
    return 0;
}

static int set_fact(State *state, const Change *change, Node *node)
{
    (void)node;
    if (!change->name)
        return -EINVAL;
    state_set_fact(state, change->name, change->data);
    return 0;
}

static int set_origin(State *state, const Change *change, Node *node)
{
    (void)node;
    state->progress.origin = change->new_origin;
    if (change->flags & SEALING)
        dropped_count_exchange(state);
    else
        forget_shard_name(state);
    return 0;
}

static int log_event(State *state, const Change *change, Node *node)
{
    (void)node;
    if (change->kind >= EVENT_KINDS)
        return -EINVAL;
    if (change->kind != EVENT_REJECT) {
        event_of(state, (EventKind)change->kind, change)->objects += change->objects;
        return 0;
    }
    // It counts against its run, and has a line of its own.
    event_of(state, EVENT_RUN, change)->rejected++;
    Change own = *change;
    own.run = ++state->progress.rejected;
    event_of(state, EVENT_REJECT, &own)->rejected++;
    return 0;
}

static int take_snapshot(State *state, const Change *change, Node *node)
{
    (void)node;
    if (!node_name_is_valid(change->name) || !change->detail ||
        state_is_held(state, state->progress.frame))
        return -EINVAL;
    const Snapshot snapshot = {state->progress.frame,     (char *)change->name,
                               (char *)change->detail,    (int64_t)change->time,
                               change->flags & AUTOMATIC, 0};
    g_autofree char *detail = g_strdup_printf("%s (%s)", snapshot.name, snapshot.reason);
    Change event = *change;
    event.run = snapshot.generation;
    event.detail = detail;
    event_of(state, EVENT_SNAPSHOT, &event);

    g_ptr_array_add(state->snapshots, snapshot_copy(&snapshot));
    Batch *batch = state_cut(state);
    batch->snapshot = snapshot_copy(&snapshot);
    batch->settings = settings_encode(state->live->settings);
    return 0;
}

static int drop_snapshot(State *state, const Change *change, Node *node)
{
    (void)node;
    // On replay it may be gone already: a full disk has it deleted ahead of its checkpoint.
    const Snapshot *snapshot = state_snapshot_at(state, change->generation);
    g_array_append_val(state->next->dropped, change->generation);
    g_ptr_array_remove(state->snapshots, (Snapshot *)snapshot);
    state->labels_swept = false;
    return 0;
}

static int restore(State *state, const Change *change, Node *node)
{
    (void)node;
    g_autoptr(View) loaded = NULL;
    TRY(store_load_view(state->store, change->generation, state->labels,
                        labels_count(state->labels), &loaded));
    state->last_restore = state->progress.frame;
    state->knows_marking_objects = false;
    Tree *replaced = state->live->tree;
    FOR_EACH_VALUE (Node, old, replaced->nodes)
        state_touch(state, old);
    state->live->tree = loaded->tree;
    loaded->tree = replaced;
    FOR_EACH_VALUE (Node, restored, state->live->tree->nodes)
        state_touch(state, restored);

    // Who may enter the directory is not part of what a snapshot brings back.
    Node *root = state->live->tree->root;
    root->mode = replaced->root->mode;
    root->uid = replaced->root->uid;
    root->gid = replaced->root->gid;
    // The snapshot may bring back counts that other stores hold.
    if (dropped_has_exchanged(state))
        dropped_count_exchange(state);
    leave_origin(state);
    return 0;
}

typedef enum { NO_NODE, ANY_NODE, AN_OBJECT, A_FILE } NodeNeeded;

static const struct {
    Handler *handle;
    NodeNeeded needs;
} handlers[OP_COUNT] = {
    [OP_MAKE] = {make, NO_NODE},
    [OP_REMOVE] = {remove_node, ANY_NODE},
    [OP_MOVE] = {move, ANY_NODE},
    [OP_ATTRIBUTES] = {set_attributes, ANY_NODE},
    [OP_WRITE] = {write_or_resize, A_FILE},
    [OP_RESIZE] = {write_or_resize, A_FILE},
    [OP_DUMP] = {add_dump, AN_OBJECT},
    [OP_DROP] = {drop, AN_OBJECT},
    [OP_DROP_BUILD] = {drop, AN_OBJECT},
    [OP_MARK_WRITTEN] = {mark_written, AN_OBJECT},
    [OP_NOTES] = {link_notes, AN_OBJECT},
    [OP_ADOPT_NOTES] = {adopt_notes, AN_OBJECT},
    [OP_SETTINGS] = {set_settings, NO_NODE},
    [OP_FACT] = {set_fact, NO_NODE},
    [OP_ORIGIN] = {set_origin, NO_NODE},
    [OP_EVENT] = {log_event, NO_NODE},
    [OP_SNAPSHOT] = {take_snapshot, NO_NODE},
    [OP_DROP_SNAPSHOT] = {drop_snapshot, NO_NODE},
    [OP_RESTORE] = {restore, NO_NODE},
    [OP_LABEL] = {add_label, NO_NODE},
    [OP_IMPORT] = {import_build, AN_OBJECT},
    [OP_IMPORT_AFTER_SWEEP] = {import_build, AN_OBJECT},
    [OP_FREE_LABELS] = {free_labels, NO_NODE},
    [OP_ADD_CHUNKS] = {add_chunks, AN_OBJECT},
    [OP_BINARY] = {set_binary, AN_OBJECT},
};

int state_apply(State *state, const Change *change)
{
    const NodeNeeded needs = handlers[change->op].needs;
    Node *node = needs == NO_NODE ? NULL : tree_node(state->live->tree, change->node);
    if (needs != NO_NODE &&
        (!node || (needs == AN_OBJECT && !node->object) || (needs == A_FILE && !node->content)))
        return -EINVAL;
    return handlers[change->op].handle(state, change, node);
}
