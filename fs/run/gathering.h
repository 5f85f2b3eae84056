// Sorts the counts that many processes have handed over by label and object, so that the engine
// deals with each object once for all of them.
#pragma once

#include "fs/engine/intake.h"
#include "fs/run/descriptions.h"
#include "fs/run/spool_record.h"

typedef struct Gathering Gathering;

Gathering *gathering_new(Descriptions *descriptions);
void gathering_free(Gathering *gathering);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Gathering, gathering_free)

// Takes a RECORD_COUNTS, whose bytes must outlive the gathering. It copies the writer's texts.
void gathering_add(Gathering *gathering, const Handover *handover, const Writer *writer);

// `is_new_file` tells that the library has just made the object's file.
typedef void PlaceVisitor(const char *place, bool is_new_file, void *context);

// Adds it all to the engine, and visits the place of each object. It waits, but only before any
// count changes. After an error nothing that a view shows has changed, and the same records may be
// offered again: -EINPROGRESS asks for that once the saver has caught up.
int gathering_spread(Gathering *gathering, Engine *engine, const IntakeGate *gate,
                     PlaceVisitor *visit, void *context);
