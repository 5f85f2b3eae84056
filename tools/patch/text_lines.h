// Takes text apart into lines.
#pragma once

#include "merge/base/base.h"

static inline Span span_from(Span span, size_t offset)
{
    return offset ? (Span){span.data + offset, span.size - offset} : span;
}

static inline bool spans_equal(Span a, Span b)
{
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool span_starts_with(Span span, const char *start)
{
    return span.size >= strlen(start) && memcmp(span.data, start, strlen(start)) == 0;
}

// Removes `start` from the span, if it starts so.
static inline bool span_skip(Span *span, const char *start)
{
    const bool found = span_starts_with(*span, start);
    *span = span_from(*span, found ? strlen(start) : 0);
    return found;
}

// Removes the first line from `text`, and returns it without its LF and the CRs before that.
static inline Span take_line(Span *text)
{
    const uint8_t *end = text->size ? memchr(text->data, '\n', text->size) : NULL;
    Span line = {text->data, end ? (size_t)(end - text->data) : text->size};
    *text = span_from(*text, line.size + (end != NULL));
    while (line.size && line.data[line.size - 1] == '\r')
        line.size--;
    return line;
}

static inline Span span_trim_end(Span span)
{
    while (span.size && g_ascii_isspace(span.data[span.size - 1]))
        span.size--;
    return span;
}
