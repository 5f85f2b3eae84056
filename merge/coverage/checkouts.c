#include "merge/coverage/checkouts.h"

#include "merge/base/names.h"

// Checkouts that lie within each other can give a directory endless names.
enum { NAMES_MAX = 16384 };

void tree_move_free(void *data)
{
    TreeMove *move = data;
    g_free(move->from);
    g_free(move->to);
    g_free(move);
}

// Takes off the ending that they share, but leaves each a component.
static void add_move(GPtrArray *moves, const char *from, const char *to)
{
    const TreeMove move = {g_strdup(from), g_strdup(to)};
    for (char *a, *b; (a = strrchr(move.from, '/')) > move.from &&
                      (b = strrchr(move.to, '/')) > move.to && g_str_equal(a, b);)
        *a = *b = '\0';
    bool is_new = !g_str_equal(from, to) && from[1] && to[1];
    FOR_EACH (const TreeMove, known, moves)
        is_new &= !g_str_equal(known->from, move.from);
    TreeMove *copy = g_memdup2(&move, sizeof move);
    if (is_new)
        g_ptr_array_add(moves, copy);
    else
        tree_move_free(copy);
}

// NULL if the notes do not tell.
static char *directory_of_source(const Notes *notes, guint index)
{
    const char *source = notes->sources->pdata[index];
    if (*source != '/' && !notes->compile_directory)
        return NULL;
    g_autofree char *path = g_canonicalize_filename(source, notes->compile_directory);
    return g_path_get_dirname(path);
}

GPtrArray *tree_moves_between(const Notes *from, const Notes *to)
{
    GPtrArray *moves = g_ptr_array_new_with_free_func(tree_move_free);
    for (guint i = 0; from->sources->len == to->sources->len && i < to->sources->len; i++) {
        g_autofree char *old = directory_of_source(from, i);
        g_autofree char *new = directory_of_source(to, i);
        if (old && new &&g_str_equal(last_component(from->sources->pdata[i]),
                                     last_component(to->sources->pdata[i])))
            add_move(moves, old, new);
    }
    if (moves->len && from->compile_directory && to->compile_directory)
        add_move(moves, from->compile_directory, to->compile_directory);
    return moves;
}

struct Checkouts {
    char *home; // with a slash at its end
    DirectoryProbe *exists;
    const void *context;
    GStringChunk *names;
    GHashTable *others; // directory -> GPtrArray of those that it stands for
    GHashTable *chosen;
};

Checkouts *checkouts_new(const char *home, DirectoryProbe *exists, const void *context)
{
    const Checkouts empty = {
        g_strconcat(home, "/", NULL),
        exists,
        context,
        g_string_chunk_new(4096),
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref),
        g_hash_table_new(g_str_hash, g_str_equal)};
    return g_memdup2(&empty, sizeof empty);
}

void checkouts_free(Checkouts *checkouts)
{
    g_hash_table_unref(checkouts->chosen);
    g_hash_table_unref(checkouts->others);
    g_string_chunk_free(checkouts->names);
    g_free(checkouts->home);
    g_free(checkouts);
}

static void add_other(Checkouts *checkouts, const char *one, const char *other)
{
    GPtrArray *others = g_hash_table_lookup(checkouts->others, one);
    if (!others) {
        others = g_ptr_array_new();
        g_hash_table_insert(checkouts->others, g_string_chunk_insert(checkouts->names, one),
                            others);
    }
    if (!g_ptr_array_find_with_equal_func(others, other, g_str_equal, NULL))
        g_ptr_array_add(others, g_string_chunk_insert(checkouts->names, other));
}

void checkouts_add(Checkouts *checkouts, const char *one, const char *other)
{
    add_other(checkouts, one, other);
    add_other(checkouts, other, one);
}

// Adds the names that are one move away.
static void add_names(const Checkouts *checkouts, const char *name, GPtrArray *names,
                      GHashTable *seen)
{
    g_autofree char *top = g_strdup(name);
    for (char *end = top + strlen(top); end > top; end = strrchr(top, '/')) {
        *end = '\0';
        const GPtrArray *others = g_hash_table_lookup(checkouts->others, top);
        for (guint i = 0; others && i < others->len; i++) {
            const char *other = others->pdata[i];
            g_autofree char *moved = g_strconcat(other, name + strlen(top), NULL);
            if (path_is_within(name, other) && path_below(other, top))
                continue;
            if (!g_hash_table_contains(seen, moved)) {
                g_hash_table_add(seen, moved);
                g_ptr_array_add(names, g_steal_pointer(&moved));
            }
        }
    }
}

static int rank_of(const Checkouts *checkouts, const char *directory)
{
    if (!checkouts->exists(directory, checkouts->context))
        return 0;
    g_autofree char *path = g_strconcat(directory, "/", NULL);
    int rank = 0;
    for (size_t i = 0; path[i] && path[i] == checkouts->home[i]; i++)
        rank += path[i] == '/';
    return rank;
}

// The result is the same for each name of the directory.
static const char *choose(Checkouts *checkouts, const char *directory)
{
    const char *best = g_hash_table_lookup(checkouts->chosen, directory);
    if (best)
        return best;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_ptr_array_add(names, g_strdup(directory));
    g_hash_table_add(seen, names->pdata[0]);
    for (guint i = 0; i < names->len && names->len < NAMES_MAX; i++)
        add_names(checkouts, names->pdata[i], names, seen);
    g_ptr_array_sort(names, by_text);
    int highest = -1;
    FOR_EACH (const char, name, names) {
        const int rank = names->len > 1 ? rank_of(checkouts, name) : 0;
        best = rank > highest ? name : best;
        highest = MAX(highest, rank);
    }
    char *kept = g_string_chunk_insert(checkouts->names, best);
    g_hash_table_insert(checkouts->chosen, g_string_chunk_insert(checkouts->names, directory),
                        kept);
    return kept;
}

typedef struct {
    Checkouts *checkouts;
    const PathMap *map;
    const Notes *notes;
    GHashTable *answers; // Notes name a source in every block.
    bool mapped;
} SourceNames;

static char *best_name(SourceNames *names, const char *path, bool is_directory)
{
    const char *file = is_directory ? "" : last_component(path);
    g_autofree char *directory = is_directory ? g_strdup(path) : g_path_get_dirname(path);
    g_autofree char *own = g_strconcat(directory, "/", file, NULL);
    g_autofree char *chosen = g_strconcat(choose(names->checkouts, directory), "/", file, NULL);
    char *mapped = path_map_apply_to_source(names->map, own);
    mapped = mapped ? mapped : path_map_apply_to_source(names->map, chosen);
    names->mapped |= mapped != NULL;
    g_autofree char *best = mapped ? mapped : g_steal_pointer(&chosen);
    return g_str_equal(best, own) ? NULL : g_strndup(best, MAX(strlen(best) - is_directory, 1));
}

static const char *rename_path(const char *path, void *context)
{
    SourceNames *names = context;
    if (*path == '/' && !g_hash_table_contains(names->answers, path))
        g_hash_table_insert(names->answers, (char *)path,
                            best_name(names, path, path == names->notes->compile_directory));
    return g_hash_table_lookup(names->answers, path);
}

GBytes *checkouts_rename(Checkouts *checkouts, const PathMap *map, GBytes *notes, bool *mapped)
{
    g_auto(Notes) parsed = {0};
    if ((g_hash_table_size(checkouts->others) == 0 && path_map_is_empty(map)) ||
        notes_parse(&parsed, span_of_bytes(notes)).kind)
        return NULL;
    g_autoptr(GHashTable) answers = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    SourceNames names = {checkouts, map, &parsed, answers};
    g_autoptr(GBytes) renamed = parsed.dialect->format->notes->rename_paths(
        &parsed, span_of_bytes(notes), rename_path, &names);
    *mapped |= names.mapped;
    return g_bytes_equal(renamed, notes) || g_bytes_get_size(renamed) > IMAGE_SIZE_MAX
               ? NULL
               : g_steal_pointer(&renamed);
}
