// Joins what several stores know of one object. The result does not depend on the order, and
// joining the same again changes nothing.
#pragma once

#include "merge/model/object.h"

// Adds a copy of a build from elsewhere. `labels`, unless NULL, gives the new id for each of its
// labels, or NO_LABEL to leave those tallies out. Returns NULL, with nothing added, if that leaves
// none.
Build *object_copy_build(Object *object, const Build *build, const LabelId *labels);

// The build of `object` that comes from the same compilation as `other`, or NULL.
Build *object_find_build(const Object *object, const Build *other);

// The sequence of a label and origin, unwritten or not. 0 if there is no such tally, or no `build`.
uint64_t build_sequence(const Build *build, TallyKey key);

// Whether joining `other` would tell `build`, which may be NULL, anything new.
bool build_gains_from(const Build *build, const Build *other);

// Takes the tallies of `other` that are ahead of the object's own. `other` has at most one
// tally for each label and origin.
void object_join(Object *object, const Build *other);

// The one that was compiled later, or that exists. Ties go by content.
const NotesId *notes_id_newer(const NotesId *a, const NotesId *b);
const NotesId *object_newest_notes(const Object *object);

// Whether some compilation of the one is known to have made the same code as one of the other.
bool objects_share_code(const Object *a, const Object *b);
