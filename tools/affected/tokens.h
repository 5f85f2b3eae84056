// C or C++ source as a list of tokens, without comments. Nothing is preprocessed.
#pragma once

#include "merge/base/base.h"

typedef enum {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_LITERAL,
    TOKEN_MARK,      // one character, or :: or ->
    TOKEN_DIRECTIVE, // a whole line for the preprocessor
} TokenKind;

// What a word does that its place does not show, by itself or as a macro. These are bits.
typedef enum {
    TRAIT_LINE_NUMBER = 1, // Its value depends on its line.
    TRAIT_STRUCTURE = 2,   // It hides a label, or half of a block.
    TRAIT_FAR_REACH = 4,   // It may act where it is not run: in the compiler or the linker.
    TRAIT_STATEMENTS = 8,  // It is more than one statement.
} Trait;

typedef struct {
    Span text;
    uint32_t line;
    uint32_t width; // for an opening bracket, how many tokens on its partner is; otherwise 0
    TokenKind kind;
    unsigned traits;
    bool spaced; // White space or a comment is before it.
} Token;

// Tokens from `first` up to, but without, `end`.
typedef struct {
    const Token *first, *end;
} Tokens;

// An array of Token that point into `text`, with a TOKEN_END before the first and after the last.
GArray *tokens_read(Span text);
Tokens tokens_all(const GArray *tokens);

// Sets the widths. Returns NULL, or else a bracket that has no partner.
const Token *tokens_pair_brackets(GArray *tokens);

// The token after this one, or after its partner.
static inline const Token *token_skip(const Token *token)
{
    return token + token->width + 1;
}

// `words` has spaces between them.
bool token_is(const Token *token, const char *words);

// The same, for a word within __attribute__((...)) or after gnu::.
bool token_is_attribute(const Token *token, const char *words);

// These look inside brackets too. The first gives NULL if there is none.
const Token *tokens_find(Tokens tokens, const char *words);
bool tokens_have_trait(Tokens tokens, Trait trait);

// Whether they are spelled alike, and whether they also mean the same on their lines.
bool tokens_look_alike(Tokens a, Tokens b);
bool tokens_equal(Tokens a, Tokens b);

// The tokens of a directive, after its #.
GArray *directive_read(const Token *directive);
