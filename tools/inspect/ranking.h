// The few objects or functions with the highest scores, out of any number.
#pragma once

#include "tools/profile/reading.h"

#include <pthread.h>
#include <stdatomic.h>

#define TOP_OPTION                                             \
    {                                                          \
        "top", 0, "N", "how many rows a list has (default 10)" \
    }

enum { TOP_DEFAULT = 10 };
#define WHOLE_OBJECT UINT32_MAX

typedef struct {
    double score;
    const Profile *profile;
    const ProfileEntry *entry;
    uint32_t function; // its index, or WHOLE_OBJECT
    uint64_t counts[2];
} Ranked;

typedef struct {
    pthread_mutex_t lock; // It guards `items`.
    GArray *items;
    uint64_t limit;
    _Atomic double floor; // No lower score can still get in.
} Ranking;

void ranking_init(Ranking *ranking, uint64_t limit);
void ranking_clear(Ranking *ranking);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Ranking, ranking_clear)

// Any thread may call it. Scores are not negative.
void ranking_offer(Ranking *ranking, Ranked item);

// Gives the rows, best first. Each has "object", or all that reading_function_json gives, and
// `describe` adds the figures.
typedef void RankedDescriber(json_t *row, const Ranked *item, const void *context);
json_t *ranking_json(Ranking *ranking, const NotesIndex *notes, RankedDescriber *describe,
                     const void *context);
