// Any bytes come back whole without their zeros, and anything that is restored has the given size.
#include "merge/base/zero_runs.h"
#include "tests/fuzz/support.h"

enum { SIZE = 100 };

void fuzz_start(void)
{
    static const uint8_t patchy[SIZE] = {1, [40] = 2, [SIZE - 1] = 3};
    g_autoptr(GBytes) rest = zero_runs_remove((Span){patchy, SIZE});
    fuzz_seed((Span){patchy, SIZE});
    fuzz_seed(span_of_bytes(rest));
}

void fuzz_one(Span input)
{
    g_autoptr(GBytes) given = g_bytes_new(input.data, input.size);
    g_autoptr(GBytes) rest = zero_runs_remove(input);
    g_autoptr(GBytes) whole = zero_runs_restore(span_of_bytes(rest), input.size);
    g_assert(whole && g_bytes_equal(whole, given));
    g_autoptr(GBytes) restored = zero_runs_restore(input, SIZE);
    g_assert(!restored || g_bytes_get_size(restored) == SIZE);
}
