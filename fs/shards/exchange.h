// The engine's side of export and import.
#pragma once

#include "fs/control/request.h"

// Before an export: later dumps go to a new origin, so the counts that leave never change again.
// Gives that "origin", and the store's name as a "shard", which lasts while its counts only grow.
RequestHandler answer_seal;

// Adds the archive in a "file" of the store, and deletes the file. A damaged one changes nothing.
//
// Takes the "name" to call it by, "map" rules, and "revive" for counts that a reset dropped. One
// made of plain files has their "plain" name and "origin", and replaces the last of that name.
// Before the "first" of a command, DIR is searched for a build.
// One that is "final" adds nothing where its origin is known. It includes the counts of the
// "outgrown" origins, so those are dropped.
// Gives numbers of objects: all "objects", those "mapped", "changed", and with counts "left_out".
// It waits.
RequestHandler answer_import;

// After the last archive. Takes "map" rules for source paths, and says if any "mapped". Gives the
// number of "objects" with imported counts that the view leaves out, an "example", and the number
// in which those are only "stale". It waits.
RequestHandler answer_end_import;

// Origins take all 64 bits, and JSON numbers have a sign.
static inline json_t *json_origin(Origin origin)
{
    return json_integer((json_int_t)origin);
}

static inline Origin json_origin_at(const json_t *object, const char *key)
{
    return (Origin)json_integer_value(json_object_get(object, key));
}
