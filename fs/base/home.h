// A profile directory and its store, held by descriptors so that a mount on top hides neither.
#pragma once

#include "fs/base/system.h"

// In DIR: the store, or a symlink to it. The mount shows such a link too, so every client finds the
// store the same way.
#define STORE_NAME ".gcdafs"

typedef enum { MOUNT_NONE, MOUNT_LIVE, MOUNT_DEAD } MountState;

typedef struct {
    char *path; // absolute, without symlinks
    int directory, store;
    int lock;          // open while this process may run the engine
    MountState mount;  // as home_open found it
    bool newly_linked; // DIR had no link to the store that was named
    dev_t device;      // of our own mount on DIR; 0 if this process serves none
} Home;

#define HOME_INIT ((Home){.directory = -1, .store = -1, .lock = -1})

typedef struct {
    bool create;                     // make the directory and the store if they are missing
    bool clear_dead;                 // detach the mount of a daemon that died, rather than fail
    const char *store;               // NULL for the default
    int (*accept)(const Home *home); // may refuse the directory before a store is made in it
} HomeOptions;

// Close `home` afterwards, whatever the result.
int home_open(Home *home, const char *directory, HomeOptions options);
void home_close(Home *home);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Home, home_close)

// Whether gcdafs is mounted on exactly this path, which has no symlinks.
MountState home_mount_state(const char *path);

// The top of the gcdafs mount that a path lies strictly below, or NULL. The path need not exist.
// The caller frees the result.
char *home_mount_above(const char *path);

// Fails unless the store is this user's, and makes it private.
int home_check_owner(const Home *home);

// Quietly gives -EBUSY or another error. `lazily` leaves open files to the daemon, and is never
// busy.
int home_unmount(const Home *home, bool lazily);

// Takes the right to run the engine, and makes git ignore the store. Quietly gives -EWOULDBLOCK if
// another process has that right.
int home_lock(Home *home);

// Unless an engine runs, keeps any from starting, and so opens `lock`. It writes nothing.
void home_keep_at_rest(Home *home);

// Returns once no process has that right.
int home_await_release(const Home *home);

// For a process that goes into the background: its messages go to a log in the store. Call it
// again if the store was made anew.
void home_leave_terminal(const Home *home);

// Differs in a copy of the store, and after a reboot.
uint64_t home_identity(const Home *home);
