#include "merge/formats/gcov/histogram.h"

enum { STEP_BITS = 2, STEPS = 1 << STEP_BITS };

uint32_t histogram_place(uint64_t count)
{
    const uint32_t shift = (uint32_t)(63 - STEP_BITS - __builtin_clzll(count | STEPS));
    return shift * STEPS + (uint32_t)(count >> shift);
}

// How many whole numbers have this place.
static uint64_t width_of(uint32_t place)
{
    return UINT64_C(1) << (MAX(place / STEPS, 1) - 1);
}

void histogram_insert(Histogram *histogram, Bucket bucket)
{
    if (bucket.counters == 0)
        return;
    const uint32_t place = histogram_place(bucket.smallest);
    Bucket *const end = histogram->buckets + histogram->length;
    Bucket *at = end;
    while (at > histogram->buckets && histogram_place(at[-1].smallest) <= place)
        at--;
    if (at < end && histogram_place(at->smallest) == place) {
        bucket = (Bucket){at->counters + bucket.counters, MIN(at->smallest, bucket.smallest),
                          count_add(at->sum, bucket.sum)};
    } else {
        memmove(at + 1, at, (size_t)(end - at) * sizeof *at);
        histogram->length++;
    }
    *at = bucket;
    at->counters = MIN(at->counters, UINT32_MAX);
}

// Goes through the counters from the hottest down.
typedef struct {
    const Bucket *next, *end;
    Bucket left; // what has not been taken of the present bucket
} Descent;

static Descent descend(const Histogram *histogram)
{
    return (Descent){histogram->buckets, histogram->buckets + histogram->length};
}

// How many counters can be taken at once. Past the last there are zeros without end.
static uint64_t available(Descent *descent)
{
    if (descent->left.counters == 0)
        descent->left = descent->next < descent->end ? *descent->next++ : (Bucket){0};
    return descent->left.counters ? descent->left.counters : UINT64_MAX;
}

// The counters of a bucket share its sum equally.
static Bucket take(Descent *descent, uint64_t counters)
{
    Bucket *left = &descent->left;
    if (left->counters == 0)
        return (Bucket){counters};
    const uint64_t share = left->sum / left->counters * counters +
                           left->sum % left->counters * counters / left->counters;
    left->counters -= counters;
    left->sum -= share;
    return (Bucket){counters, left->smallest, share};
}

static void copy(Histogram *to, const Histogram *from)
{
    to->length = from->length;
    memcpy(to->buckets, from->buckets, from->length * sizeof(Bucket));
}

static void pair_ranks(Histogram *histogram, const Histogram *other, Bucket (*join)(Bucket, Bucket))
{
    Histogram joined;
    joined.length = 0;
    Descent a = descend(histogram);
    Descent b = descend(other);
    for (;;) {
        const uint64_t in_a = available(&a);
        const uint64_t in_b = available(&b);
        const uint64_t counters = MIN(in_a, in_b);
        if (counters == UINT64_MAX)
            break;
        histogram_insert(&joined, join(take(&a, counters), take(&b, counters)));
    }
    copy(histogram, &joined);
}

static Bucket plus(Bucket a, Bucket b)
{
    return (Bucket){a.counters, count_add(a.smallest, b.smallest), count_add(a.sum, b.sum)};
}

// The smallest counts have been rounded down too often for their difference to mean anything.
static Bucket minus(Bucket a, Bucket b)
{
    const uint64_t sum = a.sum - MIN(a.sum, b.sum);
    return (Bucket){a.counters, sum / MAX(a.counters, 1), sum};
}

void histogram_add(Histogram *histogram, const Histogram *other)
{
    pair_ranks(histogram, other, plus);
}

void histogram_subtract(Histogram *histogram, const Histogram *part)
{
    pair_ranks(histogram, part, minus);
}

void histogram_multiply(Histogram *histogram, uint64_t weight)
{
    Histogram product;
    product.length = 0;
    for (uint32_t i = 0; i < histogram->length; i++) {
        const Bucket bucket = histogram->buckets[i];
        histogram_insert(&product, (Bucket){bucket.counters, count_times(bucket.smallest, weight),
                                            count_times(bucket.sum, weight)});
    }
    copy(histogram, &product);
}

// The ranges of ranks grow as the buckets do.
void histogram_to_ranks(const Histogram *histogram, RankSums *ranks)
{
    Descent descent = descend(histogram);
    ranks->length = 0;
    for (uint32_t place = 0; available(&descent) != UINT64_MAX; place++) {
        uint64_t sum = 0;
        for (uint64_t wanted = width_of(place); wanted > 0;) {
            const uint64_t at_once = available(&descent);
            const Bucket taken = take(&descent, MIN(wanted, at_once));
            sum = count_add(sum, taken.sum);
            wanted -= taken.counters;
        }
        ranks->sums[place] = sum;
        ranks->length = sum ? place + 1 : ranks->length;
    }
}

void histogram_from_ranks(Histogram *histogram, const RankSums *ranks)
{
    uint64_t left = 0;
    for (uint32_t i = 0; i < histogram->length; i++)
        left += histogram->buckets[i].counters;
    histogram->length = 0;
    for (uint32_t place = 0; left > 0; place++) {
        const uint64_t counters = MIN(left, width_of(place));
        const uint64_t sum = place < ranks->length ? ranks->sums[place] : 0;
        histogram_insert(histogram, (Bucket){counters, sum / counters, sum});
        left -= counters;
    }
}
