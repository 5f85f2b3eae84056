// The coverage of a profile's modules, by the mappings in their programs and libraries.
#pragma once

#include "merge/coverage/mapped_points.h"
#include "tools/profile/binaries.h"
#include "tools/profile/reading.h"

#define UNMAPPED_MEANING                                                                       \
    "gone, rebuilt since it ran, or not found with a coverage mapping, so code or counts are " \
    "missing (give --binary, or reset old counts)"

// Any pointer may be NULL.
typedef struct {
    const GPtrArray *binaries; // paths, beside those of the programs that are known to have run
    const bool *labels;        // for each LabelId, whether it is chosen
    bool by_policy;            // The total is the profile's own, not the sum of those labels.
    bool by_label;
    const uint32_t *label_numbers; // what runs call each chosen label, if not by its LabelId
    SourceFilter *is_wanted;
    const void *context;
} MappedChoice;

// Start from {0}.
typedef struct {
    GArray *sources;     // of MappedSource
    GArray *linked;      // of int64_t: the time of each MappedSource.mapping
    GPtrArray *unmapped; // the programs, or else modules, that UNMAPPED_MEANING is about
} MappedSources;

void mapped_sources_clear(MappedSources *mapped);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MappedSources, mapped_sources_clear)

bool entry_is_module(const ProfileEntry *entry);

// Returns 0, or says why not and returns -errno.
int mapped_sources_load(MappedSources *mapped, const Profile *profile, MappedChoice choice);
