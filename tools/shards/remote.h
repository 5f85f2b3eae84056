// The shards in an object store, reached by running rclone. REMOTE is a directory as rclone names
// it. The functions return 0, or say why not and return -errno.
#pragma once

#include "merge/base/base.h"

#define REMOTE_DETAILS                                                                             \
    "REMOTE is a directory as rclone names it, such as s3:bucket/run-42, or a local path. rclone " \
    "takes its configuration and credentials as it always does."

typedef struct {
    uint64_t size;
    char name[];
} RemoteShard;

// Replaces the shard of this name with the content of `fd`. If it is cut short, a pull finds the
// old one, the new one or both.
int remote_put(const char *remote, const char *name, int fd);

// Of RemoteShard, sorted by name.
int remote_list(const char *remote, GPtrArray **shards);

// Copies some of them into a local directory.
int remote_fetch(const char *remote, const GPtrArray *shards, const char *directory);

// The caller frees it.
char *remote_path(const char *remote, const char *name);
