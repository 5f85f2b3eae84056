#include "tools/affected/statements.h"

#define CONTROL "if while for switch"
#define JUMPS "return break continue goto throw co_return"
#define KEYWORDS CONTROL " else do try catch case default"

enum { PARTS_MAX = 4, DEPTH_MAX = 400 };

// A label is a statement by itself.
typedef struct {
    Tokens all;
    Tokens parts[PARTS_MAX]; // the first of the lists of statements within it
    uint32_t part_count;
} Statement;

typedef struct {
    FunctionLines *lines;
    bool returns_matter;
} Picker;

static bool is_goto_label(const Token *at)
{
    return at->kind == TOKEN_WORD && token_is(at + 1, ":") && token_is(at - 1, "; { } : else") &&
           !token_is(at, "default");
}

static bool is_label(const Token *at)
{
    return token_is(at, "case default") || is_goto_label(at);
}

// As in FOR_EACH(item, list) { ... }
static bool is_macro_with_block(const Token *at)
{
    return at->kind == TOKEN_WORD && !token_is(at, JUMPS) && token_is(at + 1, "(") &&
           token_is(token_skip(at + 1), "{");
}

// The parsers return the token after what they took, or NULL if they cannot make sense of it.

static const Token *parse_up_to(const Token *at, const char *mark)
{
    for (; !token_is(at, mark); at = token_skip(at))
        if (at->kind == TOKEN_END || at->kind == TOKEN_DIRECTIVE || token_is(at, "} ; " KEYWORDS) ||
            (*mark == ':' && token_is(at, "?")))
            return NULL;
    return at + 1;
}

static const Token *parse_header(const Token *keyword)
{
    const Token *at = keyword + 1 + token_is(keyword + 1, "constexpr");
    return token_is(at, "(") ? token_skip(at) : NULL;
}

static const Token *parse_statement(const Token *at, int depth, Statement *statement);

static const Token *parse_part(const Token *at, int depth, Statement *statement)
{
    const Token *end = at && !is_label(at) ? parse_statement(at, depth + 1, &(Statement){0}) : NULL;
    if (end && statement->part_count < PARTS_MAX)
        statement->parts[statement->part_count++] = (Tokens){at, end};
    return end;
}

static const Token *parse_statement(const Token *at, int depth, Statement *statement)
{
    if (depth > DEPTH_MAX)
        return NULL;
    if (token_is(at, "{")) {
        statement->parts[statement->part_count++] = (Tokens){at + 1, at + at->width};
        return token_skip(at);
    }
    if (is_label(at))
        return parse_up_to(at + 1, ":");
    if (token_is(at, CONTROL) || (is_macro_with_block(at) && !token_is(at, KEYWORDS))) {
        const Token *end = parse_part(parse_header(at), depth, statement);
        return end && token_is(at, "if") && token_is(end, "else")
                   ? parse_part(end + 1, depth, statement)
                   : end;
    }
    if (token_is(at, "do")) {
        const Token *end = parse_part(at + 1, depth, statement);
        return end && token_is(end, "while") ? parse_up_to(end + 1, ";") : NULL;
    }
    if (token_is(at, "try")) {
        const Token *end = parse_part(at + 1, depth, statement);
        while (end && token_is(end, "catch"))
            end = parse_part(parse_header(end), depth, statement);
        return end;
    }
    return parse_up_to(at, ";");
}

static GArray *parse_list(Tokens tokens, int depth)
{
    g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(Statement));
    while (tokens.first < tokens.end) {
        Statement statement = {0};
        const Token *end = parse_statement(tokens.first, depth, &statement);
        if (!end || end > tokens.end)
            return NULL;
        statement.all = (Tokens){tokens.first, end};
        g_array_append_val(list, statement);
        tokens.first = end;
    }
    return g_steal_pointer(&list);
}

// Whether control can enter otherwise than at the start.
static bool has_label(Tokens tokens)
{
    const Token *switch_end = tokens.first;
    for (const Token *at = tokens.first; at < tokens.end; at++) {
        if (token_is(at, "switch") && parse_header(at))
            switch_end = MAX(switch_end, token_skip(parse_header(at)));
        if (is_goto_label(at) || (is_label(at) && at >= switch_end))
            return true;
    }
    return false;
}

// A line that also holds an earlier statement or another branch may have its code from that.
static bool has_own_code(const Picker *picker, Tokens tokens)
{
    uint32_t first = tokens.first->line;
    uint32_t last = tokens.end[-1].line;
    for (const Token *at = tokens.first - 1; at->line == first; at--)
        first += token_is(at, ";");
    for (const Token *at = tokens.end; at->line == last && at->kind != TOKEN_END; at++)
        last -= token_is(tokens.end - 1, ";") && token_is(at, "else case default");
    for (uint32_t line = first; line <= last; line++)
        if (picker->lines->has_code[line - picker->lines->first])
            return true;
    return false;
}

// The end of the first code that every run counts which gets to `at`, or NULL.
static const Token *first_code_from(const Picker *picker, const Token *at, const Token *limit)
{
    while (at && at < limit && !is_label(at)) {
        if (token_is(at, "{ do try")) {
            at++;
            continue;
        }
        const bool is_control = token_is(at, CONTROL);
        const Token *end = is_control ? parse_header(at) : parse_up_to(at, ";");
        // An endless loop may have code only for going round again.
        if (!end || (!is_control && is_macro_with_block(at)) ||
            (token_is(at, "while") && at[1].width == 2) || (is_control && token_is(at + 2, ";")))
            return NULL;
        if (has_own_code(picker, (Tokens){at, end}))
            return end;
        at = is_control || token_is(at, JUMPS) ? NULL : end;
    }
    return NULL;
}

static bool may_declare(Tokens statements)
{
    for (const Token *at = statements.first; at < statements.end;) {
        const bool acts = at->kind == TOKEN_MARK ? !token_is(at, ":: [")
                                                 : token_is(at, KEYWORDS " " JUMPS) ||
                                                       (!g_ascii_isupper(*at->text.data) &&
                                                        token_is(at + 1, "= ( . -> [ + - |"));
        at = acts ? parse_statement(at, 0, &(Statement){0}) : NULL;
        if (!at)
            return true;
    }
    return false;
}

static Tokens tokens_of(const GArray *list, guint first, guint end, const Token *list_end)
{
    const Statement *all = (const Statement *)list->data;
    return (Tokens){first < list->len ? all[first].all.first : list_end,
                    end < list->len ? all[end].all.first : list_end};
}

// The statements from `first` to `end` of `list` make way for `other`.
static bool pick_replaced(const Picker *picker, const GArray *list, const Token *list_end,
                          guint first, guint end, Tokens other)
{
    const Tokens replaced = tokens_of(list, first, end, list_end);
    const bool in_braces = token_is(tokens_of(list, 0, 0, list_end).first - 1, "{");
    if (has_label(replaced) || has_label(other) ||
        (!in_braces && (tokens_have_trait(replaced, TRAIT_STATEMENTS) ||
                        tokens_have_trait(other, TRAIT_STATEMENTS))) ||
        (picker->returns_matter &&
         (tokens_find(replaced, "return") || tokens_find(other, "return"))))
        return false;
    // With no code left between two labels, a jump to either would count the lines of both.
    if (token_is(replaced.first - 1, ":") && is_label(replaced.end) &&
        (other.first == other.end || !token_is(other.first, JUMPS)))
        return false;
    const Token *start = replaced.first;
    const Token *counted;
    while (!(counted = first_code_from(picker, start, list_end))) {
        if (first == 0 || has_label(g_array_index(list, Statement, --first).all))
            return false;
        start = g_array_index(list, Statement, first).all.first;
    }
    // A jump may pass a declaration, and still come into its scope.
    const Token *stop =
        may_declare(replaced) || may_declare(other) ? list_end : MAX(replaced.end, counted);
    for (uint32_t line = start->line; line <= stop[-1].line; line++)
        picker->lines->picked[line - picker->lines->first] = true;
    return true;
}

static bool pick_in_list(const Picker *picker, Tokens compiled, Tokens other, int depth);

// For statements that differ only within their parts.
static bool pick_in_parts(const Picker *picker, const Statement *a, const Statement *b, int depth)
{
    const Token *x = a->all.first;
    const Token *y = b->all.first;
    if (a->part_count != b->part_count)
        return false;
    for (uint32_t i = 0; i < a->part_count; x = a->parts[i].end, y = b->parts[i].end, i++)
        if (!tokens_equal((Tokens){x, a->parts[i].first}, (Tokens){y, b->parts[i].first}) ||
            !pick_in_list(picker, a->parts[i], b->parts[i], depth + 1))
            return false;
    return tokens_equal((Tokens){x, a->all.end}, (Tokens){y, b->all.end});
}

static bool pick_in_list(const Picker *picker, Tokens compiled, Tokens other, int depth)
{
    if (tokens_equal(compiled, other))
        return true;
    g_autoptr(GArray) list = parse_list(compiled, depth);
    g_autoptr(GArray) other_list = parse_list(other, depth);
    if (!list || !other_list)
        return false;
    const Statement *a = (const Statement *)list->data;
    const Statement *b = (const Statement *)other_list->data;
    if (list->len == other_list->len) {
        for (guint i = 0; i < list->len; i++)
            if (!pick_in_parts(picker, &a[i], &b[i], depth) &&
                !pick_replaced(picker, list, compiled.end, i, i + 1, b[i].all))
                return false;
        return true;
    }
    guint first = 0;
    guint a_end = list->len;
    guint b_end = other_list->len;
    while (first < MIN(a_end, b_end) && tokens_equal(a[first].all, b[first].all))
        first++;
    while (first < MIN(a_end, b_end) && tokens_equal(a[a_end - 1].all, b[b_end - 1].all))
        a_end--, b_end--;
    return pick_replaced(picker, list, compiled.end, first, a_end,
                         tokens_of(other_list, first, b_end, other.end));
}

// C++ builds a local object in the place of the result only if all of the function's returns agree.
static bool may_return_in_place(const Definition *function)
{
    const Tokens start = {function->head, function->parameters};
    if (tokens_find(start, "void bool char short int long unsigned float double size_t * &") &&
        !tokens_find(start, "< ("))
        return false;
    for (const Token *at = definition_statements(function).first;
         at < definition_statements(function).end; at++)
        if (token_is(at, "return") &&
            (token_is(at + 1, "(") || (at[1].kind == TOKEN_WORD && token_is(at + 2, ";"))))
            return true;
    return false;
}

// GCC counts a function's returns on other lines once it can also run off its end.
static bool ends_in_return(Tokens statements, int depth)
{
    g_autoptr(GArray) list = parse_list(statements, depth);
    if (!list || !list->len)
        return false;
    const Statement *last = &g_array_index(list, Statement, list->len - 1);
    if (!token_is(last->all.first, "{") &&
        (!token_is(last->all.first, "if") || last->part_count < 2))
        return token_is(last->all.first, "return throw goto");
    for (uint32_t i = 0; i < last->part_count; i++)
        if (!ends_in_return(last->parts[i], depth + 1))
            return false;
    return true;
}

bool statements_pick_lines(const ChangedDefinition *function, SourceKind kind, FunctionLines *lines)
{
    const Definition *a = &function->compiled;
    const Definition *b = &function->other;
    const Picker picker = {lines,
                           kind != C_SOURCE && (may_return_in_place(a) || may_return_in_place(b))};
    return tokens_equal((Tokens){a->head, a->body}, (Tokens){b->head, b->body}) &&
           !tokens_have_trait(definition_statements(a), TRAIT_STRUCTURE) &&
           !tokens_have_trait(definition_statements(b), TRAIT_STRUCTURE) &&
           ends_in_return(definition_statements(a), 0) ==
               ends_in_return(definition_statements(b), 0) &&
           pick_in_list(&picker, definition_statements(a), definition_statements(b), 0);
}

void statements_find_calls(const Definition *function, SourceKind kind, FunctionLines *lines)
{
    // In C++ any operator or declaration may be a call.
    memset(lines->may_call, kind != C_SOURCE, lines->count);
    for (const Token *at = definition_statements(function).first;
         at < definition_statements(function).end; at++)
        if (token_is(at, "(") && !token_is(at - 1, CONTROL " return sizeof") &&
            (at[-1].kind == TOKEN_WORD || token_is(at - 1, ") ]")))
            lines->may_call[at[-1].line - lines->first] = lines->may_call[at->line - lines->first] =
                true;
}
