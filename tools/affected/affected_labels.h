// The labels that a patch can affect. A test that always does the same behaves as before until it
// gets to changed code, so those are the labels whose counts do not prove that they never got
// there.
#pragma once

#include "tools/patch/patch.h"
#include "tools/profile/reading.h"

typedef struct {
    GPtrArray *affected, *unaffected; // names, sorted
    bool all;                         // Nothing can be ruled out, not even tests without a label.
    // [{"file", "line", "reach", "reason"}]: one for each file of the patch, and one without a file
    // for each other cause. "reach" is none, line, function, file, labels or all.
    json_t *reasons;
} AffectedLabels;

// Says why it fails. Clear `labels` afterwards, whatever the result.
int affected_labels_find(AffectedLabels *labels, const Profile *profile, const NotesIndex *notes,
                         const Patch *patch);
void affected_labels_clear(AffectedLabels *labels);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AffectedLabels, affected_labels_clear)
