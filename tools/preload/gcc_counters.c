#include "tools/preload/gcc_counters.h"

#include "tools/preload/packet.h"
#include "tools/preload/pages.h"

enum {
    COUNTER = sizeof(uint64_t),
    GCC_10_SITE = 9,     // the total, and four pairs of value and count
    OTHER_SITE = 3,      // from GCC 11 on: the total, a length, and the first Pair
    PAIRS_MAX = 1 << 10, // Racing threads can pass the runtime's limit of 32, but not by this much.
};

// From GCC 11 on, the values of a site are a chain of these.
typedef struct {
    uint64_t value, count;
    uintptr_t next;
} Pair;

static bool holds_lists(uint32_t kind)
{
    return kind == GCC_KIND_TOPN || kind == GCC_KIND_INDIRECT_CALL;
}

static uint32_t site_size(const GccObject *object)
{
    return object->major == 10 ? GCC_10_SITE : OTHER_SITE;
}

static bool describe(const Module *module, const GccObject *object)
{
    const uint32_t head[] = {false,         object->version,       object->stamp, object->checksum,
                             object->kinds, object->function_count};
    for (size_t i = 0; i < sizeof head / sizeof *head; i++)
        packet_add_number(head[i]);
    for (uint32_t i = 0; i < object->function_count; i++) {
        const GccFunction *function = gcc_function(module, object, i);
        if (!function)
            return false;
        packet_add_number(function->key);
        packet_add_number(function->line_checksum);
        packet_add_number(function->cfg_checksum);
        const GccRecord *record = function->records;
        for (uint32_t left = object->kinds; left; left &= left - 1, record++) {
            const uint32_t size =
                holds_lists((uint32_t)__builtin_ctz(left)) ? site_size(object) : 1;
            if (record->count % size)
                return false;
            packet_add_number(record->count / size);
        }
    }
    return true;
}

bool gcc_pack_description(const Module *module, const GccObject *object, const Aim *aim)
{
    const uint64_t key =
        aim->name && object->stamp != GCC_FIXED_STAMP ? gcc_object_key(object, aim->name->key) : 0;
    packet_begin_object(aim);
    if (!packet_engine_knows(aim, key) && !describe(module, object))
        return false;
    packet_end_object(aim, key);
    return true;
}

static uint64_t largest_of(const uint64_t *counters, size_t count)
{
    uint64_t largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = counters[i] > largest ? counters[i] : largest;
    return largest;
}

// Other threads may be counting, so each counter is read once, into a copy.
static void pack_chunk(uint32_t record, uint32_t first, const uint64_t *counters, uint32_t count,
                       bool are_arcs, CounterWalk *walk)
{
    static uint64_t copy[CHUNK_COUNTERS_MAX] FOR_COUNTS;
    uint64_t bits = 0;
    if (walk->clears)
        for (size_t i = 0; i < count; i++)
            bits |= copy[i] =
                counters[i] ? __atomic_exchange_n((uint64_t *)&counters[i], 0, __ATOMIC_RELAXED)
                            : 0;
    else
        for (size_t i = 0; i < count; i++)
            bits |= copy[i] = counters[i];
    if (are_arcs && bits > walk->largest_arc) { // No counter is larger than the OR of all.
        const uint64_t largest = largest_of(copy, count);
        walk->largest_arc = largest > walk->largest_arc ? largest : walk->largest_arc;
    }
    packet_add_counters(record, first, copy, count, bits);
}

static inline bool has_counts(const uint64_t *counters, uint32_t count)
{
    for (uint32_t first = 0, piece; first < count; first += piece) {
        piece = count - first < CHUNK_COUNTERS_MAX ? count - first : CHUNK_COUNTERS_MAX;
        if (!pages_are_untouched((uintptr_t)(counters + first), (size_t)piece * COUNTER) &&
            counter_bits(counters + first, piece))
            return true;
    }
    return false;
}

static uint8_t *put(uint8_t *out, uint64_t counter)
{
    *(UnalignedCounter *)out = counter;
    return out + COUNTER;
}

// Before it writes, GCC 10 drops the values that make up less than a quarter of a site's total.
static void pack_fixed_sites(uint32_t record, const uint64_t *counters, uint32_t count, bool prunes)
{
    uint8_t *out = packet_add_lists(record, count);
    for (uint32_t i = 0; out && i < count; i++) {
        const uint32_t place = i % GCC_10_SITE;
        const bool is_dropped =
            prunes && place > 0 && (int64_t)counters[i + place % 2] < (int64_t)counters[i - place];
        out = put(out, is_dropped ? 0 : counters[i]);
    }
}

// Writes at most `most` pairs of a site, unless `out` is NULL, and returns how many.
static size_t follow_chain(const uint64_t *site, size_t most, uint8_t *out)
{
    size_t pairs = 0;
    Pair pair = {.next = (uintptr_t)site[2]};
    for (; pairs < most && pair.next && memory_read(pair.next, &pair, sizeof pair); pairs++)
        out = out ? put(put(out, pair.value), pair.count) : NULL;
    return pairs;
}

// Another thread may lengthen or drop a chain meanwhile. What fills the gap has a count of zero.
static void pack_chains(uint32_t record, const uint64_t *counters, uint32_t count)
{
    const uint64_t *end = counters + count;
    size_t left = 0;
    for (const uint64_t *site = counters; site < end; site += OTHER_SITE)
        left += follow_chain(site, PAIRS_MAX, NULL);
    uint8_t *out = packet_add_lists(record, 2 * (count / OTHER_SITE + left));
    for (const uint64_t *site = counters; out && site < end; site += OTHER_SITE) {
        size_t pairs = follow_chain(site, left, out + 2 * COUNTER);
        if (site + OTHER_SITE == end) {
            memset(out + 2 * COUNTER * (1 + pairs), 0, 2 * COUNTER * (left - pairs));
            pairs = left;
        }
        out = put(put(out, site[0]), pairs) + 2 * COUNTER * pairs;
        left -= pairs;
    }
}

__attribute__((noinline)) static void pack_lists(const GccObject *object, uint32_t record,
                                                 const uint64_t *counters, uint32_t count,
                                                 bool clears)
{
    if (count % site_size(object))
        return;
    if (object->major <= 10)
        pack_fixed_sites(record, counters, count, object->major == 10);
    else
        pack_chains(record, counters, count);
    if (clears)
        memory_clear((uintptr_t)counters, (size_t)count * COUNTER);
}

static inline const uint64_t *counters_of(const Module *module, const GccRecord *record)
{
    return memory_at(module, record->counters, (size_t)record->count * COUNTER);
}

bool gcc_pack_counters(const Module *module, const GccObject *object, CounterWalk *walk)
{
    uint32_t number = 0;
    for (uint32_t i = 0; i < object->function_count; i++) {
        const GccFunction *function = gcc_function(module, object, i);
        if (!function)
            return false;
        const GccRecord *record = function->records;
        for (uint32_t left = object->kinds; left; left &= left - 1, record++, number++) {
            const uint32_t kind = (uint32_t)__builtin_ctz(left);
            const uint32_t count = record->count;
            const uint64_t *counters = count ? counters_of(module, record) : NULL;
            if (count && !counters)
                return false;
            if (holds_lists(kind)) {
                if (has_counts(counters, count))
                    pack_lists(object, number, counters, count, walk->clears);
                continue;
            }
            for (uint32_t first = 0, piece; first < count; first += piece) {
                piece = count - first < CHUNK_COUNTERS_MAX ? count - first : CHUNK_COUNTERS_MAX;
                if (has_counts(counters + first, piece))
                    pack_chunk(number, first, counters + first, piece, kind == 0, walk);
            }
        }
    }
    packet_end_counters();
    return true;
}

// Returns whether any counter was not zero. Those that are stay untouched, and so do their pages.
static bool find_counts(Module *module, bool clears)
{
    bool found = false;
    pages_look(module);
    GccObject object = {.next = gcc_root(module)->first_object};
    while ((clears || !found) && gcc_read_object(module, object.next, &object)) {
        for (uint32_t i = 0; i < object.function_count; i++) {
            const GccFunction *function = gcc_function(module, &object, i);
            for (uint32_t r = 0; function && r < object.record_count; r++) {
                const GccRecord *record = &function->records[r];
                const uint64_t *counters = counters_of(module, record);
                if (!counters || !has_counts(counters, record->count))
                    continue;
                found = true;
                if (clears)
                    memory_clear(record->counters, (size_t)record->count * COUNTER);
            }
        }
    }
    return found;
}

bool gcc_has_counts(Module *module)
{
    return find_counts(module, false);
}

void gcc_clear_counters(Module *module)
{
    find_counts(module, true);
}
