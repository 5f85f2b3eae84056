#include "tools/affected/watched_code.h"

#include "merge/coverage/lines.h"
#include "tools/affected/statements.h"
#include "tools/inspect/label_tallies.h"

typedef struct {
    const NotesFunction *named;
    uint32_t function; // its index in the layout
    GArray *blocks;    // of uint32_t, or NULL for all
    GArray *calling;   // the blocks that a run may never have left
} Watch;

typedef struct {
    uint32_t block, line;
} Touch;

struct WatchedCode {
    Reading *reading;
    uint32_t *functions; // see reading_locate_functions
    GArray *watches;
    bool whole;
};

static void watch_clear(void *data)
{
    Watch *watch = data;
    g_clear_pointer(&watch->blocks, g_array_unref);
    g_array_unref(watch->calling);
}

WatchedCode *watched_code_new(Reading *reading)
{
    const WatchedCode code = {reading, reading_locate_functions(reading),
                              g_array_new(FALSE, FALSE, sizeof(Watch))};
    g_array_set_clear_func(code.watches, watch_clear);
    return g_memdup2(&code, sizeof code);
}

void watched_code_free(WatchedCode *code)
{
    g_array_unref(code->watches);
    g_free(code->functions);
    g_free(code);
}

bool watched_code_is_empty(const WatchedCode *code)
{
    return !code->whole && !code->watches->len;
}

// One function of the notes, as far as it lies in the patched source.
typedef struct {
    const NotesFunction *named;
    uint32_t start;       // its line, or 0 if it is defined in another file
    uint32_t first, last; // the lines that it has code on, besides that one
    GArray *touches;
} Copy;

static void add_touch(uint32_t block, LineRelation relation, uint32_t line, void *context)
{
    Copy *copy = context;
    if (relation != BLOCK_TOUCHES_LINE)
        return;
    g_array_append_val(copy->touches, ((Touch){block, line}));
    copy->first = line == copy->start ? copy->first : MIN(copy->first, line);
    copy->last = MAX(copy->last, line);
}

static bool touches_between(const Copy *copy, uint32_t first, uint32_t last)
{
    for (guint i = 0; i < copy->touches->len && first <= copy->last; i++) {
        const uint32_t line = g_array_index(copy->touches, Touch, i).line;
        if (line >= first && line <= last)
            return true;
    }
    return false;
}

static GArray *blocks_on(const Copy *copy, const FunctionLines *lines, const bool *flags)
{
    GArray *blocks = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (guint i = 0; i < copy->touches->len; i++) {
        const Touch *touch = &g_array_index(copy->touches, Touch, i);
        if (touch->line - lines->first < lines->count && flags[touch->line - lines->first])
            g_array_append_val(blocks, touch->block);
    }
    return blocks;
}

// Returns whether lines were enough.
static bool watch_copy(const WatchedCode *code, const Copy *copy, const ChangedDefinition *changed,
                       SourceKind kind)
{
    const Definition *definition = &changed->compiled;
    const uint32_t first = definition->head->line;
    const uint32_t count = definition_statements(definition).end->line - first + 1;
    g_autofree bool *flags = g_new0(bool, 3 * (size_t)count);
    FunctionLines lines = {first, count, flags, flags + count, flags + 2 * (size_t)count};
    for (guint i = 0; i < copy->touches->len; i++)
        if (g_array_index(copy->touches, Touch, i).line - first < count)
            lines.has_code[g_array_index(copy->touches, Touch, i).line - first] = true;
    const bool by_lines = statements_pick_lines(changed, kind, &lines);
    statements_find_calls(definition, kind, &lines);
    const ptrdiff_t index =
        copy->named - (const NotesFunction *)code->reading->notes.functions->data;
    if (code->functions[index] != NOT_DUMPED)
        g_array_append_val(code->watches,
                           ((Watch){copy->named, code->functions[index],
                                    by_lines ? blocks_on(copy, &lines, lines.picked) : NULL,
                                    blocks_on(copy, &lines, lines.may_call)}));
    return by_lines;
}

static void add_copy(const WatchedCode *code, const Copy *copy, Revision *revision, Reach *reach)
{
    const NotesFormat *format = code->reading->notes.dialect->format->notes;
    for (guint i = 0; i < revision->changed->len; i++) {
        const ChangedDefinition *changed = &g_array_index(revision->changed, ChangedDefinition, i);
        const Token *body = changed->compiled.body;
        const uint32_t end = definition_statements(&changed->compiled).end->line;
        const uint32_t last = copy->named->last_line;
        const bool is_own = copy->start >= changed->compiled.head->line &&
                            copy->start <= body->line && (!last || last >= end);
        // A lambda cannot run before the statement that it is written in.
        const bool is_nested = copy->start > body->line && copy->start <= end;
        if (!is_own && (is_nested || !touches_between(copy, MIN(body->line + 1, end), end)))
            continue;
        revision->confirmed[i] |= is_own && (!last || last == end) && !copy->named->artificial &&
                                  !format->is_made_up(copy->named->name);
        const uint32_t line = changed->compiled.parameters->line;
        if (code->whole)
            continue;
        if (watch_copy(code, copy, changed, revision->kind))
            reach_widen(reach, REACH_LINE, line, "statements change");
        else
            reach_widen(reach, REACH_FUNCTION, line,
                        "no line of this function stands for the change");
    }
}

static void confirm_lines(const Copy *copy, const Revision *revision)
{
    for (guint i = 0; i < revision->changed->len; i++) {
        const PatchLines lines = g_array_index(revision->changed, PatchLines, i);
        revision->confirmed[i] |=
            copy->first <= lines.first && copy->last >= lines.first + MAX(lines.count, 1) - 1;
    }
}

// An optimiser inlines and folds before it counts, and a static function may be gone altogether.
static void add_optimised(WatchedCode *code, PatchedFile *patched, const Revision *revision)
{
    for (guint i = 0; i < revision->changed->len; i++) {
        const Definition *definition =
            &g_array_index(revision->changed, ChangedDefinition, i).compiled;
        revision->confirmed[i] |= definition->is_static;
        reach_widen(&patched->reach, revision->is_included ? REACH_ALL : REACH_FILE,
                    definition->parameters->line,
                    "it may be compiled with optimisation, which hides what runs; use -O0");
        code->whole = true;
    }
}

void watched_code_add(WatchedCode *code, PatchedFile *patched, Revision *revision,
                      const CompiledSource *source)
{
    const Notes *notes = &code->reading->notes;
    const char *name = notes->sources->pdata[source->source];
    code->whole |= revision->reaches_objects;
    if (source->optimised && revision->kind != NOT_C)
        add_optimised(code, patched, revision);
    g_autoptr(GArray) touches = g_array_new(FALSE, FALSE, sizeof(Touch));
    for (guint i = 0; i < notes->functions->len && revision->changed->len; i++) {
        const NotesFunction *named = &g_array_index(notes->functions, NotesFunction, i);
        Copy copy = {named, g_str_equal(named->source, name) ? named->line : 0, UINT32_MAX, 0,
                     g_array_set_size(touches, 0)};
        notes_each_line(notes, named, name, add_touch, &copy);
        if (revision->kind == NOT_C)
            confirm_lines(&copy, revision);
        else if (copy.start || touches->len)
            add_copy(code, &copy, revision, &patched->reach);
    }
}

static bool any_is_set(const GArray *blocks, const bool *flags, uint32_t count)
{
    for (guint i = 0; i < blocks->len; i++)
        if (g_array_index(blocks, uint32_t, i) < count && flags[g_array_index(blocks, uint32_t, i)])
            return true;
    return false;
}

// Sets `reached` for all that can be reached from it, or that can reach it, by arcs that are open.
static void spread(const Graph *graph, const bool *open, bool backwards, bool *reached)
{
    for (bool grew = true; grew;) {
        grew = false;
        for (uint32_t n = 0; n < graph->arc_count; n++) {
            const uint32_t i = backwards ? graph->arc_count - 1 - n : n;
            const uint32_t from = backwards ? graph->arcs[i].to : graph->arcs[i].from;
            const uint32_t to = backwards ? graph->arcs[i].from : graph->arcs[i].to;
            if (open[i] && reached[from] && !reached[to])
                grew = reached[to] = true;
        }
    }
}

// An arc is closed if its counter is zero. The counter of a block's only way out is at the start of
// the block, so that closes the ways in too. `counters` may be NULL. The caller frees the result.
static bool *find_open_arcs(const Graph *graph, const uint64_t *counters)
{
    bool *open = g_new0(bool, graph->arc_count);
    g_autofree uint32_t *leaving = g_new0(uint32_t, graph->block_count);
    g_autofree bool *barred = g_new0(bool, graph->block_count);
    for (uint32_t i = 0, counter = 0; i < graph->arc_count; i++) {
        const Arc *arc = &graph->arcs[i];
        open[i] = !arc->counted || (counters && counters[counter]);
        counter += arc->counted;
        barred[arc->from] = !open[i] && !leaving[arc->from];
        leaving[arc->from]++;
    }
    for (uint32_t i = 0; i < graph->arc_count; i++)
        open[i] &= !barred[graph->arcs[i].to];
    return open;
}

// Without arcs for calls that never return, a run that exits or throws leaves wrong counts, or
// none. What holds is that it went by open arcs, from the entry to the exit or to a call.
static bool may_lie_on_a_path(const Graph *graph, const Watch *watch, const uint64_t *counters)
{
    g_autofree bool *open = find_open_arcs(graph, counters);
    g_autofree bool *entered = g_new0(bool, graph->block_count);
    g_autofree bool *ends = g_new0(bool, graph->block_count);
    entered[ENTRY_BLOCK] = ends[EXIT_BLOCK] = true;
    for (guint i = 0; i < watch->calling->len; i++)
        if (g_array_index(watch->calling, uint32_t, i) < graph->block_count)
            ends[g_array_index(watch->calling, uint32_t, i)] = true;
    // A child of fork starts in the middle, and a block may end in a call that no line shows.
    for (uint32_t i = 0; i < graph->arc_count; i++)
        if (graph->arcs[i].counted && open[i])
            entered[graph->arcs[i].from] = ends[graph->arcs[i].to] = true;
    spread(graph, open, false, entered);
    spread(graph, open, true, ends);
    for (uint32_t block = 0; block < graph->block_count; block++)
        entered[block] &= ends[block];
    return watch->blocks ? any_is_set(watch->blocks, entered, graph->block_count)
                         : memchr(entered, true, graph->block_count) != NULL;
}

static bool may_have_run(Reading *reading, const Watch *watch, const Tally *tally)
{
    const Function *function = &tally->layout->functions[watch->function];
    if (!reading->notes.dialect->flow_is_exact && !function->placeholder)
        return !flow_build(&reading->flow, &reading->notes, watch->named) ||
               reading->flow.graph.counter_count !=
                   tally->layout->records[function->first_record].size ||
               may_lie_on_a_path(&reading->flow.graph, watch,
                                 tally->blocks[function->first_record].counters);
    if (!tally_function_arcs(tally, watch->function))
        return false;
    return !watch->blocks ||
           !reading_solve_tallied(reading, watch->named, tally, watch->function) ||
           flow_is_negative(&reading->flow) ||
           line_blocks_ran(&(LineBlocks){watch->blocks}, &reading->flow);
}

bool watched_code_may_have_run(WatchedCode *code, const Tally *tally)
{
    for (uint32_t f = 0; code->whole && f < tally->layout->function_count; f++)
        if (!code->reading->notes.dialect->flow_is_exact || tally_function_arcs(tally, f))
            return true;
    for (guint i = 0; !code->whole && i < code->watches->len; i++)
        if (may_have_run(code->reading, &g_array_index(code->watches, Watch, i), tally))
            return true;
    return false;
}
