#include "merge/base/zero_runs.h"

#include "merge/base/wire.h"

enum { STEP = 16 };

// The first step from `at` on that is all zeros, or with `zeros` false that is not.
static size_t find_step(Span bytes, size_t at, bool zeros)
{
    static const uint8_t none[STEP];
    while (at + STEP <= bytes.size && (memcmp(bytes.data + at, none, STEP) == 0) != zeros)
        at += STEP;
    return zeros && at + STEP > bytes.size ? bytes.size : at;
}

GBytes *zero_runs_remove(Span whole)
{
    GByteArray *out = g_byte_array_new();
    for (size_t at = 0; at < whole.size;) {
        const size_t run = find_step(whole, at, true);
        wire_put_span(out, (Span){whole.data + at, run - at});
        at = find_step(whole, run, false);
        wire_put(out, at - run);
    }
    return g_byte_array_free_to_bytes(out);
}

GBytes *zero_runs_restore(Span rest, size_t size)
{
    g_autofree uint8_t *whole = g_try_malloc0(size + 1);
    if (!whole)
        return NULL;
    Wire in = wire_open(rest);
    size_t at = 0;
    while (wire_left(&in) > 0) {
        const Span bytes = wire_get_span(&in);
        if (bytes.size > size - at)
            return NULL;
        if (bytes.size)
            memcpy(whole + at, bytes.data, bytes.size);
        at += bytes.size;
        at += (size_t)wire_get_up_to(&in, size - at);
    }
    return !in.failed && at == size ? g_bytes_new_take(g_steal_pointer(&whole), size) : NULL;
}
