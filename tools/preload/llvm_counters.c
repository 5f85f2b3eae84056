#include "tools/preload/llvm_counters.h"

#include "tools/preload/llvm_values.h"
#include "tools/preload/packet.h"

static void pad_image(Image *image, size_t size)
{
    static const uint8_t zeros[64];
    for (size_t left; !image->failed && (left = size - image_size(image)) > 0;)
        image_append(image, zeros, left < sizeof zeros ? left : sizeof zeros);
}

static void write_sites(const LlvmView *view, const LlvmSites *sites, LlvmValueKind kind,
                        Image *image)
{
    const uint32_t head[] = {kind, (uint32_t)sites->count};
    const size_t end = image_size(image) + sizeof head + spool_padded(sites->count);
    image_append(image, head, sizeof head);
    image_append(image, sites->lengths, sites->count);
    pad_image(image, end);
    for (size_t site = 0; site < sites->count; site++) {
        LlvmValue value = llvm_values_begin(view, sites, site);
        for (size_t i = 0; i < sites->lengths[site]; i++) {
            llvm_values_next(view, &value);
            image_append(image, &value, offsetof(LlvmValue, next));
        }
    }
}

// A block starts with its size and its number of kinds, and a function without sites has none.
static void write_values(const LlvmView *view, LlvmFunction function, Image *image)
{
    LlvmSites sites[LLVM_VALUE_KINDS];
    uint32_t head[2] = {sizeof head, 0};
    for (LlvmValueKind kind = 0; kind < LLVM_VALUE_KINDS; kind++) {
        sites[kind] = llvm_values_measure(view, function, kind);
        if (!sites[kind].count)
            continue;
        head[0] += (uint32_t)(sizeof head + spool_padded(sites[kind].count) +
                              sites[kind].value_count * offsetof(LlvmValue, next));
        head[1]++;
    }
    if (head[1])
        image_append(image, head, sizeof head);
    for (LlvmValueKind kind = 0; kind < LLVM_VALUE_KINDS; kind++)
        if (sites[kind].count)
            write_sites(view, &sites[kind], kind, image);
}

bool llvm_write_image(const LlvmView *view, Image *image)
{
    if (!image_begin(image))
        return false;
    image_append(image, view->image->header, view->header_size);
    for (LlvmSection section = 0; section < LLVM_SECTIONS; section++) {
        pad_image(image, view->offsets[section]);
        image_append(image, view->sections[section], view->sizes[section]);
    }
    pad_image(image, view->offsets[LLVM_SECTIONS]);
    for (size_t i = 0; i < view->function_count; i++)
        write_values(view, llvm_function(view, i), image);
    return !image->failed;
}

// The call targets that the last llvm_layout_key has met. Other threads may add more.
static struct {
    size_t count;
    size_t first, last; // the functions that have any lie between these
} targets_met FOR_COUNTS;

static void meet_targets(const LlvmView *view, size_t index)
{
    targets_met.first = targets_met.count ? targets_met.first : index;
    targets_met.last = index;
    targets_met.count +=
        llvm_values_measure(view, llvm_function(view, index), LLVM_CALL_TARGETS).value_count;
}

// This and the other loops over all functions read a copy of the view, which stays in registers.
uint64_t llvm_layout_key(const LlvmView *view, bool *is_packable)
{
    const LlvmView copy = *view;
    uint64_t key = view->image->header[1]; // the version, with its flags
    uint16_t vtable_sites = 0;
    targets_met.count = 0;
    for (size_t i = 0; i < copy.function_count; i++) {
        const LlvmFunction function = llvm_function(&copy, i);
        const uint64_t shape = (uint64_t)function.sites[LLVM_SIZES] << 48 |
                               (uint64_t)function.sites[LLVM_CALL_TARGETS] << 32 |
                               function.counter_count;
        key = spool_mix(key, spool_mix(function.key, function.hash) + shape);
        vtable_sites |= function.sites[LLVM_VTABLES];
        if (function.chains)
            meet_targets(view, i);
    }
    *is_packable = view->function_count > 0 && view->has_only_words && !vtable_sites &&
                   __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;
    return key;
}

// An address that was called, and the key of the first function there, or 0.
typedef struct {
    uint64_t address, key;
} Target;

// A hash table. Each slot has a word of marks, each for some addresses that start their search
// there, so that a function which was no target is nearly always passed over at once.
typedef struct {
    Target *slots;
    uint32_t *marks;
    size_t mask, room_left;
} Targets;

enum { FEW_SLOTS = 64, SLOT_SIZE = sizeof(Target) + sizeof(uint32_t) };

static inline size_t first_slot(const Targets *targets, uint64_t address)
{
    return spool_mix(0, address) & targets->mask;
}

static inline uint32_t mark_of(uint64_t address)
{
    return UINT32_C(1) << (spool_mix(0, address) >> 59);
}

static Target *slot_of(const Targets *targets, uint64_t address)
{
    size_t at = first_slot(targets, address);
    while (targets->slots[at].address && targets->slots[at].address != address)
        at = (at + 1) & targets->mask;
    return &targets->slots[at];
}

static void want_targets(const LlvmView *view, Targets *targets, LlvmFunction function)
{
    const LlvmSites sites = llvm_values_measure(view, function, LLVM_CALL_TARGETS);
    for (size_t site = 0; site < sites.count; site++) {
        LlvmValue value = llvm_values_begin(view, &sites, site);
        for (size_t left = sites.lengths[site]; left > 0 && targets->room_left > 0; left--) {
            llvm_values_next(view, &value);
            slot_of(targets, value.value)->address = value.value;
            targets->marks[first_slot(targets, value.value)] |= mark_of(value.value);
            targets->room_left--;
        }
    }
}

static void name_targets(const LlvmView *view, Targets targets)
{
    const LlvmView copy = *view;
    for (size_t i = targets_met.first; i <= targets_met.last; i++)
        if (llvm_function(&copy, i).chains)
            want_targets(view, &targets, llvm_function(view, i));
    for (size_t i = 0; i < copy.function_count; i++) {
        const uintptr_t address = llvm_function(&copy, i).address;
        if (!(targets.marks[first_slot(&targets, address)] & mark_of(address)))
            continue;
        Target *target = slot_of(&targets, address);
        if (target->address && !target->key)
            target->key = llvm_function(view, i).key;
    }
}

// Its slots are NULL if memory is short.
static Targets empty_targets(Room *room)
{
    static uint64_t few[(size_t)FEW_SLOTS * SLOT_SIZE / sizeof(uint64_t)] FOR_COUNTS;
    size_t count = FEW_SLOTS;
    while (count < 2 * targets_met.count)
        count *= 2;
    Target *slots = count == FEW_SLOTS ? __builtin_memset(few, 0, sizeof few)
                                       : (*room = room_take(count * SLOT_SIZE)).bytes;
    return (Targets){slots, slots ? (uint32_t *)(slots + count) : NULL, count - 1, count - 1};
}

// Each site is its total, its number of values, and each value with its count.
static void pack_sites(const LlvmView *view, uint32_t record, LlvmSites sites,
                       const Targets *targets)
{
    UnalignedCounter *out =
        sites.value_count
            ? (UnalignedCounter *)packet_add_lists(record, 2 * (sites.count + sites.value_count))
            : NULL;
    for (size_t site = 0; out && site < sites.count; site++) {
        LlvmValue value = llvm_values_begin(view, &sites, site);
        UnalignedCounter *total = out;
        *out++ = 0;
        *out++ = sites.lengths[site];
        for (size_t i = 0; i < sites.lengths[site]; i++) {
            llvm_values_next(view, &value);
            *out++ = targets ? slot_of(targets, value.value)->key : value.value;
            *total += *out++ = value.count;
        }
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

static void pack_values(const LlvmView *view, size_t index, uint32_t record, const Targets *targets)
{
    const LlvmFunction function = llvm_function(view, index);
    pack_sites(view, record, llvm_values_measure(view, function, LLVM_CALL_TARGETS), targets);
    pack_sites(view, record + (function.sites[LLVM_CALL_TARGETS] > 0),
               llvm_values_measure(view, function, LLVM_SIZES), NULL);
}

bool llvm_pack_counters(const LlvmView *view)
{
    auto_room room = {0};
    const Targets targets = empty_targets(&room);
    if (!targets.slots)
        return false;
    if (targets_met.count)
        name_targets(view, targets);
    const LlvmView copy = *view;
    const uint64_t *all = (const uint64_t *)view->sections[LLVM_COUNTERS];
    Zeros zeros = {all, all, all + view->sizes[LLVM_COUNTERS] / sizeof *all};
    uint32_t record = 0;
    for (size_t i = 0; i < copy.function_count; i++) {
        const LlvmFunction function = llvm_function(&copy, i);
        const uint64_t *counters = all + function.counters / sizeof *all;
        if (!are_zero(&zeros, counters, function.counter_count))
            packet_add_record(record, counters, function.counter_count);
        if (function.chains)
            pack_values(view, i, record + 1, &targets);
        record += 1U + (function.sites[LLVM_CALL_TARGETS] > 0) + (function.sites[LLVM_SIZES] > 0);
    }
    packet_end_counters();
    return true;
}
