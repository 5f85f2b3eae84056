#include "merge/base/wire.h"

void wire_put(GByteArray *out, uint64_t number)
{
    uint8_t bytes[WIRE_NUMBER_MAX];
    wire_put_raw(out, bytes, (size_t)(wire_encode(bytes, number) - bytes));
}

void wire_put_raw(GByteArray *out, const void *data, size_t size)
{
    g_byte_array_append(out, data, (guint)size);
}

void wire_put_span(GByteArray *out, Span span)
{
    // Growing the array costs more than copying most spans, so it grows only once.
    uint8_t length[WIRE_NUMBER_MAX];
    const size_t head = (size_t)(wire_encode(length, span.size) - length);
    const guint start = out->len;
    g_byte_array_set_size(out, (guint)(start + head + span.size));
    uint8_t *data = wire_encode(out->data + start, span.size);
    if (span.size)
        memcpy(data, span.data, span.size);
}

void wire_put_text(GByteArray *out, const char *text)
{
    wire_put_span(out, (Span){(const uint8_t *)text, text ? strlen(text) + 1 : 0});
}

uint32_t wire_get_length(Wire *in)
{
    const uint32_t length = wire_get_u32(in);
    if (length <= wire_left(in))
        return length;
    wire_fail(in);
    return 0;
}

void wire_get_raw(Wire *in, void *data, size_t size)
{
    if (size > wire_left(in)) {
        wire_fail(in);
        memset(data, 0, size);
        return;
    }
    memcpy(data, in->at, size);
    in->at += size;
}

Span wire_get_span(Wire *in)
{
    const uint32_t size = wire_get_length(in);
    if (size == 0)
        return (Span){NULL, 0};
    in->at += size;
    return (Span){in->at - size, size};
}

const char *wire_get_text(Wire *in)
{
    const Span span = wire_get_span(in);
    if (span.size == 0 || span.data[span.size - 1] == '\0')
        return (const char *)span.data;
    wire_fail(in);
    return NULL;
}
