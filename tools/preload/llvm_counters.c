#include "tools/preload/llvm_counters.h"

#include "tools/preload/packet.h"

enum { SITE_VALUES_MAX = UINT8_MAX }; // as in a file
enum { SLOTS_PER_TARGET = 32 }; // so that a function that was no target nearly always meets none

// The call targets that the last llvm_layout_key has met. Other threads may add more.
static struct {
    size_t count;
    size_t first, last; // the functions that have any lie between these
} targets_met;

static size_t chain_length(const LlvmValue *value)
{
    size_t length = 0;
    for (; value && length < SITE_VALUES_MAX; value = value->next)
        length++;
    return length;
}

uint64_t llvm_layout_key(const LlvmImage *image, bool *is_packable)
{
    uint64_t key = image->header[1]; // the version, with its flags
    bool has_vtables = false;
    targets_met.count = 0;
    for (size_t i = 0; i < image->function_count; i++) {
        const LlvmFunction function = llvm_function(image, i);
        const uint64_t shape = (uint64_t)function.counter_count << 32 |
                               (uint64_t)function.sites[LLVM_CALL_TARGETS] << 16 |
                               function.sites[LLVM_SIZES];
        key = spool_mix(key, spool_mix(spool_mix(function.key, function.hash), shape));
        has_vtables |= function.sites[LLVM_VTABLES] > 0;
        for (size_t site = 0; function.values && site < function.sites[LLVM_CALL_TARGETS]; site++) {
            targets_met.first = targets_met.count ? targets_met.first : i;
            targets_met.last = i;
            targets_met.count += chain_length(function.values[site]);
        }
    }
    *is_packable = image->function_count > 0 && image->has_only_words && !has_vtables &&
                   __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;
    return key;
}

// The addresses that were called, and the key of the first function at each, or 0.
typedef struct {
    uint64_t address, key;
} Target;

typedef struct {
    Target *slots;
    size_t mask, room_left;
} Targets;

static inline Target *slot_of(const Targets *targets, uint64_t address)
{
    size_t at = spool_mix(0, address) & targets->mask;
    while (targets->slots[at].address && targets->slots[at].address != address)
        at = (at + 1) & targets->mask;
    return &targets->slots[at];
}

static void want_targets(Targets *targets, LlvmFunction function)
{
    for (size_t site = 0; site < function.sites[LLVM_CALL_TARGETS]; site++) {
        const LlvmValue *value = function.values[site];
        for (size_t left = chain_length(value); left > 0 && targets->room_left > 0; left--) {
            slot_of(targets, value->value)->address = value->value;
            targets->room_left--;
            value = value->next;
        }
    }
}

static void name_targets(const LlvmImage *image, Targets *targets)
{
    for (size_t i = targets_met.first; i <= targets_met.last; i++)
        if (llvm_function(image, i).values)
            want_targets(targets, llvm_function(image, i));
    for (size_t i = 0; i < image->function_count; i++) {
        const LlvmFunction function = llvm_function(image, i);
        Target *target = function.address ? slot_of(targets, function.address) : NULL;
        if (target && target->address && !target->key)
            target->key = function.key;
    }
}

// Each site is its total, its number of values, and each value with its count. Chains only grow.
static void pack_sites(uint32_t record, LlvmValue *const *chains, size_t sites,
                       const Targets *targets)
{
    size_t left = 0;
    for (size_t site = 0; site < sites; site++)
        left += chain_length(chains[site]);
    UnalignedCounter *out =
        left ? (UnalignedCounter *)packet_add_lists(record, 2 * (sites + left)) : NULL;
    for (size_t site = 0; out && site < sites; site++) {
        const LlvmValue *value = chains[site];
        const size_t length = chain_length(value) < left ? chain_length(value) : left;
        UnalignedCounter *total = out;
        *out++ = 0;
        *out++ = length;
        for (size_t i = 0; i < length; i++, value = value->next) {
            *out++ = targets ? slot_of(targets, value->value)->key : value->value;
            *total += *out++ = value->count;
        }
        left -= length;
    }
}

// A stretch of counters that are known to be zero, and the end of all.
typedef struct {
    const uint64_t *start, *end, *limit;
} Zeros;

// Counters lie in the order of their functions, so one search serves many that did not run.
static inline bool are_zero(Zeros *zeros, const uint64_t *counters, uint32_t count)
{
    if (counters < zeros->start || counters >= zeros->end)
        for (zeros->start = zeros->end = counters; zeros->end < zeros->limit && !*zeros->end;)
            zeros->end++;
    return counters + count <= zeros->end;
}

bool llvm_pack_counters(const LlvmImage *image)
{
    size_t slots = 256;
    while (slots < SLOTS_PER_TARGET * targets_met.count)
        slots *= 2;
    auto_room room = room_take(slots * sizeof(Target));
    Targets targets = {room.bytes, slots - 1, slots / 2};
    if (!room.bytes)
        return false;
    if (targets_met.count)
        name_targets(image, &targets);
    const uint64_t *counters = (const uint64_t *)image->counters;
    Zeros zeros = {counters, counters, counters + image->counter_count};
    uint32_t record = 0;
    for (size_t i = 0; i < image->function_count; i++) {
        const LlvmFunction function = llvm_function(image, i);
        const uint16_t calls = function.sites[LLVM_CALL_TARGETS];
        if (!are_zero(&zeros, function.counters, function.counter_count))
            packet_add_record(record, function.counters, function.counter_count);
        record++;
        if (function.values) {
            pack_sites(record, function.values, calls, &targets);
            pack_sites(record + (calls > 0), function.values + calls, function.sites[LLVM_SIZES],
                       NULL);
        }
        record += (uint32_t)(calls > 0) + (function.sites[LLVM_SIZES] > 0);
    }
    packet_end_counters();
    return true;
}
