// An engine must write its store even to read it: it replays the journal, and takes in what has
// changed in DIR. So where the store is read-only, a command that only looks works on a copy.
#pragma once

#include "fs/base/home.h"

bool store_is_writable(const Home *home);

// Makes the copy in a temporary directory, whose path it gives, and points `home` at it.
int store_copy_make(Home *home, char **copy);

// Takes `copy`.
void store_copy_remove(const Home *home, char *copy);
