// As watched_code.h, for a source whose coverage comes from a mapping. It goes by whole functions.
#pragma once

#include "tools/affected/patched_file.h"

// Sets the flag of each label that ran a function that the revision changes. It confirms those
// changes, and widens the file's reach.
void mapped_code_find_labels(const CoveredFile *file, PatchedFile *patched, Revision *revision,
                             bool *ran);
