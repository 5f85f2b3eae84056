#include "merge/coverage/placement.h"

#include "merge/base/names.h"
#include "merge/base/places.h"
#include "merge/coverage/checkouts.h"

// With more, there is a directory for each test or process, and comparing all would take long.
enum { NAMESAKES_MAX = 256 };

typedef struct {
    const Placement *placement;
    GHashTable *has[SIDES];
    GHashTable *namesakes; // file name -> GPtrArray of our paths
    GPtrArray *moves;      // of TreeMove; an empty end stands for the top of a profile
} Placer;

// Replaces the first run of whole components that is `from`, where `separator` divides them.
static bool replace_components(GString *path, const char *from, const char *to, char separator)
{
    const size_t length = strlen(from);
    for (const char *at = path->str; (at = strstr(at, from)); at++) {
        if ((at == path->str || at[-1] == '/' || at[-1] == separator) && at[length] == separator) {
            const gssize offset = at - path->str;
            g_string_insert(g_string_erase(path, offset, (gssize)length), offset, to);
            return true;
        }
    }
    return false;
}

// NULL if the move does not concern the path.
static char *move_path(const char *path, const char *from, const char *to)
{
    if (!*from)
        return g_strconcat(to + 1, "/", path, NULL);
    if (!*to) {
        g_autofree char *origin = name_origin(path);
        return g_strdup(path_below(origin, from + 1));
    }
    g_autofree char *flat_from = name_mangle(from + 1);
    g_autofree char *flat_to = name_mangle(to + 1);
    GString *moved = g_string_new(path);
    const bool in_directory = replace_components(moved, from + 1, to + 1, '/');
    const bool in_name = replace_components(moved, flat_from, flat_to, '#');
    return g_string_free(moved, !in_directory && !in_name);
}

static char *file_name_of(const char *path)
{
    g_autofree char *origin = name_origin(path);
    return g_strdup(last_component(origin));
}

static void index_paths(Placer *placer)
{
    for (Side side = OURS; side < SIDES; side++)
        FOR_EACH (char, path, placer->placement->paths[side])
            g_hash_table_add(placer->has[side], path);
    FOR_EACH (char, path, placer->placement->paths[OURS]) {
        g_autofree char *name = file_name_of(path);
        GPtrArray *namesakes = g_hash_table_lookup(placer->namesakes, name);
        if (!namesakes) {
            namesakes = g_ptr_array_new();
            g_hash_table_insert(placer->namesakes, g_steal_pointer(&name), namesakes);
        }
        g_ptr_array_add(namesakes, path);
    }
}

// The components that two paths share at their end count first, and then those at their start.
static uint64_t likeness(const char *a, const char *b)
{
    uint64_t score = 0;
    for (size_t i = 0; a[i] && a[i] == b[i]; i++)
        score += a[i] == '/';
    g_autofree char *x = place_named(a);
    g_autofree char *y = place_named(b);
    for (size_t i = strlen(x), k = strlen(y); i > 0 && k > 0 && x[--i] == y[--k];)
        score += (uint64_t)(x[i] == '/') << 32;
    return score;
}

// NULL if there is none, or if two are equally near.
static const char *nearest_namesake(const Placer *placer, const char *theirs)
{
    const Placement *placement = placer->placement;
    g_autofree char *name = file_name_of(theirs);
    const GPtrArray *namesakes = g_hash_table_lookup(placer->namesakes, name);
    const char *nearest = NULL;
    uint64_t best = 0;
    for (guint i = 0; namesakes && namesakes->len <= NAMESAKES_MAX && i < namesakes->len; i++) {
        const char *ours = namesakes->pdata[i];
        const uint64_t score = likeness(ours, theirs);
        if (score >= best)
            nearest = score > best ? ours : NULL;
        best = MAX(best, score);
    }
    return nearest && g_hash_table_contains(placer->has[THEIRS], nearest) &&
                   placement->has_counts(nearest, placement->context)
               ? NULL
               : nearest;
}

static bool was_compiled_in(const Notes *notes, const char *directory)
{
    if (!notes)
        return false;
    FOR_EACH (const char, source, notes->sources)
        if (path_below(source, directory))
            return true;
    return notes->compile_directory && path_is_within(notes->compile_directory, directory);
}

// One profile may be the build tree itself, while the other names objects by their absolute paths.
// Gives that tree's path as `absolute` spells it, or NULL.
static char *tree_above(const Placer *placer, const char *absolute, const char *relative,
                        const Notes *notes)
{
    g_autofree char *tree = place_named(absolute);
    if (!path_ends_with(tree, relative))
        return NULL;
    tree[strlen(tree) - strlen(relative) - 1] = '\0';
    return *tree && (g_strcmp0(tree, placer->placement->top) == 0 || was_compiled_in(notes, tree))
               ? g_steal_pointer(&tree)
               : NULL;
}

static void offer_move(GPtrArray *moves, const char *from, const char *to)
{
    const TreeMove move = {g_strdup(from), g_strdup(to)};
    if (from && to)
        g_ptr_array_add(moves, g_memdup2(&move, sizeof move));
    else
        g_free(from ? move.from : move.to);
}

// How much of the place where the compiler worked is a part of the object's path.
static size_t spelled_length(const Notes *notes, const char *path)
{
    const char *first = notes->sources->len ? notes->sources->pdata[0] : "";
    g_autofree char *place = g_strdup(notes->compile_directory ? notes->compile_directory : first);
    g_autofree char *plain = name_unmangle(path);
    while (strrchr(place, '/') > place && !strstr(plain, place + 1))
        *strrchr(place, '/') = '\0';
    return strlen(place);
}

// An object that several shards have added to is named after one of them.
static const Notes *parse_naming_notes(const GPtrArray *files, const char *path, Notes *best)
{
    bool found = false;
    FOR_EACH (GBytes, file, files) {
        g_auto(Notes) notes = {0};
        if (notes_parse(&notes, span_of_bytes(file)).kind ||
            (found && spelled_length(&notes, path) <= spelled_length(best, path)))
            continue;
        const Notes former = *best;
        *best = notes;
        notes = former;
        found = true;
    }
    return found ? best : NULL;
}

static GPtrArray *possible_moves(const Placer *placer, const char *const paths[SIDES])
{
    const Placement *placement = placer->placement;
    GPtrArray *files[SIDES];
    Notes parsed[SIDES] = {0};
    const Notes *notes[SIDES];
    for (Side side = OURS; side < SIDES; side++) {
        files[side] = placement->read_notes(side, paths[side], placement->context);
        notes[side] = parse_naming_notes(files[side], paths[side], &parsed[side]);
    }
    GPtrArray *moves = notes[OURS] && notes[THEIRS]
                           ? tree_moves_between(notes[THEIRS], notes[OURS])
                           : g_ptr_array_new_with_free_func(tree_move_free);
    g_autofree char *their_tree =
        tree_above(placer, paths[THEIRS], paths[OURS], notes[THEIRS] ? notes[THEIRS] : notes[OURS]);
    g_autofree char *our_tree = tree_above(placer, paths[OURS], paths[THEIRS], notes[OURS]);
    offer_move(moves, their_tree, "");
    offer_move(moves, "", our_tree);
    for (Side side = OURS; side < SIDES; side++) {
        notes_clear(&parsed[side]);
        g_ptr_array_unref(files[side]);
    }
    return moves;
}

// Whoever has objects in both directories has two parts of one tree there.
static bool joins_parts_of_a_tree(const Placer *placer, const TreeMove *move)
{
    for (Side side = OURS; *move->from && *move->to && side < SIDES; side++) {
        const char *own = side == OURS ? move->to : move->from;
        const char *other = side == OURS ? move->from : move->to;
        FOR_EACH (const char, path, placer->placement->paths[side]) {
            g_autofree char *in_own = move_path(path, own, other);
            g_autofree char *in_other = move_path(path, other, own);
            if (in_other && !in_own)
                return true;
        }
    }
    return false;
}

// A move that leads to one of our objects goes first. Gives NULL if none applies.
static char *apply_moves(const Placer *placer, const char *path)
{
    g_autofree char *first = NULL;
    FOR_EACH (const TreeMove, move, placer->moves) {
        g_autofree char *moved = move_path(path, move->from, move->to);
        if (moved && g_hash_table_contains(placer->has[OURS], moved))
            return g_steal_pointer(&moved);
        if (!first)
            first = g_steal_pointer(&moved);
    }
    return g_steal_pointer(&first);
}

static void learn_move(Placer *placer, const char *theirs)
{
    const Placement *placement = placer->placement;
    g_autofree char *known = apply_moves(placer, theirs);
    const char *ours = known ? NULL : nearest_namesake(placer, theirs);
    if (!ours)
        return;
    g_autoptr(GPtrArray) moves = possible_moves(placer, (const char *const[]){ours, theirs});
    FOR_EACH (const TreeMove, move, moves) {
        g_autofree char *moved = move_path(theirs, move->from, move->to);
        if (g_strcmp0(moved, ours) == 0 && !joins_parts_of_a_tree(placer, move) &&
            placement->are_same_code(ours, theirs, placement->context)) {
            offer_move(placer->moves, move->from, move->to);
            return;
        }
    }
}

// Objects with counts that would meet in one place go back to where they were.
static void keep_apart(const Placement *placement, GPtrArray *places)
{
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    char **paths = (char **)placement->paths[THEIRS]->pdata;
    for (guint i = 0; i < places->len; i++) {
        char **rival = g_hash_table_lookup(taken, places->pdata[i]);
        if (!rival || !placement->has_counts(*rival, placement->context)) {
            g_hash_table_insert(taken, g_strdup(places->pdata[i]), &paths[i]);
        } else if (placement->has_counts(paths[i], placement->context)) {
            g_free(places->pdata[i]);
            places->pdata[i] = g_strdup(paths[i]);
            g_free(places->pdata[rival - paths]);
            places->pdata[rival - paths] = g_strdup(*rival);
        }
    }
}

GPtrArray *placement_find(const Placement *placement)
{
    g_autoptr(GHashTable) ours = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) theirs = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) namesakes =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) moves = g_ptr_array_new_with_free_func(tree_move_free);
    Placer placer = {placement, {ours, theirs}, namesakes, moves};
    index_paths(&placer);
    FOR_EACH (const char, path, placement->paths[THEIRS])
        if (!g_hash_table_contains(ours, path))
            learn_move(&placer, path);
    GPtrArray *places = g_ptr_array_new_with_free_func(g_free);
    FOR_EACH (const char, path, placement->paths[THEIRS]) {
        char *moved = g_hash_table_contains(ours, path) ? NULL : apply_moves(&placer, path);
        g_ptr_array_add(places, moved ? moved : g_strdup(path));
    }
    if (moves->len)
        keep_apart(placement, places);
    return places;
}
