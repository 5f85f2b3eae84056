#include "tools/preload/exposed.h"

#include <stdatomic.h>

#define PATIENCE_NS INT64_C(10000000000)
#define STEP_NS 100000

Exposed exposed LARGE;

bool turn_take(void)
{
    for (int64_t start = 0; !turn_is_mine();) {
        if (atomic_compare_exchange_strong(&exposed.turn, &(const void *){NULL}, this_thread()))
            return true;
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
