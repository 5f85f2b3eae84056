// The whole-number factors by which `balanced` brings each label near the largest one's total.
//
// The 32 bits of `sum_max` set no limit to them. A file shows the most that it can hold, and GCC
// then takes somewhat more code for hot, which is far better than leaving the short labels cold.
#pragma once

#include "merge/model/policy.h"

// Pass every object of the view to balance_count before asking for a factor.
Balance *balance_new(uint32_t label_count);
void balance_count(Balance *balance, const Choice *choice);
// Without an Object, this counts what one label adds to one.
void balance_count_arcs(Balance *balance, LabelId label, uint64_t arcs);

void balance_free(Balance *balance);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Balance, balance_free)

uint64_t balance_factor(const Balance *balance, LabelId label);
