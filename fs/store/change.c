#include "fs/store/change.h"

// A change is a bit mask of the fields that are set, then those fields. The order is stored.
#define FIELD(name) offsetof(Change, name)
static const size_t numbers[] = {
    FIELD(op),   FIELD(time), FIELD(flags), FIELD(node),  FIELD(parent), FIELD(build), FIELD(kind),
    FIELD(mode), FIELD(uid),  FIELD(gid),   FIELD(mtime), FIELD(run),    FIELD(pid)};
static const size_t texts[] = {FIELD(name), FIELD(label), FIELD(command), FIELD(detail)};
static const size_t spans[] = {FIELD(data), FIELD(extra)};

enum {
    NUMBERS = G_N_ELEMENTS(numbers),
    TEXTS = G_N_ELEMENTS(texts),
    SPANS = G_N_ELEMENTS(spans),
};

void change_encode(const Change *change, GByteArray *out)
{
    const guint start = out->len;
    uint8_t head[sizeof(uint32_t) + (size_t)NUMBERS * WIRE_NUMBER_MAX] = {0};
    uint8_t *end = head + sizeof(uint32_t);
    uint32_t mask = 0;
    for (int i = 0; i < NUMBERS; i++) {
        const uint64_t number = G_STRUCT_MEMBER(const uint64_t, change, numbers[i]);
        if (number) {
            mask |= 1U << i;
            end = wire_encode(end, number);
        }
    }
    wire_put_raw(out, head, (size_t)(end - head));
    for (int i = 0; i < TEXTS; i++) {
        const char *text = G_STRUCT_MEMBER(const char *const, change, texts[i]);
        if (text) {
            mask |= 1U << (NUMBERS + i);
            wire_put_text(out, text);
        }
    }
    for (int i = 0; i < SPANS; i++) {
        const Span span = G_STRUCT_MEMBER(const Span, change, spans[i]);
        if (span.size) {
            mask |= 1U << (NUMBERS + TEXTS + i);
            wire_put_span(out, span);
        }
    }
    mask = GUINT32_TO_LE(mask);
    memcpy(out->data + start, &mask, sizeof mask);
}

Change change_decode(Wire *in)
{
    Change change = {0};
    uint32_t mask;
    wire_get_raw(in, &mask, sizeof mask);
    mask = GUINT32_FROM_LE(mask);
    for (int i = 0; i < NUMBERS; i++, mask >>= 1)
        if (mask & 1)
            G_STRUCT_MEMBER(uint64_t, &change, numbers[i]) = wire_get(in);
    for (int i = 0; i < TEXTS; i++, mask >>= 1)
        if (mask & 1)
            G_STRUCT_MEMBER(const char *, &change, texts[i]) = wire_get_text(in);
    for (int i = 0; i < SPANS; i++, mask >>= 1)
        if (mask & 1)
            G_STRUCT_MEMBER(Span, &change, spans[i]) = wire_get_span(in);
    if (mask || change.op >= OP_COUNT)
        wire_fail(in);
    return change;
}
