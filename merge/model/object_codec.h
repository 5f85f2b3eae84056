// Objects as bytes, for the store and for archives.
#pragma once

#include "merge/base/wire.h"
#include "merge/model/object.h"

void notes_id_encode(const NotesId *id, GByteArray *out);
NotesId notes_id_decode(Wire *in);

void object_encode(const Object *object, GByteArray *out);

// It reads to the end of the input. The result is never NULL; check in->failed. Labels must be
// below `label_count`. The packed tallies are taken on trust: a bad one gives wrong counts, but no
// bad memory access.
Object *object_decode(Wire *in, uint32_t label_count);
