// The coverage of a profile's modules, by the mappings in their programs and libraries.
#pragma once

#include "merge/coverage/mapped_points.h"
#include "tools/inspect/mapped_binaries.h"

#define UNMAPPED_MEANING                                                                         \
    "gone, not the build that ran, or not found with a coverage mapping, so code or counts are " \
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

// What is known of the text that a source had when it was compiled.
typedef struct {
    int64_t compiled;
    uint64_t hash;      // 0 if it is not known
    bool hashes_differ; // The binaries are from several texts.
} MappedText;

// Start from {0}.
typedef struct {
    GArray *sources;     // of MappedSource
    MappedText *texts;   // for each of those
    GPtrArray *unmapped; // the programs, or else modules, that UNMAPPED_MEANING is about
} MappedSources;

void mapped_sources_clear(MappedSources *mapped);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MappedSources, mapped_sources_clear)

// Returns 0, or says why not and returns -errno.
int mapped_sources_load(MappedSources *mapped, const Profile *profile, MappedChoice choice);
