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

// Whether the compiler may have put this line's number into the code, as it does for an assertion.
bool source_text_may_use_line_number(const SourceText *text, uint32_t line);
