#include "tools/affected/tokens.h"

#include "tools/patch/text_lines.h"

typedef struct {
    const uint8_t *at, *end;
    uint32_t line;
} Lexer;

static uint8_t peek(const Lexer *lexer, size_t ahead)
{
    return ahead < (size_t)(lexer->end - lexer->at) ? lexer->at[ahead] : 0;
}

static void step(Lexer *lexer, size_t count)
{
    for (; count && lexer->at < lexer->end; count--)
        lexer->line += *lexer->at++ == '\n';
}

static void step_past(Lexer *lexer, const char *mark)
{
    const uint8_t *found = memmem(lexer->at, (size_t)(lexer->end - lexer->at), mark, strlen(mark));
    step(lexer, found ? (size_t)(found - lexer->at) + strlen(mark) : SIZE_MAX);
}

// The size of a backslash that joins two lines, with the line's end, or 0.
static size_t splice_size(const Lexer *lexer)
{
    const size_t returns = peek(lexer, 1) == '\r';
    return peek(lexer, 0) == '\\' && peek(lexer, 1 + returns) == '\n' ? 2 + returns : 0;
}

static bool at_line_end(const Lexer *lexer)
{
    return lexer->at == lexer->end || *lexer->at == '\n';
}

// Stops at the end of a line, and returns whether there was any space.
static bool skip_space(Lexer *lexer)
{
    bool spaced = false;
    while (!at_line_end(lexer)) {
        if (splice_size(lexer)) {
            step(lexer, splice_size(lexer));
            continue;
        }
        if (*lexer->at == '/' && peek(lexer, 1) == '*') {
            step(lexer, 2);
            step_past(lexer, "*/");
        } else if (*lexer->at == '/' && peek(lexer, 1) == '/') {
            while (!at_line_end(lexer))
                step(lexer, MAX(splice_size(lexer), 1));
        } else if (g_ascii_isspace(*lexer->at)) {
            step(lexer, 1);
        } else {
            break;
        }
        spaced = true;
    }
    return spaced;
}

static bool is_word_part(uint8_t byte)
{
    return g_ascii_isalnum(byte) || byte == '_' || byte == '$' || byte >= 0x80;
}

static void skip_raw_string(Lexer *lexer)
{
    enum { DELIMITER_MAX = 16 };
    int size = 0;
    while (size < DELIMITER_MAX && peek(lexer, 1 + (size_t)size) && lexer->at[1 + size] != '(')
        size++;
    g_autofree char *ending = g_strdup_printf(")%.*s\"", size, (const char *)lexer->at + 1);
    step_past(lexer, ending);
}

static TokenKind skip_token(Lexer *lexer)
{
    const uint8_t *start = lexer->at;
    const uint8_t next = peek(lexer, 1);
    step(lexer, 1);
    if (*start == '"' || *start == '\'') {
        // The line's end closes it too, as text under #if 0 may have a lone quote.
        while (!at_line_end(lexer) && *lexer->at != *start)
            step(lexer, *lexer->at == '\\' ? MAX(splice_size(lexer), 2) : 1);
        step(lexer, !at_line_end(lexer));
        return TOKEN_LITERAL;
    }
    if (!is_word_part(*start)) {
        step(lexer, (*start == ':' && next == ':') || (*start == '-' && next == '>'));
        return TOKEN_MARK;
    }
    const bool is_number = g_ascii_isdigit(*start);
    while (is_word_part(peek(lexer, 0)) ||
           (is_number && peek(lexer, 0) == '\'' && g_ascii_isxdigit(peek(lexer, 1))))
        step(lexer, 1);
    if (peek(lexer, 0) != '"' ||
        !token_is(&(Token){{start, (size_t)(lexer->at - start)}}, "R LR uR UR u8R"))
        return is_number ? TOKEN_LITERAL : TOKEN_WORD;
    skip_raw_string(lexer);
    return TOKEN_LITERAL;
}

static GArray *read_tokens(Span text, bool has_directives)
{
    GArray *tokens = g_array_new(TRUE, TRUE, sizeof(Token));
    g_array_set_size(tokens, 1);
    Lexer lexer = {text.data, text.size ? text.data + text.size : text.data, 1};
    for (bool starts_line = true; lexer.at < lexer.end;) {
        const bool spaced = skip_space(&lexer) || starts_line;
        if (at_line_end(&lexer)) {
            step(&lexer, 1);
            starts_line = true;
            continue;
        }
        Token token = {{lexer.at}, lexer.line, .spaced = spaced};
        token.kind = skip_token(&lexer);
        if (has_directives && starts_line && *token.text.data == '#') {
            token.kind = TOKEN_DIRECTIVE;
            for (skip_space(&lexer); !at_line_end(&lexer); skip_space(&lexer))
                skip_token(&lexer);
        }
        token.text.size = (size_t)(lexer.at - token.text.data);
        g_array_append_val(tokens, token);
        starts_line = false;
    }
    g_array_append_val(tokens, ((Token){.line = lexer.line}));
    return tokens;
}

GArray *tokens_read(Span text)
{
    span_skip(&text, "\xef\xbb\xbf");
    return read_tokens(text, true);
}

GArray *directive_read(const Token *directive)
{
    return read_tokens(span_from(directive->text, 1), false);
}

Tokens tokens_all(const GArray *tokens)
{
    return (Tokens){&g_array_index(tokens, Token, 1),
                    &g_array_index(tokens, Token, tokens->len - 1)};
}

const Token *tokens_pair_brackets(GArray *tokens)
{
    static const char opening[] = "({[";
    static const char closing[] = ")}]";
    g_autoptr(GPtrArray) open = g_ptr_array_new();
    for (Token *token = &g_array_index(tokens, Token, 1); token->kind != TOKEN_END; token++) {
        const int mark = token->kind == TOKEN_MARK && *token->text.data ? *token->text.data : ' ';
        if (strchr(opening, mark))
            g_ptr_array_add(open, token);
        const char *closes = strchr(closing, mark);
        Token *partner = closes && open->len ? g_ptr_array_steal_index(open, open->len - 1) : NULL;
        if (closes && (!partner || *partner->text.data != (uint8_t)opening[closes - closing]))
            return token;
        if (closes)
            partner->width = (uint32_t)(token - partner);
    }
    return open->len ? open->pdata[open->len - 1] : NULL;
}

bool token_is(const Token *token, const char *words)
{
    for (const char *end; *words; words = end + (*end == ' ')) {
        end = strchrnul(words, ' ');
        if (spans_equal(token->text, (Span){(const uint8_t *)words, (size_t)(end - words)}))
            return true;
    }
    return false;
}

bool token_is_attribute(const Token *token, const char *words)
{
    enum { LIST_MAX = 32 }; // tokens
    if (!token_is(token, words) || !token_is(token - 1, "( , ::"))
        return false;
    const Token *at = token - 1;
    while (token - at < LIST_MAX && at->kind != TOKEN_END &&
           !token_is(at, "; { } __attribute__ __attribute gnu"))
        at--;
    return token_is(at, "__attribute__ __attribute gnu");
}

const Token *tokens_find(Tokens tokens, const char *words)
{
    for (const Token *token = tokens.first; token < tokens.end; token++)
        if (token_is(token, words))
            return token;
    return NULL;
}

bool tokens_have_trait(Tokens tokens, Trait trait)
{
    for (const Token *token = tokens.first; token < tokens.end; token++)
        if (token->traits & trait)
            return true;
    return false;
}

// Space matters, since it parts operators, and a macro can make a string of it.
static bool look_alike(const Token *a, const Token *b)
{
    if (a->kind != b->kind || a->spaced != b->spaced)
        return false;
    if (spans_equal(a->text, b->text))
        return true;
    if (a->kind != TOKEN_DIRECTIVE)
        return false;
    g_autoptr(GArray) first = directive_read(a);
    g_autoptr(GArray) second = directive_read(b);
    return tokens_look_alike(tokens_all(first), tokens_all(second));
}

bool tokens_look_alike(Tokens a, Tokens b)
{
    if (a.end - a.first != b.end - b.first)
        return false;
    while (a.first < a.end)
        if (!look_alike(a.first++, b.first++))
            return false;
    return true;
}

bool tokens_equal(Tokens a, Tokens b)
{
    if (!tokens_look_alike(a, b))
        return false;
    for (; a.first < a.end; a.first++, b.first++)
        if ((a.first->traits & TRAIT_LINE_NUMBER) && a.first->line != b.first->line)
            return false;
    return true;
}
