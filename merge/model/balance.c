#include "merge/model/balance.h"

typedef struct {
    uint64_t arcs;
    uint64_t sum_max; // the largest of any object, times the label's weight there
    uint64_t factor;
    // While one object is counted.
    const void *object;
    uint64_t object_sum_max;
} Load;

struct Balance {
    bool limited;
    uint32_t label_count;
    Load loads[];
};

Balance *balance_new(uint32_t label_count)
{
    Balance *balance = g_malloc0(sizeof(Balance) + label_count * sizeof(Load));
    balance->label_count = label_count;
    return balance;
}

void balance_free(Balance *balance)
{
    g_free(balance);
}

typedef struct {
    Balance *balance;
    const Object *object;
} Counting;

void balance_count_totals(Balance *balance, const void *identity, LabelId label, Totals totals,
                          uint64_t weight)
{
    Load *load = &balance->loads[label];
    if (load->object != identity)
        load->object_sum_max = 0;
    load->object = identity;
    load->object_sum_max = count_add(load->object_sum_max, count_times(totals.sum_max, weight));
    load->sum_max = MAX(load->sum_max, load->object_sum_max);
    load->arcs = count_add(load->arcs, totals.arcs);
}

static void count_tally(const Build *build, const StoredTally *stored, uint64_t weight,
                        void *context)
{
    const Counting *counting = context;
    balance_count_totals(counting->balance, counting->object, stored->key.label,
                         build_tally_totals(build, stored), weight);
}

void balance_count(Balance *balance, const Choice *choice)
{
    if (choice->rules.policy == POLICY_BALANCED)
        choice_each_tally(choice, count_tally, &(Counting){balance, choice->object});
}

// Sets the factors that bring each label nearest to `target` arcs, and tells whether they fit.
static bool aim_at(Balance *balance, uint64_t target)
{
    uint64_t sum_max = 0;
    for (uint32_t i = 0; i < balance->label_count; i++) {
        Load *load = &balance->loads[i];
        load->factor = load->arcs ? MAX(1, (target + load->arcs / 2) / load->arcs) : 1;
        sum_max = count_add(sum_max, count_times(load->sum_max, load->factor));
    }
    return sum_max <= UINT32_MAX;
}

void balance_finish(Balance *balance)
{
    uint64_t high = 0;
    for (uint32_t i = 0; i < balance->label_count; i++)
        high = MAX(high, balance->loads[i].arcs);
    balance->limited = !aim_at(balance, high);
    if (!balance->limited)
        return;
    uint64_t low = 0;
    while (high - low > 1) {
        const uint64_t middle = low + (high - low) / 2;
        *(aim_at(balance, middle) ? &low : &high) = middle;
    }
    aim_at(balance, low);
}

uint64_t balance_factor(const Balance *balance, LabelId label)
{
    return label < balance->label_count ? balance->loads[label].factor : 1;
}

bool balance_is_limited(const Balance *balance)
{
    return balance->limited;
}
