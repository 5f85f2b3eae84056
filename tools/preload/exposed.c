#include "tools/preload/exposed.h"

#include <stdatomic.h>

#define PATIENCE_NS INT64_C(10000000000)
#define STEP_NS 100000

// Only its start is used, which so shares the page of FOR_COUNTS.
Exposed exposed __attribute__((section(".bss.counts.last")));

bool turn_take(void)
{
    for (int64_t start = 0;;) { // Reading a fresh page first would cost a second fault.
        if (atomic_compare_exchange_strong(&exposed.turn, &(const void *){NULL}, this_thread()))
            return true;
        if (turn_is_mine())
            break;
        start = start ? start : system_coarse_time();
        if (system_coarse_time() - start > PATIENCE_NS)
            break;
        system_pause(STEP_NS);
    }
    return false;
}

void turn_give_back(void)
{
    atomic_store_explicit(&exposed.turn, NULL, memory_order_release);
}
