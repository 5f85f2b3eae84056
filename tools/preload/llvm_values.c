#include "tools/preload/llvm_values.h"

enum { SITE_VALUES_MAX = UINT8_MAX }; // as in a file

static size_t site_count(LlvmFunction function)
{
    return (size_t)function.sites[0] + function.sites[1] + function.sites[2];
}

static inline LlvmValue chain_at(const LlvmView *view, uintptr_t chains, size_t site)
{
    LlvmValue start = {0};
    if (chains)
        memory_get(&view->image->memory, chains + site * sizeof start.next, &start.next,
                   sizeof start.next);
    return start;
}

LlvmValue llvm_values_begin(const LlvmView *view, const LlvmSites *sites, size_t site)
{
    return chain_at(view, sites->chains, site);
}

// The runtime's chains are no longer than a file allows, so one that is has been overwritten.
void llvm_values_next(const LlvmView *view, LlvmValue *value)
{
    for (size_t steps = 0; value->next && steps < SITE_VALUES_MAX; steps++) {
        memory_get(&view->image->memory, value->next, value, sizeof *value);
        if (value->count)
            return;
    }
    *value = (LlvmValue){0};
}

LlvmSites llvm_values_measure(const LlvmView *view, LlvmFunction function, LlvmValueKind kind)
{
    static uint8_t few_lengths[64] FOR_COUNTS;
    static uint8_t many_lengths[LLVM_VALUE_KINDS * UINT16_MAX] LARGE;
    uint8_t *lengths = site_count(function) <= sizeof few_lengths ? few_lengths : many_lengths;
    size_t first = 0;
    for (LlvmValueKind earlier = 0; earlier < kind; earlier++)
        first += function.sites[earlier];
    LlvmSites sites = {function.chains ? function.chains + first * sizeof(uintptr_t) : 0,
                       lengths + first, function.sites[kind]};
    for (size_t site = 0; site < sites.count; site++) {
        uint8_t length = 0;
        LlvmValue value = llvm_values_begin(view, &sites, site);
        while (value.next && length < SITE_VALUES_MAX) {
            llvm_values_next(view, &value);
            length = (uint8_t)(length + (value.count > 0));
        }
        sites.value_count += lengths[first + site] = length;
    }
    return sites;
}

void llvm_values_clear(const LlvmView *view, LlvmFunction function)
{
    const Module *memory = &view->image->memory;
    for (size_t site = 0; function.chains && site < site_count(function); site++) {
        LlvmValue value = chain_at(view, function.chains, site);
        for (size_t steps = 0; value.next && steps < SITE_VALUES_MAX; steps++) {
            const uintptr_t address = value.next;
            memory_get(memory, address, &value, sizeof value);
            if (value.count)
                memory_put(memory, address + offsetof(LlvmValue, count), &(uint64_t){0},
                           sizeof value.count);
        }
    }
}
