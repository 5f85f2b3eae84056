// The counts of one object, label by label. As in .labels, each label counts alone, whatever the
// policy and the weights.
#pragma once

#include "tools/profile/reading.h"

// One more than the highest label. A plain directory has only `default`.
uint32_t profile_label_count(const Profile *profile);
const char *profile_label_name(const Profile *profile, LabelId label);

// Visits the labels whose counts are shown. The reading has loaded its layout, which each tally
// has.
typedef void LabelVisitor(LabelId label, const Tally *tally, void *context);
void reading_each_label(const Reading *reading, LabelVisitor *visit, void *context);

// The same for the labels whose flag is set, or for all if `wanted` is NULL.
void reading_each_label_of(const Reading *reading, const bool *wanted, LabelVisitor *visit,
                           void *context);

// Sets the flag of each label that has counts in the entry.
void profile_mark_labels(const Profile *profile, const ProfileEntry *entry, bool *present);

#define NOT_DUMPED UINT32_MAX

// For each function of the reading's notes, its index in the layout, or NOT_DUMPED. The caller
// frees it.
uint32_t *reading_locate_functions(const Reading *reading);

// Solves `reading->flow` for a function that has that index in the layout. False if the counters do
// not fit.
bool reading_solve_tallied(Reading *reading, const NotesFunction *named, const Tally *tally,
                           uint32_t function);
