#include "merge/model/balance.h"

struct Balance {
    uint64_t largest;
    uint32_t label_count;
    uint64_t arcs[]; // of each label, unweighted
};

Balance *balance_new(uint32_t label_count)
{
    Balance *balance = g_malloc0(sizeof(Balance) + label_count * sizeof(uint64_t));
    balance->label_count = label_count;
    return balance;
}

void balance_free(Balance *balance)
{
    g_free(balance);
}

void balance_count_arcs(Balance *balance, LabelId label, uint64_t arcs)
{
    balance->arcs[label] = count_add(balance->arcs[label], arcs);
    balance->largest = MAX(balance->largest, balance->arcs[label]);
}

static void count_tally(const Build *build, const StoredTally *stored, uint64_t weight,
                        void *balance)
{
    (void)weight;
    balance_count_arcs(balance, stored->key.label, build_tally_totals(build, stored).arcs);
}

void balance_count(Balance *balance, const Choice *choice)
{
    if (choice->rules.policy == POLICY_BALANCED)
        choice_each_tally(choice, count_tally, balance);
}

uint64_t balance_factor(const Balance *balance, LabelId label)
{
    const uint64_t arcs = label < balance->label_count ? balance->arcs[label] : 0;
    return arcs ? (balance->largest + arcs / 2) / arcs : 1;
}
