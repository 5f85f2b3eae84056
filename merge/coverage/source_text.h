// The lines of a source file, for telling whether a function's text has changed.
#pragma once

#include "merge/base/base.h"

typedef struct SourceText SourceText;

// Takes the bytes.
SourceText *source_text_new(GBytes *bytes);
void source_text_free(SourceText *text);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SourceText, source_text_free)

// A hash of these lines without white space and C's comments, which is never 0. Lines count from 1.
uint64_t source_text_hash(const SourceText *text, uint32_t first, uint32_t last);

// Offsets of bytes. The end may lie past that of the text.
typedef struct {
    size_t start, end;
} TextRange;

// Columns count bytes, from 1.
size_t source_text_offset(const SourceText *text, uint32_t line, uint32_t column);
uint64_t source_text_hash_range(const SourceText *text, TextRange range);

// For text that lies between functions: visits the hash of each declaration and directive. Returns
// where the unfinished one at the end starts, which is the head of the next function.
typedef void HashVisitor(uint64_t hash, void *context);
size_t source_text_each_declaration(const SourceText *text, TextRange range, HashVisitor *visit,
                                    void *context);

// Whether a brace follows what may be a list of parameters.
bool source_text_may_have_function(const SourceText *text);

// Whether the compiler may have put this line's number into the code, as it does for an assertion.
bool source_text_may_use_line_number(const SourceText *text, uint32_t line);
