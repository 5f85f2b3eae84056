// Where a report is written: a file that appears whole or not at all, or standard output for "-".
#pragma once

#include "fs/base/staged_file.h"

#include <stdio.h>

// Start from {0}.
typedef struct {
    const char *path;
    FILE *stream;
    StagedFile staged;
    int error; // the first
} Sink;

// These two return 0, or say why not and return -errno.
int sink_open(Sink *sink, const char *path);
int sink_close(Sink *sink);

void sink_clear(Sink *sink);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sink, sink_clear)

// Empties `text`.
void sink_write(Sink *sink, GString *text);

// Renders the parts on all cores, and writes them in order.
typedef void PartRenderer(uint32_t index, GString *out, const void *context);
void sink_write_parts(Sink *sink, uint32_t count, PartRenderer *render, const void *context);

// Reports have millions of numbers, for which printf and GString's own functions are too slow.
static inline void put_bytes(GString *out, const char *bytes, size_t size)
{
    if (G_UNLIKELY(out->len + size >= out->allocated_len)) {
        g_string_append_len(out, bytes, (gssize)size);
        return;
    }
    memcpy(out->str + out->len, bytes, size);
    out->len += size;
    out->str[out->len] = '\0';
}

static inline void put_text(GString *out, const char *text)
{
    put_bytes(out, text, strlen(text));
}

// `before`, and then the number.
static inline void put_number(GString *out, const char *before, uint64_t number)
{
    enum { DIGITS_MAX = 20 };
    put_text(out, before);
    size_t size = 1;
    for (uint64_t rest = number; rest >= 10; rest /= 10)
        size++;
    const size_t start = out->len;
    if (G_UNLIKELY(start + DIGITS_MAX >= out->allocated_len))
        g_string_set_size(out, start + DIGITS_MAX);
    out->len = start + size;
    out->str[out->len] = '\0';
    for (; size > 0; number /= 10)
        out->str[start + --size] = (char)('0' + number % 10);
}
