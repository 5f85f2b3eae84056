#include "tools/inspect/ranking.h"

enum { SLACK = 64 };

void ranking_init(Ranking *ranking, uint64_t limit)
{
    *ranking =
        (Ranking){PTHREAD_MUTEX_INITIALIZER, g_array_new(FALSE, FALSE, sizeof(Ranked)), limit};
}

void ranking_clear(Ranking *ranking)
{
    g_clear_pointer(&ranking->items, g_array_unref);
}

static int best_first(gconstpointer a, gconstpointer b)
{
    const Ranked *x = a;
    const Ranked *y = b;
    if (x->score != y->score)
        return COMPARE(y->score, x->score);
    const int order = strcmp(x->entry->path, y->entry->path);
    return order ? order : COMPARE(x->function, y->function);
}

static void keep_best(Ranking *ranking)
{
    GArray *items = ranking->items;
    g_array_sort(items, best_first);
    if (items->len > ranking->limit) {
        ranking->floor = g_array_index(items, Ranked, ranking->limit).score;
        g_array_set_size(items, (guint)ranking->limit);
    }
}

void ranking_offer(Ranking *ranking, Ranked item)
{
    if (item.score < ranking->floor || ranking->limit == 0)
        return;
    pthread_mutex_lock(&ranking->lock);
    g_array_append_val(ranking->items, item);
    if (ranking->items->len > 2 * ranking->limit + SLACK)
        keep_best(ranking);
    pthread_mutex_unlock(&ranking->lock);
}

// Rows of one object come together, so that it is read once.
static int by_object(gconstpointer a, gconstpointer b)
{
    return COMPARE((uintptr_t)(*(const Ranked *const *)a)->entry,
                   (uintptr_t)(*(const Ranked *const *)b)->entry);
}

static json_t *name_item(const Ranked *item, Reading *reading, const NotesIndex *notes)
{
    const char *path = item->entry->path;
    if (item->function != WHOLE_OBJECT && reading->entry != item->entry &&
        reading_load(reading, item->profile, item->entry))
        reading_find_notes(reading, notes);
    // A plain file may have changed since it was ranked.
    if (item->function >= reading->counts.layout.function_count || reading->problem)
        return json_pack("{so}", "object", json_text(path));
    return reading_function_json(reading, &reading->counts.layout.functions[item->function]);
}

json_t *ranking_json(Ranking *ranking, const NotesIndex *notes, RankedDescriber *describe,
                     const void *context)
{
    keep_best(ranking);
    const Ranked *items = (const Ranked *)(void *)ranking->items->data;
    json_t *rows = json_array();
    g_autoptr(GPtrArray) order = g_ptr_array_new();
    for (guint i = 0; i < ranking->items->len; i++) {
        g_ptr_array_add(order, (void *)&items[i]);
        json_array_append_new(rows, json_null());
    }
    g_ptr_array_sort(order, by_object);
    g_auto(Reading) reading = {0};
    FOR_EACH (const Ranked, item, order) {
        json_t *row = name_item(item, &reading, notes);
        describe(row, item, context);
        json_array_set_new(rows, (size_t)(item - items), row);
    }
    return rows;
}
