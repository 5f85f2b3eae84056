// What `check` has found. Each sort of finding has its remedy, and is a fault or a remark.
// A fault is certain. What a healthy profile can have too is a remark, which is printed as "note".
#pragma once

#include "tools/profile/profile.h"

typedef enum {
    FINDING_DAMAGED,
    FINDING_UNKNOWN_VERSION,
    FINDING_HIDDEN_COUNTS,
    FINDING_SHARD_LEFT_OUT,
    FINDING_WIPED,
    FINDING_WRONG_RUNS,
    FINDING_MIXED_COMPILERS,
    FINDING_MIXED_KINDS,
    FINDING_ALTERNATING_BUILDS,
    FINDING_DAMAGED_NOTES,
    FINDING_STAMP_MISMATCH,
    FINDING_NEGATIVE_FLOW,
    FINDING_REJECTED_DUMP,
    FINDING_WRAPPED,
    FINDING_WRONG_NAME,
    FINDING_NO_SUCH_VIEW,
    FINDING_SHADOWED,
    // From here on they are remarks.
    FINDING_DROWNING_LABEL,
    FINDING_STRAY_LABEL,
    FINDING_UNKNOWN_LABEL,
    FINDING_CAPPED,
    FINDING_TRAINED_LATE,
    FINDING_ODD_RUNS,
    FINDING_COUNTS_BEFORE_EDIT,
    FINDING_EDIT_UNDONE,
    FINDING_OTHER_COMPILER,
    FINDING_INEXACT_FLOW,
    FINDING_NOT_FOUND,
    FINDING_STALE_LABELS,
    FINDING_RECOMPILED,
    FINDING_ALL_ZERO,
    FINDING_LOSSY_VALUES,
    FINDING_SORTS,
} FindingSort;

typedef struct Findings Findings;

Findings *findings_new(const Profile *profile);
void findings_free(Findings *findings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Findings, findings_free)

// Any thread may call it. The format gives the cause.
void findings_add(Findings *findings, FindingSort sort, const char *object, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

// The same with a command that puts it right, in the place of any that the sort has. It may be
// NULL.
void findings_add_with(Findings *findings, FindingSort sort, const GString *command,
                       const char *object, const char *format, ...) G_GNUC_PRINTF(5, 6);

// The gcdafs directory of the profile, as a command would name it, or NULL if it is in none.
const char *findings_directory(const Findings *findings);

// Any thread may call it. Without this call, no remedy speaks of training.
void findings_are_for_pgo(Findings *findings);

uint64_t findings_faults(const Findings *findings);
uint64_t findings_remarks(const Findings *findings);

// All of them: [{"kind", "fault", "object", "cause", "remedy", "command"}].
json_t *findings_json(Findings *findings);

// At most `top` of each sort.
void findings_print(Findings *findings, uint64_t top);
