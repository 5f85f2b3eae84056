// A file in the store that holds a little disk space back. Opening the store and deleting from it
// both need room, and must work when the disk is full.
#pragma once

#include "fs/base/home.h"

#define SPARE_NAME "spare"

// Takes as much of the space as there is.
void spare_keep(const Home *home);

// Returns whether there was any.
bool spare_release(const Home *home);
