#include "tools/preload/llvm_counters.h"

#include "tools/preload/llvm_values.h"
#include "tools/preload/packet.h"

enum { SLOTS_PER_TARGET = 32 }; // so that a function that was no target nearly always meets none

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
} targets_met;

uint64_t llvm_layout_key(const LlvmView *view, bool *is_packable)
{
    uint64_t key = view->image->header[1]; // the version, with its flags
    bool has_vtables = false;
    targets_met.count = 0;
    for (size_t i = 0; i < view->function_count; i++) {
        const LlvmFunction function = llvm_function(view, i);
        const uint64_t shape = (uint64_t)function.counter_count << 32 |
                               (uint64_t)function.sites[LLVM_CALL_TARGETS] << 16 |
                               function.sites[LLVM_SIZES];
        key = spool_mix(key, spool_mix(spool_mix(function.key, function.hash), shape));
        has_vtables |= function.sites[LLVM_VTABLES] > 0;
        if (function.chains) {
            targets_met.first = targets_met.count ? targets_met.first : i;
            targets_met.last = i;
            targets_met.count += llvm_values_measure(view, function, LLVM_CALL_TARGETS).value_count;
        }
    }
    *is_packable = view->function_count > 0 && view->has_only_words && !has_vtables &&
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

static void want_targets(const LlvmView *view, Targets *targets, LlvmFunction function)
{
    const LlvmSites sites = llvm_values_measure(view, function, LLVM_CALL_TARGETS);
    for (size_t site = 0; site < sites.count; site++) {
        LlvmValue value = llvm_values_begin(view, &sites, site);
        for (size_t left = sites.lengths[site]; left > 0 && targets->room_left > 0; left--) {
            llvm_values_next(view, &value);
            slot_of(targets, value.value)->address = value.value;
            targets->room_left--;
        }
    }
}

static void name_targets(const LlvmView *view, Targets *targets)
{
    for (size_t i = targets_met.first; i <= targets_met.last; i++)
        if (llvm_function(view, i).chains)
            want_targets(view, targets, llvm_function(view, i));
    for (size_t i = 0; i < view->function_count; i++) {
        const LlvmFunction function = llvm_function(view, i);
        Target *target = function.address ? slot_of(targets, function.address) : NULL;
        if (target && target->address && !target->key)
            target->key = function.key;
    }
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

bool llvm_pack_counters(const LlvmView *view)
{
    size_t slots = 256;
    while (slots < SLOTS_PER_TARGET * targets_met.count)
        slots *= 2;
    auto_room room = room_take(slots * sizeof(Target));
    Targets targets = {room.bytes, slots - 1, slots / 2};
    if (!room.bytes)
        return false;
    if (targets_met.count)
        name_targets(view, &targets);
    const uint64_t *all = (const uint64_t *)view->sections[LLVM_COUNTERS];
    Zeros zeros = {all, all, all + view->sizes[LLVM_COUNTERS] / sizeof *all};
    uint32_t record = 0;
    for (size_t i = 0; i < view->function_count; i++) {
        const LlvmFunction function = llvm_function(view, i);
        const bool has_calls = function.sites[LLVM_CALL_TARGETS] > 0;
        const uint64_t *counters = all + function.counters / sizeof *all;
        if (!are_zero(&zeros, counters, function.counter_count))
            packet_add_record(record, counters, function.counter_count);
        record++;
        if (function.chains) {
            pack_sites(view, record, llvm_values_measure(view, function, LLVM_CALL_TARGETS),
                       &targets);
            pack_sites(view, record + has_calls, llvm_values_measure(view, function, LLVM_SIZES),
                       NULL);
        }
        record += (uint32_t)has_calls + (function.sites[LLVM_SIZES] > 0);
    }
    packet_end_counters();
    return true;
}
