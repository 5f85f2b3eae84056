#include "tools/affected/definitions.h"

#include "tools/patch/text_lines.h"

#define CLASS_KEYS "class struct union enum"
#define NOT_FUNCTIONS                                                                      \
    "__attribute__ __declspec alignas _Alignas decltype typeof __typeof__ noexcept throw " \
    "requires"

static bool is_class_head(const Token *parenthesis)
{
    return parenthesis[-1].kind == TOKEN_WORD && token_is(parenthesis - 2, CLASS_KEYS);
}

// The body after a constructor's list, in which braces follow a name.
static const Token *body_after_initialisers(const Token *at)
{
    while (at->kind != TOKEN_END && !token_is(at, "; }") &&
           !(token_is(at, "{") && token_is(at - 1, ") } .")))
        at = token_skip(at);
    return at;
}

// It goes by the look of things, so the notes must confirm it.
static bool parse_definition(const Token *head, Definition *definition)
{
    *definition = (Definition){head};
    bool only_qualifiers = false; // since the parameters
    bool has_arrow = false;
    const Token *at = head;
    for (; !token_is(at, "{") && !(only_qualifiers && token_is(at, ":")); at = token_skip(at)) {
        if (token_is(at, "operator"))
            while (at[1].kind == TOKEN_MARK && !token_is(at + 1, "( [ { ) ] }"))
                at++;
        else if (at->kind == TOKEN_END || token_is(at, "; } = namespace typedef") ||
                 (token_is(at, "(") && is_class_head(at)))
            return false;
        else if (token_is(at, "(") && !has_arrow && !token_is(at - 1, NOT_FUNCTIONS))
            definition->parameters = at;
        has_arrow |= only_qualifiers && token_is(at, "->");
        only_qualifiers =
            at == definition->parameters ||
            (only_qualifiers && (has_arrow || at->kind == TOKEN_WORD || token_is(at, "& ( [")));
    }
    definition->code = at;
    definition->body = token_is(at, ":") ? body_after_initialisers(at) : at;
    if (!only_qualifiers || !token_is(definition->body, "{"))
        return false;
    const Tokens start = {head, definition->parameters};
    const bool may_be_data = token_is(token_skip(definition->body), ";");
    definition->is_static = tokens_find(start, "static") && !may_be_data;
    return !(may_be_data && tokens_find(start, CLASS_KEYS));
}

typedef struct {
    Tokens all;
    const Token *at;
    const Token *data_end; // Up to here are parentheses or an initialiser, which define nothing.
    bool is_due;           // A declaration starts at the next token that is no directive.
    bool at_definition;
    Definition definition;
} Cursor;

static void move_to(Cursor *cursor, const Token *at)
{
    cursor->at = at;
    cursor->at_definition = cursor->is_due && at >= cursor->data_end &&
                            at->kind != TOKEN_DIRECTIVE &&
                            parse_definition(at, &cursor->definition);
}

static void pass_token(Cursor *cursor)
{
    const Token *at = cursor->at;
    if (token_is(at, "( [") || (token_is(at, "{") && token_is(at - 1, "= ]")))
        cursor->data_end = MAX(cursor->data_end, token_skip(at));
    if (at->kind != TOKEN_DIRECTIVE)
        cursor->is_due = token_is(at, "; { }");
    move_to(cursor, at + 1);
}

static void pass_definition(Cursor *cursor)
{
    move_to(cursor, token_skip(cursor->definition.body));
}

static Tokens head_of(const Definition *definition)
{
    return (Tokens){definition->head, definition->code};
}

static Tokens whole_of(const Definition *definition)
{
    return (Tokens){definition->head, token_skip(definition->body)};
}

static const Token *next_directive(Tokens tokens)
{
    while (tokens.first < tokens.end && tokens.first->kind != TOKEN_DIRECTIVE)
        tokens.first++;
    return tokens.first;
}

static bool have_same_directives(Tokens a, Tokens b)
{
    for (;; a.first++, b.first++) {
        a.first = next_directive(a);
        b.first = next_directive(b);
        if (a.first == a.end || b.first == b.end)
            return a.first == a.end && b.first == b.end;
        if (!tokens_look_alike((Tokens){a.first, a.first + 1}, (Tokens){b.first, b.first + 1}))
            return false;
    }
}

static bool deduces_its_type(const Definition *definition)
{
    const Token *arrow = tokens_find((Tokens){definition->parameters, definition->code}, "->");
    return tokens_find(arrow ? (Tokens){arrow, definition->code}
                             : (Tokens){definition->head, definition->parameters},
                       "auto");
}

// A local constant is of no use to anything outside.
static bool reaches_far(const Definition *definition)
{
    const Tokens whole = whole_of(definition);
    for (const Token *at = whole.first; at < whole.end; at++)
        if ((at->traits & TRAIT_FAR_REACH) && (at < definition->code || !token_is(at, "constexpr")))
            return true;
    return false;
}

static void compare_pair(const Definition *compiled, const Definition *other, GArray *changed,
                         Reach *reach)
{
    const uint32_t line = compiled->parameters->line;
    if (tokens_equal(whole_of(compiled), whole_of(other)))
        return;
    if (!have_same_directives(whole_of(compiled), whole_of(other)))
        reach_widen(reach, REACH_ALL, line, "a directive changes in this function");
    else if (reaches_far(compiled) || reaches_far(other) || deduces_its_type(compiled))
        reach_widen(reach, REACH_ALL, line,
                    "this function can take effect without being run, as through constexpr, auto, "
                    "asm or a section");
    else
        g_array_append_val(changed, ((ChangedDefinition){*compiled, *other}));
}

// Whether it concerns only its own file that this function comes or goes.
static bool is_private(const Cursor *cursor, SourceKind kind)
{
    const Definition *definition = &cursor->definition;
    return cursor->at_definition && definition->is_static && kind != C_HEADER &&
           next_directive(whole_of(definition)) == whole_of(definition).end &&
           !reaches_far(definition) && definition->parameters[-1].kind == TOKEN_WORD &&
           !tokens_find((Tokens){definition->head, definition->parameters}, "(");
}

static bool is_named_in(const Definition *definition, Tokens tokens)
{
    const Span name = definition->parameters[-1].text;
    for (const Token *at = tokens.first; at < tokens.end; at++)
        if (at->kind == TOKEN_DIRECTIVE
                ? !!memmem(at->text.data, at->text.size, name.data, name.size)
                : spans_equal(at->text, name))
            return true;
    return false;
}

// In C only changed code can call a function that the other version does not name.
static bool pass_private(Cursor *cursors, SourceKind kind, Reach *reach)
{
    for (int side = 0; side < 2; side++) {
        if (kind == C_SOURCE && is_private(&cursors[side], kind) &&
            !is_named_in(&cursors[side].definition, cursors[!side].all)) {
            pass_definition(&cursors[side]);
            return true;
        }
    }
    for (int side = 0; side < 2; side++) {
        if (is_private(&cursors[side], kind)) {
            reach_widen(reach, REACH_FILE, cursors[0].at->line,
                        "a static function comes, goes, moves or gets another head");
            pass_definition(&cursors[side]);
            return true;
        }
    }
    return false;
}

void definitions_compare(Tokens compiled, Tokens other, SourceKind kind, GArray *changed,
                         Reach *reach)
{
    Cursor cursors[] = {{compiled, .data_end = compiled.first, true},
                        {other, .data_end = other.first, true}};
    Cursor *a = &cursors[0];
    Cursor *b = &cursors[1];
    move_to(a, compiled.first);
    move_to(b, other.first);
    while (a->at < compiled.end || b->at < other.end) {
        if (a->at_definition && b->at_definition &&
            tokens_look_alike(head_of(&a->definition), head_of(&b->definition))) {
            compare_pair(&a->definition, &b->definition, changed, reach);
            pass_definition(a);
            pass_definition(b);
        } else if (pass_private(cursors, kind, reach)) {
            continue;
        } else if (tokens_equal((Tokens){a->at, a->at + 1}, (Tokens){b->at, b->at + 1})) {
            pass_token(a);
            pass_token(b);
        } else {
            reach_widen(reach, REACH_ALL, a->at->line,
                        a->at->kind == TOKEN_DIRECTIVE || b->at->kind == TOKEN_DIRECTIVE
                            ? "a macro or another directive changes"
                            : "something changes outside the body of a function");
            return;
        }
    }
}
