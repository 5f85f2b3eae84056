// The whole-number factors by which `balanced` brings each label near the largest one's total.
#pragma once

#include "merge/model/policy.h"

// Pass every object of the view to balance_count, and then call balance_finish.
Balance *balance_new(uint32_t label_count);
void balance_count(Balance *balance, const Choice *choice);
// Without an Object, this counts what one label adds to the object that `identity` stands for.
void balance_count_totals(Balance *balance, const void *identity, LabelId label, Totals totals,
                          uint64_t weight);
void balance_finish(Balance *balance);

void balance_free(Balance *balance);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Balance, balance_free)

uint64_t balance_factor(const Balance *balance, LabelId label);

// Whether the factors had to stay lower, because `sum_max` must fit 32 bits.
bool balance_is_limited(const Balance *balance);
