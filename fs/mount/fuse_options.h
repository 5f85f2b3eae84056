// From the options that a user, mount(8) or systemd gives to those that libfuse takes.
#pragma once

#include "fs/mount/fuse_ops.h"

// `list` is as for -o, and may be NULL. If it holds `sloppy`, an option that libfuse does not know
// is named and left out. Otherwise that is said to be an error, and the result is NULL.
struct fuse_session *fuse_options_new_session(const char *list, bool allow_other);
