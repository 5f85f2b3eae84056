#include "merge/base/places.h"

#include "merge/base/names.h"

// Of a GCOV_PREFIX below DIR that comes with GCOV_PREFIX_STRIP. Each level costs many lookups.
enum { PREFIX_DEPTH_MAX = 2 };

typedef struct {
    const PlaceClues *clues;
    PlaceVisitor *visit;
    void *context;
} PlaceSearch;

static bool offer(const PlaceSearch *search, const char *directory, const char *name,
                  PlaceKind kind)
{
    g_autofree char *path = directory ? g_build_filename(directory, name, NULL) : NULL;
    return path && search->visit(path, kind, search->context);
}

static bool guess(const PlaceSearch *search, const char *directory, const char *name)
{
    return offer(search, directory, name, PLACE_GUESSED);
}

static bool guess_near_program(const PlaceSearch *search, const char *name)
{
    if (guess(search, search->clues->directory, name))
        return true;
    g_autofree char *above = g_strdup(search->clues->program);
    for (char *slash; above && (slash = strrchr(above, '/')) && slash != above;) {
        *slash = '\0';
        if (guess(search, above, name))
            return true;
    }
    return false;
}

// GCOV_PREFIX may add directories, and GCOV_PREFIX_STRIP or -fprofile-prefix-path drop some.
static bool guess_by_tails(const PlaceSearch *search, const char *named)
{
    const char *name = search->clues->name;
    if (!g_str_equal(named + 1, name) && guess(search, "/", name))
        return true;
    g_autofree char *path = name_unmangle(name);
    int dropped = 0;
    for (const char *tail = path; tail && *tail; tail = strchr(tail + 1, '/'))
        if ((dropped++ <= PREFIX_DEPTH_MAX && guess_near_program(search, tail)) ||
            guess(search, search->clues->chosen, tail) ||
            (search->clues->top_may_be_tree && !g_str_equal(tail, name) &&
             guess(search, search->clues->top, tail)) ||
            (tail != path && guess(search, "/", tail)))
            return true;
    return false;
}

// The profile may be only a part of what GCOV_PREFIX made: /prefix/b for objects from /b.
static bool guess_by_top(const PlaceSearch *search, const char *named)
{
    for (const char *ending = search->clues->top; ending && (ending = strchr(ending + 1, '/'));)
        if (guess(search, ending, named))
            return true;
    return false;
}

char *place_named(const char *name)
{
    g_autofree char *origin = name_origin(name);
    return g_strconcat("/", origin, NULL);
}

bool places_each(const PlaceClues *clues, PlaceVisitor *visit, void *context)
{
    const PlaceSearch search = {clues, visit, context};
    g_autofree char *named = place_named(clues->name);
    // Our working directory need not be the compiler's.
    const char *relative = path_from_own_directory(named);
    return visit(named, relative ? PLACE_GUESSED : PLACE_NAMED, context) ||
           (clues->top_may_be_tree && offer(&search, clues->top, clues->name, PLACE_IN_TREE)) ||
           (relative && guess_near_program(&search, relative)) ||
           (!clues->quick && guess_by_tails(&search, named)) || guess_by_top(&search, named);
}
