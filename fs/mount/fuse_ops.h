// The FUSE adapter: unpacks each request, calls the mount, and replies once.
#pragma once

#define FUSE_USE_VERSION 314
#include <fuse_lowlevel.h>

#include "fs/mount/mount.h"

// The session's user data.
typedef struct {
    Engine *engine;
    Mount *mount;
    struct fuse_session *session;
} Served;

extern const struct fuse_lowlevel_ops fuse_ops;
