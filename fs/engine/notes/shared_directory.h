// Tells a build tree from a directory that holds unrelated things, and so must not be searched.
#pragma once

#include "fs/base/outside.h"

// Whether the path leads to the root, to a home directory, to a directory for everyone's temporary
// files, or to one of the system's such as /usr.
bool directory_is_shared(const Home *home, User user, const char *path);
