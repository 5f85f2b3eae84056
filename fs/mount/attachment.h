// Where the daemon's filesystem is attached. The kernel ends the session only when the last copy of
// the mount is gone, and each new mount namespace or bind mount makes one. So the daemon cannot
// wait for that to learn that it was unmounted.
#pragma once

#include "fs/base/home.h"

// The device of what is mounted on DIR now, or 0. It sends no request to a daemon.
dev_t attachment_device(const Home *home);

// Whether any process can still reach the filesystem behind this FUSE descriptor.
bool attachment_is_connected(int fuse_device);

typedef struct {
    int table; // the mount table of this namespace
    dev_t device;
    bool gone;
} AttachmentWatch;

AttachmentWatch attachment_watch(const Home *home);
void attachment_watch_clear(AttachmentWatch *watch);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AttachmentWatch, attachment_watch_clear)

// Whether this namespace has no mount of it left. That is cheap while the table stays as it is.
bool attachment_is_gone(AttachmentWatch *watch);
