#include "fs/engine/intake.h"

#include "fs/engine/arrival.h"
#include "fs/engine/engine_private.h"
#include "fs/engine/rerun.h"

void intake_count(Engine *engine, const Writer *writer, const char *path)
{
    if (engine->source.count)
        engine->source.count(engine->source.context, writer, path);
}

// Waits. `stamped` shares the memory of the counts that came.
static int stamp_samples(Arrival *arrival, Counts *stamped)
{
    TRY(arrival_prepare_to_wait(arrival));
    *stamped = *arrival->counts;
    stamped->image = (Span){NULL, 0};
    stamped->stamp = programs_stamp_samples(arrival->engine, arrival->writer, arrival->path,
                                            &stamped->layout, &arrival->symbols);
    arrival->counts = stamped;
    return arrival_reserve_room(arrival);
}

static int take_counts(Engine *engine, const Writer *writer, const char *path, const Counts *counts,
                       const IntakeGate *gate)
{
    g_auto(Arrival) arrival = {engine, writer, path, counts, gate};
    TRY(arrival_check_name(&arrival));
    const bool lacks_stamp = counts->layout.dialect->format->counts_addresses && !counts->stamp;
    if (!writer->linked && (lacks_stamp || !layout_stamp_is_unique(&counts->layout, counts->stamp)))
        return INTAKE_NEEDS_LINKED;
    Counts stamped;
    if (lacks_stamp)
        TRY(stamp_samples(&arrival, &stamped));
    rerun_prepare(engine, writer);
    return arrival_add(&arrival, (Change){.label = writer->label,
                                          .run = writer->run,
                                          .pid = (uint64_t)writer->pid,
                                          .command = writer->command});
}

int intake_counts(Engine *engine, const Writer *writer, const char *path, const Counts *counts)
{
    TRY(engine_reserve(engine, counts_size(counts)));
    return take_counts(engine, writer, path, counts, NULL);
}

int intake_dump(Engine *engine, const Writer *writer, const char *path, Span image)
{
    return intake_dump_through(engine, writer, path, image, NULL);
}

int intake_dump_through(Engine *engine, const Writer *writer, const char *path, Span image,
                        const IntakeGate *gate)
{
    TRY(engine_reserve(engine, image.size));
    Counts *counts = engine->parsed ? g_steal_pointer(&engine->parsed) : g_new0(Counts, 1);
    const ParseError error = format_parse_dump(counts, image);
    const int status = error.kind ? intake_reject_unparsed(engine, writer, path, image, error)
                                  : take_counts(engine, writer, path, counts, gate);
    if (engine->parsed) { // Another dump has come and gone while this one waited.
        counts_clear(engine->parsed);
        g_free(engine->parsed);
    }
    engine->parsed = counts;
    return status;
}

bool intake_find_target(Engine *engine, const Writer *writer, const char *path, const Counts *zeros,
                        IntakeTarget *target)
{
    const Arrival arrival = {engine, writer, path, zeros};
    Node *node =
        target->build ? tree_node(engine_tree(engine), target->node) : arrival_object(&arrival);
    if (!node || !node->object || !intake_has_room_for_label(engine, writer->label) ||
        !module_watch_has_looked(engine, writer, &zeros->layout))
        return false;
    GPtrArray *builds = node->object->builds;
    if (!g_ptr_array_find(builds, target->build, &target->index) ||
        !build_may_take(target->build, zeros)) {
        const BuildMatch match = arrival_find_build(&arrival, node);
        if (match.needs_search || match.index == builds->len ||
            arrival_may_be_newer_than_notes(&arrival, node))
            return false;
        target->index = match.index;
    }
    target->node = node->id;
    target->build = builds->pdata[target->index];
    return layout_is_same(target->build->layout, &zeros->layout);
}

int intake_make_target(Engine *engine, const Writer *writer, const char *path, const Counts *zeros,
                       const IntakeGate *gate, IntakeTarget *target)
{
    TRY(engine_reserve(engine, counts_size(zeros)));
    g_auto(Arrival) arrival = {engine, writer, path, zeros, gate, .target = target};
    if (!module_watch_has_looked(engine, writer, &zeros->layout)) {
        TRY(arrival_prepare_to_wait(&arrival));
        module_watch_look_once(engine, writer);
        TRY(engine_reserve(engine, counts_size(zeros)));
    }
    return arrival_add(&arrival, (Change){.label = writer->label, .flags = UNLOGGED});
}

int intake_add_chunks(Engine *engine, const Writer *writer, const char *path, IntakeTarget target,
                      const IntakeChunks *dumps)
{
    uint8_t totals[2 * WIRE_NUMBER_MAX];
    const uint8_t *end =
        wire_encode(wire_encode(totals, dumps->totals.runs), dumps->totals.sum_max);
    if (engine_try(engine, (Change){.op = OP_ADD_CHUNKS,
                                    .node = target.node,
                                    .build = target.index,
                                    .label = writer->label,
                                    .kind = writer->ending,
                                    .objects = dumps->count,
                                    .data = dumps->chunks,
                                    .extra = {totals, (size_t)(end - totals)}}) < 0)
        return intake_reject_label(engine, writer, path, (Span){NULL, 0});
    return 0;
}

void intake_log_run(Engine *engine, const Writer *writer, uint64_t objects)
{
    if (intake_has_room_for_label(engine, writer->label))
        engine_log(engine, EVENT_RUN, writer, NULL, objects);
}
