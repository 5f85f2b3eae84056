#include "merge/coverage/exclusions.h"

#define MIDDLE "_EXCL_"

typedef enum { SCOPE_ALL, SCOPE_BRANCHES, SCOPE_EXCEPTIONS, SCOPES } Scope;

typedef struct {
    CoveredFile *file;
    bool *kept;
    uint32_t open[SCOPES]; // the line of a START, or 0
} Excluding;

static bool is_in_scope(Scope scope, PointKind kind, const Point *point)
{
    return scope == SCOPE_ALL ||
           (scope == SCOPE_BRANCHES ? kind >= POINT_BRANCH : point->for_exception);
}

static void exclude(const Excluding *excluding, Scope scope, uint32_t first, uint32_t last)
{
    const CoveredFile *file = excluding->file;
    for (PointKind kind = 0; kind < POINT_KINDS; kind++)
        for (uint32_t i = covered_file_on_line(file, kind, first).first;
             i < file->first[kind + 1] && file->points[i].line <= last; i++)
            excluding->kept[i] &= !is_in_scope(scope, kind, &file->points[i]);
}

static bool take(Span *rest, const char *word)
{
    const size_t size = strlen(word);
    if (rest->size < size || memcmp(rest->data, word, size) != 0)
        return false;
    *rest = (Span){rest->data + size, rest->size - size};
    return true;
}

// `rest` is what follows MIDDLE.
static void obey(Excluding *excluding, Span rest, uint32_t line)
{
    const Scope scope = take(&rest, "BR_")             ? SCOPE_BRANCHES
                        : take(&rest, "EXCEPTION_BR_") ? SCOPE_EXCEPTIONS
                                                       : SCOPE_ALL;
    uint32_t *open = &excluding->open[scope];
    if (take(&rest, "LINE")) {
        exclude(excluding, scope, line, line);
    } else if (take(&rest, "START")) {
        *open = *open ? *open : line;
    } else if (take(&rest, "STOP") && *open) {
        exclude(excluding, scope, *open, MAX(*open, line - 1));
        *open = 0;
    } else if (take(&rest, "FUNCTION")) {
        const PointRange functions = covered_file_on_line(excluding->file, POINT_FUNCTION, line);
        for (uint32_t f = functions.first; f < functions.end; f++)
            exclude(excluding, scope, line, excluding->file->functions[f].last_line);
    }
}

static bool follows_tool(Span text, const uint8_t *at)
{
    static const char *const tools[] = {"LCOV", "GCOV", "GCOVR"};
    for (size_t i = 0; i < G_N_ELEMENTS(tools); i++) {
        const size_t size = strlen(tools[i]);
        if ((size_t)(at - text.data) >= size && memcmp(at - size, tools[i], size) == 0)
            return true;
    }
    return false;
}

// Looking for its rarest letter is several times as fast as memmem.
static const uint8_t *find_middle(const uint8_t *from, const uint8_t *end)
{
    const size_t before = strcspn(MIDDLE, "X");
    while ((size_t)(end - from) >= strlen(MIDDLE)) {
        const uint8_t *letter =
            memchr(from + before, 'X', (size_t)(end - from) - strlen(MIDDLE) + 1);
        if (!letter || memcmp(letter - before, MIDDLE, strlen(MIDDLE)) == 0)
            return letter ? letter - before : NULL;
        from = letter - before + 1;
    }
    return NULL;
}

static bool *keep_all(const CoveredFile *file)
{
    return memset(g_new(bool, file->first[POINT_KINDS] + 1), true, file->first[POINT_KINDS]);
}

uint32_t exclusions_apply(CoveredFile *file, Span text)
{
    const uint8_t *end = text.data + text.size;
    const uint8_t *at = find_middle(text.data, end);
    if (!at)
        return 0;
    g_autofree bool *kept = keep_all(file);
    Excluding excluding = {file, kept};
    uint32_t line = 1;
    for (const uint8_t *counted = text.data; at; at = find_middle(at + 1, end)) {
        // Compilers also end a line at a lone CR.
        for (; counted < at; counted++)
            line += *counted == '\n' || (*counted == '\r' && counted[1] != '\n');
        if (follows_tool(text, at))
            obey(&excluding, (Span){at + strlen(MIDDLE), (size_t)(end - at) - strlen(MIDDLE)},
                 line);
    }
    covered_file_keep(file, kept);
    for (Scope scope = 0; scope < SCOPES; scope++)
        if (excluding.open[scope])
            return excluding.open[scope];
    return 0;
}

static bool only_closes(Span line)
{
    bool closes = false;
    for (; line.size && *line.data && strchr(" \t\r};", *line.data); line.data++, line.size--)
        closes |= *line.data == '}';
    return closes && (!line.size || *line.data == '\n' || take(&line, "//"));
}

void exclusions_drop_cleanup(CoveredFile *file, Span text)
{
    const uint8_t *at = text.data;
    const uint8_t *end = text.data + text.size;
    g_autofree bool *kept = NULL;
    uint32_t line = 1;
    FOR_EACH_POINT (branch, file, POINT_BRANCH) {
        for (const uint8_t *next;
             line < branch->line && (next = memchr(at, '\n', (size_t)(end - at))); line++)
            at = next + 1;
        if (line != branch->line || !only_closes((Span){at, (size_t)(end - at)}))
            continue;
        kept = kept ? kept : keep_all(file);
        kept[branch - file->points] = false;
    }
    if (kept)
        covered_file_keep(file, kept);
}
