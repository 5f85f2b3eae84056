// Compares two versions of a C or C++ file, and finds the functions that differ.
#pragma once

#include "tools/affected/reach.h"
#include "tools/affected/source_tree.h"

typedef struct {
    const Token *head;       // its first token
    const Token *parameters; // their opening parenthesis
    const Token *code;       // a constructor's colon, or else the same as the next
    const Token *body;       // its opening brace
    bool is_static;          // Nothing outside its file can name it.
} Definition;

// What is between its braces.
static inline Tokens definition_statements(const Definition *definition)
{
    return (Tokens){definition->body + 1, definition->body + definition->body->width};
}

typedef struct {
    Definition compiled, other;
} ChangedDefinition;

// Adds to `changed` the functions whose heads are the same. Any other difference widens `reach`.
// The brackets of both are paired, and the traits marked.
void definitions_compare(Tokens compiled, Tokens other, SourceKind kind, GArray *changed,
                         Reach *reach);
