#include "merge/coverage/decisions.h"

// A decision with more paths counts as not covered, since comparing them all would take too long.
enum { PATHS_MAX = 1 << 16 };

typedef struct {
    uint64_t evaluated, outcomes; // a bit for each condition
} Path;

typedef struct {
    const MappedCondition *conditions;
    Bitmap bitmap;
    uint64_t first_bit;
    uint64_t steps[CONDITIONS_MAX][2]; // what each outcome adds to the number of a path
    GArray *taken[2];                  // of Path, by the decision's result
} Numbering;

typedef struct {
    uint64_t paths;
    uint32_t order, condition, outcome;
} Exit;

static int most_paths_first(const void *a, const void *b)
{
    const Exit *x = a;
    const Exit *y = b;
    return x->paths != y->paths ? COMPARE(y->paths, x->paths) : COMPARE(x->order, y->order);
}

// Numbers the paths without gaps, as the compiler does: breadth first, and then the ways out by
// their size. Returns how many there are, or 0 if the conditions form a loop or have too many.
static uint64_t number_paths(Numbering *numbering, uint32_t count)
{
    uint32_t waiting[CONDITIONS_MAX] = {0};
    for (uint32_t c = 0; c < count; c++)
        for (uint32_t outcome = 0; outcome < 2; outcome++)
            if (numbering->conditions[c].next[outcome])
                waiting[numbering->conditions[c].next[outcome] - 1]++;
    uint64_t paths[CONDITIONS_MAX] = {1};
    uint32_t queue[CONDITIONS_MAX] = {0};
    Exit exits[2 * CONDITIONS_MAX];
    uint32_t queued = waiting[0] == 0;
    uint32_t exit_count = 0;
    for (uint32_t i = 0; i < queued; i++) {
        const uint32_t c = queue[i];
        for (uint32_t outcome = 0; outcome < 2; outcome++) {
            const uint32_t next = numbering->conditions[c].next[outcome];
            if (!next) {
                exits[exit_count] = (Exit){paths[c], exit_count, c, outcome};
                exit_count++;
                continue;
            }
            numbering->steps[c][outcome] = paths[next - 1];
            paths[next - 1] = MIN(paths[next - 1] + paths[c], PATHS_MAX + 1);
            if (--waiting[next - 1] == 0)
                queue[queued++] = next - 1;
        }
    }
    qsort(exits, exit_count, sizeof *exits, most_paths_first);
    uint64_t total = 0;
    for (const Exit *exit = exits; exit < exits + exit_count; total += exit++->paths)
        numbering->steps[exit->condition][exit->outcome] = total;
    return queued == count && total <= PATHS_MAX ? total : 0;
}

static void list_taken(const Numbering *numbering, uint32_t c, Path before, uint64_t number)
{
    for (uint32_t outcome = 0; outcome < 2; outcome++) {
        const Path path = {before.evaluated | UINT64_C(1) << c,
                           before.outcomes | (uint64_t)outcome << c};
        const uint64_t own = number + numbering->steps[c][outcome];
        const uint32_t next = numbering->conditions[c].next[outcome];
        const Bitmap bitmap = numbering->bitmap;
        const uint64_t bit = numbering->first_bit + (bitmap.is_by_outcomes ? path.outcomes : own);
        if (next)
            list_taken(numbering, next - 1, path, own);
        else if (bit / 8 < bitmap.bytes.size && bitmap.bytes.data[bit / 8] >> bit % 8 & 1)
            g_array_append_val(numbering->taken[outcome], path);
    }
}

uint64_t decision_covered(const MappedDecision *decision, const MappedCondition *conditions,
                          Bitmap bitmap)
{
    g_autoptr(GArray) to_false = g_array_new(FALSE, FALSE, sizeof(Path));
    g_autoptr(GArray) to_true = g_array_new(FALSE, FALSE, sizeof(Path));
    Numbering numbering = {conditions, bitmap, .taken = {to_false, to_true}};
    const uint64_t paths = number_paths(&numbering, decision->condition_count);
    if (paths == 0)
        return 0;
    numbering.first_bit =
        bitmap.is_by_outcomes ? 8 * (uint64_t)decision->place : decision->place - paths;
    list_taken(&numbering, 0, (Path){0}, 0);
    uint64_t covered = 0;
    for (guint f = 0; f < to_false->len; f++) {
        for (guint t = 0; t < to_true->len; t++) {
            const Path a = g_array_index(to_false, Path, f);
            const Path b = g_array_index(to_true, Path, t);
            const uint64_t differing = (a.outcomes ^ b.outcomes) & a.evaluated & b.evaluated;
            covered |= differing & (differing - 1) ? 0 : differing;
        }
    }
    return covered;
}
