// The samples in a profile, program by program, with what their addresses mean.
#pragma once

#include "merge/coverage/timing.h"
#include "tools/profile/reading.h"

typedef struct {
    Reading reading;
    AddressMap *map;
    bool has_names; // If not, the map has addresses for names.
    bool has_lines;
    Timing timing;
    double period; // the seconds that one sample stands for
    double unweighted_seconds;
    uint64_t runs;                 // 0 for a plain file, which does not tell
    uint64_t runs_of_other_builds; // They are left out.
} SampledProgram;

// Start from {0}.
typedef struct {
    GPtrArray *programs;
    bool is_whole; // The profile has samples, and nothing else.
    double seconds;
    uint64_t calls, runs;
} SampledProfile;

// `binaries` are paths, for the programs that the profile does not know. Of two that fit, it takes
// the first. Returns 0, or says why not and returns -errno. Files that cannot be read are left to
// the caller's own pass over the profile.
int sampled_profile_load(SampledProfile *sampled, const Profile *profile,
                         const GPtrArray *binaries);
void sampled_profile_clear(SampledProfile *sampled);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SampledProfile, sampled_profile_clear)

// For a caller that has no such pass, and a profile of nothing but samples.
int sampled_profile_load_all(SampledProfile *sampled, const Profile *profile,
                             const GPtrArray *binaries);

// Whether it has samples, and nothing else. That takes no time for a profile of many objects.
bool profile_is_sampled(const Profile *profile);

// The map of the program at `path`, or NULL if these are not its samples. With a map, `stamp`
// gets the program's.
AddressMap *sampled_binary_map(const Counts *counts, const char *path, uint32_t *stamp);

// Says what the figures leave out, and which programs have no names.
void sampled_profile_tell(const SampledProfile *sampled);

// The line that a stretch counts for. Code that was inlined from a system header counts for the
// line that calls it.
SourcePlace stretch_line(const AddressMap *map, const Stretch *stretch);

// {"function", "source", "line", "file", "program"}; null where nothing tells.
json_t *routine_json(const SampledProgram *program, const Routine *routine);

// As people write it. The caller frees it.
char *routine_name(const Routine *routine);
