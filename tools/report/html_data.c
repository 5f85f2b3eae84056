#include "tools/report/html_data.h"

#include "fs/base/log.h"
#include "tools/report/doubts.h"
#include "tools/samples/timed_sources.h"

// The labels that have the same bytes to tell. Tests resemble each other, so groups are few.
typedef struct Group {
    GBytes *points;
    GByteArray *members; // for each, the step from the label before, and the lines it executed
    uint32_t size, last_label;
    // These two are for a group with the same counts.
    struct Group *same_set;
    uint64_t executions;
} Group;

typedef struct {
    GPtrArray *list; // of Group, by first label
    GHashTable *by_points;
} Groups;

static void group_free(void *data)
{
    Group *group = data;
    g_bytes_unref(group->points);
    g_byte_array_unref(group->members);
    g_free(group);
}

static Groups groups_new(void)
{
    return (Groups){g_ptr_array_new_with_free_func(group_free),
                    g_hash_table_new(g_bytes_hash, g_bytes_equal)};
}

static void groups_clear(Groups *groups)
{
    g_hash_table_unref(groups->by_points);
    g_ptr_array_unref(groups->list);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Groups, groups_clear)

static Group *group_for(Groups *groups, GBytes *points)
{
    Group *group = g_hash_table_lookup(groups->by_points, points);
    if (!group) {
        group = g_new(Group, 1);
        *group = (Group){g_bytes_ref(points), g_byte_array_new()};
        g_ptr_array_add(groups->list, group);
        g_hash_table_insert(groups->by_points, points, group);
    }
    return group;
}

static void add_member(Group *group, uint32_t label, uint64_t executions)
{
    uint8_t bytes[2 * WIRE_NUMBER_MAX];
    const uint8_t *end = wire_encode(wire_encode(bytes, label - group->last_label), executions);
    wire_put_raw(group->members, bytes, (size_t)(end - bytes));
    group->last_label = label;
    group->size++;
}

static void put_groups(GByteArray *out, const Groups *groups)
{
    g_autoptr(GByteArray) all = g_byte_array_new();
    FOR_EACH (const Group, group, groups->list) {
        wire_put_span(all, span_of(group->members));
        wire_put_span(all, span_of_bytes(group->points));
    }
    wire_put_span(out, span_of(all));
}

static bool is_line(const CoveredFile *file, uint32_t point)
{
    return point >= file->first[POINT_LINE] && point < file->first[POINT_LINE + 1];
}

// The points that ran, as the lengths of stretches that by turns did not run and ran.
static GBytes *set_of(const CoveredFile *file, const LabelRun *run, uint64_t *executions)
{
    WireBatch batch = {.out = g_byte_array_new()};
    uint32_t end = 0;
    uint32_t length = 0;
    for (Hits hits = hits_of(run); hits_next(&hits); length++, end = hits.point + 1) {
        if (is_line(file, hits.point))
            *executions = count_add(*executions, hits.count);
        if (length && hits.point == end)
            continue;
        if (length)
            wire_batch_put(&batch, length);
        wire_batch_put(&batch, hits.point - end);
        length = 0;
    }
    if (length)
        wire_batch_put(&batch, length);
    wire_batch_flush(&batch);
    return g_byte_array_free_to_bytes(batch.out);
}

// Also counts, for each point, the labels that ran it.
static void put_labels(const SourceData *data, const CoveredFile *file, uint32_t *labels_at)
{
    g_auto(Groups) by_counts = groups_new();
    g_auto(Groups) by_set = groups_new();
    for (const LabelRun *run = file->runs; run != file->runs + file->run_count; run++) {
        g_autoptr(GBytes) hits = g_bytes_new_static(run->hits, run->size);
        Group *group = group_for(&by_counts, hits);
        if (!group->same_set) {
            g_autoptr(GBytes) set = set_of(file, run, &group->executions);
            group->same_set = group_for(&by_set, set);
        }
        add_member(group, run->label, group->executions);
        add_member(group->same_set, run->label, group->executions);
    }
    FOR_EACH (const Group, group, by_set.list) {
        Wire in = wire_open(span_of_bytes(group->points));
        for (uint32_t point = 0; wire_left(&in);) {
            point += wire_get_u32(&in);
            for (uint32_t left = wire_get_u32(&in); left; left--)
                labels_at[point++] += group->size;
        }
    }
    put_groups(data->counts, &by_counts);
    put_groups(data->sets, &by_set);
}

static void put_name(GByteArray *out, const char *name)
{
    g_autofree char *shown = printable(name);
    wire_put_span(out, span_of_text(shown));
}

static void put_points(GByteArray *out, const CoveredFile *file, const uint32_t *labels_at)
{
    WireBatch batch = {.out = out};
    for (PointKind kind = 0; kind < POINT_KINDS; kind++) {
        uint32_t line = 0;
        FOR_EACH_POINT (point, file, kind) {
            wire_batch_put(&batch, point->line - line);
            wire_batch_put(&batch, point->count);
            if (kind == POINT_LINE)
                wire_batch_put(&batch, labels_at[point - file->points]);
            else if (kind == POINT_BRANCH)
                wire_batch_put(&batch, point->for_exception);
            else
                wire_batch_put(&batch, kind == POINT_CONDITION ? point->ordinal : 0);
            line = point->line;
        }
    }
    wire_batch_flush(&batch);
}

static uint32_t length_of(const GArray *lines)
{
    return lines ? lines->len : 0;
}

static void put_lines(GByteArray *out, const GArray *lines)
{
    wire_put(out, length_of(lines));
    for (uint32_t i = 0; i < length_of(lines); i++)
        wire_put(out, g_array_index(lines, uint32_t, i));
}

// With the reason in front, if there is no text.
static void put_text(GByteArray *out, const Source *source)
{
    g_autoptr(GBytes) text = NULL;
    const int status = source_read(source, &text);
    if (status < 0 && source->state != SOURCE_UNREADABLE)
        say("cannot read %s: %s", source->path, strerror(-status));
    put_name(out, status < 0 ? strerror(-status) : "");
    wire_put_span(out, status < 0 ? span_of_text("") : span_of_bytes(text));
}

bool html_has_labels(const Coverage *coverage)
{
    return coverage->labels->len > 1;
}

void html_put_source(const SourceData *data, const Coverage *coverage, const Source *source)
{
    const CoveredFile *file = &source->covered;
    g_autofree uint32_t *labels_at = g_new0(uint32_t, file->first[POINT_KINDS] + 1);
    if (html_has_labels(coverage))
        put_labels(data, file, labels_at);

    g_autoptr(GByteArray) out = g_byte_array_new();
    put_points(out, file, labels_at);
    for (uint32_t i = 0; i < file->first[POINT_FUNCTION + 1]; i++) {
        g_autofree char *name = source_function_name(source, i);
        put_name(out, name);
    }
    put_lines(out, source->gained);
    put_lines(out, source->lost);
    put_text(out, source);
    wire_put_span(data->texts, span_of(out));
}

static void put_doubts(GByteArray *out, json_t *doubts)
{
    const char *key;
    const json_t *names;
    wire_put(out, json_object_size(doubts));
    json_object_foreach (doubts, key, names) {
        put_name(out, doubts_meaning(key));
        wire_put(out, json_array_size(names));
        for (size_t i = 0; i < json_array_size(names); i++)
            put_name(out, json_string_value(json_array_get(names, i)));
    }
}

static void put_shares(GByteArray *out, const Shares *shares)
{
    for (PointKind kind = 0; kind < POINT_KINDS; kind++) {
        wire_put(out, shares->of[kind].hit);
        wire_put(out, shares->of[kind].found);
    }
}

void html_put_overview(GByteArray *out, const Coverage *coverage)
{
    wire_put(out, coverage->is_sampled);
    wire_put(out, (uint64_t)(coverage->seconds * COUNTS_PER_SECOND));
    wire_put(out, coverage->is_of_patch);
    wire_put(out, coverage->has_baseline);
    put_shares(out, &coverage->baseline_shares);
    put_doubts(out, coverage->doubts);
    const uint32_t labels = html_has_labels(coverage) ? coverage->labels->len : 0;
    wire_put(out, labels);
    for (uint32_t i = 0; i < labels; i++)
        put_name(out, coverage->labels->pdata[i]);
    wire_put(out, coverage->sources->len);
    FOR_EACH (const Source, source, coverage->sources) {
        uint64_t executions = 0;
        FOR_EACH_POINT (point, &source->covered, POINT_LINE)
            executions = count_add(executions, point->count);
        put_name(out, source->name);
        put_shares(out, &source->shares);
        wire_put(out, executions);
        wire_put(out, length_of(source->gained));
        wire_put(out, length_of(source->lost));
    }
}
