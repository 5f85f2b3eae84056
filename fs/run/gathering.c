#include "fs/run/gathering.h"

#include "fs/engine/rerun.h"
#include "merge/counts/chunks.h"

// What the journal needs beside the chunks and the label.
enum { CHANGE_SIZE = 128 };

// One object of one record.
typedef struct {
    Description *description;
    Span chunks;
    bool is_new_file;
} Part;

// One record.
typedef struct {
    Writer writer;
    Span bytes;
    SpoolCounts head;
    uint32_t order;
    bool is_malformed;
} Delivery;

// The dumps of one object that may be added as one.
typedef struct {
    const Description *description;
    const Writer *writer; // of the first
    IntakeTarget target;
    IntakeChunks dumps;
    GByteArray *joined; // It holds the chunks, once there is a second dump.
    uint32_t earlier;   // from 1: the last sum of this object, if its writer differs only in label
    bool is_new_file, is_rejected;
} Sum;

struct Gathering {
    Descriptions *descriptions;
    GArray *deliveries, *parts, *sums;
    GStringChunk *texts;
};

static void sum_clear(void *sum)
{
    g_clear_pointer(&((Sum *)sum)->joined, g_byte_array_unref);
}

Gathering *gathering_new(Descriptions *descriptions)
{
    Gathering *gathering = g_new(Gathering, 1);
    *gathering = (Gathering){descriptions, g_array_new(FALSE, FALSE, sizeof(Delivery)),
                             g_array_new(FALSE, FALSE, sizeof(Part)),
                             g_array_new(FALSE, FALSE, sizeof(Sum)), g_string_chunk_new(1024)};
    g_array_set_clear_func(gathering->sums, sum_clear);
    return gathering;
}

void gathering_free(Gathering *gathering)
{
    g_array_unref(gathering->deliveries);
    g_array_unref(gathering->parts);
    g_array_unref(gathering->sums);
    g_string_chunk_free(gathering->texts);
    g_free(gathering);
}

// Equal texts get the same address.
static const char *keep(Gathering *gathering, const char *text)
{
    return text ? g_string_chunk_insert_const(gathering->texts, text) : NULL;
}

void gathering_add(Gathering *gathering, const Handover *handover, const Writer *writer)
{
    Delivery delivery = {*writer, handover->stored, .order = gathering->deliveries->len};
    delivery.writer.starts_run = false; // The caller counts runs, when this has succeeded.
    delivery.writer.label = keep(gathering, writer->label);
    delivery.writer.directory = keep(gathering, writer->directory);
    delivery.writer.program = keep(gathering, writer->program);
    delivery.writer.library = keep(gathering, handover->texts[TEXT_PATH]);
    g_array_append_val(gathering->deliveries, delivery);
}

static int compare_writers(const Writer *a, const Writer *b)
{
    if (a->label != b->label)
        return g_strcmp0(a->label, b->label);
    if (a->ending != b->ending)
        return COMPARE(a->ending, b->ending);
    return a->session != b->session ? COMPARE(a->session, b->session)
                                    : COMPARE(a->linked, b->linked);
}

static int by_writer(gconstpointer first, gconstpointer second)
{
    const Delivery *a = first;
    const Delivery *b = second;
    const int order = compare_writers(&a->writer, &b->writer);
    return order ? order : COMPARE(a->order, b->order);
}

static bool read_objects(Gathering *gathering, SpoolCounts head, Wire *in)
{
    if (head.objects > wire_left(in) / sizeof(SpoolObject))
        return false;
    Part *parts = (Part *)g_array_set_size(gathering->parts, head.objects)->data;
    g_autoptr(GPtrArray) list = g_ptr_array_sized_new(head.objects);
    for (uint32_t i = 0; i < head.objects; i++) {
        SpoolObject object;
        wire_get_raw(in, &object, sizeof object);
        if (in->failed || object.description_size > wire_left(in))
            return false;
        const Span text = {in->at, object.description_size};
        parts[i] = (Part){descriptions_find(gathering->descriptions, object.key, text),
                          .is_new_file = object.is_new_file};
        in->at += text.size;
        if (!parts[i].description)
            return false;
        g_ptr_array_add(list, parts[i].description);
    }
    if (head.key && !descriptions_find_list(gathering->descriptions, head.key))
        descriptions_add_list(gathering->descriptions, head.key, g_steal_pointer(&list));
    return true;
}

static bool recall_objects(Gathering *gathering, uint64_t key)
{
    const GPtrArray *list = descriptions_find_list(gathering->descriptions, key);
    Part *parts = (Part *)g_array_set_size(gathering->parts, list ? list->len : 0)->data;
    for (guint i = 0; list && i < list->len; i++)
        parts[i] = (Part){list->pdata[i]};
    return list;
}

// Fills `gathering->parts`.
static bool split(Gathering *gathering, Delivery *delivery)
{
    Wire in = wire_open(delivery->bytes);
    SpoolCounts *head = &delivery->head;
    wire_get_raw(&in, head, sizeof *head);
    if (head->sum_max > COUNT_MAX || !(head->objects ? read_objects(gathering, *head, &in)
                                                     : recall_objects(gathering, head->key)))
        return false;
    head->objects = gathering->parts->len;
    Part *parts = (Part *)gathering->parts->data;
    for (uint32_t i = 0; i < head->objects; i++)
        parts[i].chunks = chunks_of_one_dump(&parts[i].description->zeros.layout, &in);
    return !in.failed && wire_left(&in) == 0;
}

// The sums from `first` on are those of writers like this one.
static void add_part(GArray *sums, guint first, const Delivery *delivery, const Part *part)
{
    Description *description = part->description;
    const Sum *last =
        description->sum < sums->len ? &g_array_index(sums, Sum, description->sum) : NULL;
    const bool has_last = last && last->description == description;
    if (!has_last || description->sum < first) {
        const bool follows = has_last && last->writer->session == delivery->writer.session &&
                             last->writer->linked == delivery->writer.linked &&
                             last->writer->program == delivery->writer.program;
        g_array_append_val(sums, ((Sum){description, &delivery->writer,
                                        .earlier = follows ? description->sum + 1 : 0}));
        description->sum = sums->len - 1;
    }
    Sum *sum = &g_array_index(sums, Sum, description->sum);
    if (sum->dumps.count == 1) {
        sum->joined = g_byte_array_sized_new((guint)(8 * sum->dumps.chunks.size));
        wire_put_raw(sum->joined, sum->dumps.chunks.data, sum->dumps.chunks.size);
    }
    if (sum->joined)
        wire_put_raw(sum->joined, part->chunks.data, part->chunks.size);
    sum->dumps.chunks = sum->joined ? span_of(sum->joined) : part->chunks;
    sum->dumps.count++;
    sum->is_new_file |= part->is_new_file;
    totals_add(&sum->dumps.totals, (Totals){delivery->head.runs, delivery->head.sum_max}, 1);
}

// Returns the room that the journal needs.
static size_t add_up(Gathering *gathering)
{
    g_array_sort(gathering->deliveries, by_writer);
    Delivery *deliveries = (Delivery *)gathering->deliveries->data;
    size_t size = 0;
    for (guint i = 0, first = 0; i < gathering->deliveries->len; i++) {
        Delivery *delivery = &deliveries[i];
        if (i > 0 && compare_writers(&delivery[-1].writer, &delivery->writer))
            first = gathering->sums->len;
        const guint sums_before = gathering->sums->len;
        delivery->is_malformed = !split(gathering, delivery);
        for (guint k = 0; !delivery->is_malformed && k < gathering->parts->len; k++)
            add_part(gathering->sums, first, delivery, &g_array_index(gathering->parts, Part, k));
        const char *label = delivery->writer.label;
        size +=
            delivery->bytes.size + NAME_MAX +
            (gathering->sums->len - sums_before + 1) * (CHANGE_SIZE + (label ? strlen(label) : 0));
    }
    descriptions_publish(gathering->descriptions);
    return size;
}

// The earlier sum that has found the target for this one too, or NULL.
static const Sum *leader_of(const Gathering *gathering, const Sum *sum)
{
    const Sum *earlier =
        sum->earlier ? &g_array_index(gathering->sums, Sum, sum->earlier - 1) : NULL;
    return earlier && !earlier->is_rejected ? earlier : NULL;
}

// Whoever waits may find any build gone afterwards, so the last pass must be one that did not.
static int find_targets(Gathering *gathering, Engine *engine, const IntakeGate *gate, size_t size)
{
    for (bool may_have_waited = true; may_have_waited;) {
        may_have_waited = false;
        for (guint i = 0; i < gathering->deliveries->len; i++) {
            TRY(engine_reserve(engine, 0));
            rerun_prepare(engine, &g_array_index(gathering->deliveries, Delivery, i).writer);
        }
        for (guint i = 0; i < gathering->sums->len; i++) {
            Sum *sum = &g_array_index(gathering->sums, Sum, i);
            const char *place = sum->description->place;
            const Counts *zeros = &sum->description->zeros;
            const Sum *leader = leader_of(gathering, sum);
            if (leader)
                sum->target = leader->target;
            if (sum->is_rejected || leader ||
                intake_find_target(engine, sum->writer, place, zeros, &sum->target))
                continue;
            // An idle saver takes the notes when the frame ends, and then this need not start over.
            if (engine_has_notes_due(engine) && gate->may_wait(gate->context))
                TRY(engine_flush(engine));
            if (engine_has_notes_due(engine))
                return -EINPROGRESS;
            may_have_waited = true;
            const int status =
                intake_make_target(engine, sum->writer, place, zeros, gate, &sum->target);
            sum->is_rejected = status == -EINVAL;
            TRY(sum->is_rejected ? 0 : status);
        }
    }
    return engine_reserve(engine, size);
}

int gathering_spread(Gathering *gathering, Engine *engine, const IntakeGate *gate,
                     PlaceVisitor *visit, void *context)
{
    TRY(find_targets(gathering, engine, gate, add_up(gathering)));
    for (guint i = 0; i < gathering->sums->len; i++) {
        Sum *sum = &g_array_index(gathering->sums, Sum, i);
        const char *place = sum->description->place;
        sum->is_rejected = sum->is_rejected || intake_add_chunks(engine, sum->writer, place,
                                                                 sum->target, &sum->dumps) < 0;
        if (sum->is_rejected || (leader_of(gathering, sum) && !sum->is_new_file))
            continue;
        intake_count(engine, sum->writer, place);
        visit(place, sum->is_new_file, context);
    }
    for (guint i = 0; i < gathering->deliveries->len; i++) {
        const Delivery *delivery = &g_array_index(gathering->deliveries, Delivery, i);
        if (delivery->is_malformed)
            intake_reject(engine, &delivery->writer, "a dump", delivery->bytes,
                          "its counters are negative or damaged");
        else
            intake_log_run(engine, &delivery->writer, delivery->head.objects);
    }
    return 0;
}
