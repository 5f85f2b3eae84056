// The library's end of the spool. Any thread, signal handler or child of vfork may use it.
#pragma once

#include "fs/run/spool_names.h"

#include <sys/types.h>

enum { SPOOL_PATH_MAX = 128 };

typedef struct {
    SpoolRecord record; // post fills in its position, session and the sizes of the texts
    const char *texts[TEXT_COUNT];
    const void *image;
    bool is_urgent; // The engine is woken for it.
    int64_t until;  // If it is set, post waits for room only so long, and not for an answer.
} Post;

#pragma GCC visibility push(hidden)

// Maps the spool at the first call. The mapping lasts through a fork and a change of user or root.
// NULL if it cannot be reached, or if no engine takes dumps.
SpoolHeader *post_spool(void);

// As system_pid_namespace, but much cheaper for a process that has yet to map the spool.
uint32_t post_pid_namespace(void);

// Asks the kernel whether the engine still runs.
bool post_engine_lives(void);

// The same, but it trusts the last answer for a moment.
bool post_engine_serves(void);

// Whether this process may write whatever the engine may.
bool post_has_engines_rights(void);

// Waits until no other process holds this name, or it is known to be readable. It gives up after a
// while, since the holder may be stopped. Returns what the second takes, or -errno.
int post_lock(const SpoolName *name);
void post_unlock(int fd);

// Waits while the spool is full, and for the answer to a request. False if the engine is gone.
bool post(Post *message);

// `place` and `outside` may be NULL.
bool post_request(RecordKind kind, const char *place, const char *outside);

// Waits until the counts are taken of the processes that `target` means to kill, or for too long.
void post_before_kill(pid_t sender, pid_t target);

// Whether the engine holds dumps that a reader could miss.
bool post_files_lag(void);

// Before something that no hook can see.
void post_write_all(void);

// For a process that goes on with another engine.
void post_forget_spool(void);

#pragma GCC visibility pop
