// Frees the labels that nothing uses any more: no object, live or in a snapshot, and no record of
// what a reset has dropped.
#pragma once

#include "fs/engine/engine.h"

// Waits, since it may read every record in the store. It frees nothing while a checkpoint is
// pending or an import is under way.
void label_sweep(Engine *engine);

// Whether a sweep may free enough to be worth that.
bool label_sweep_is_due(const Engine *engine);
