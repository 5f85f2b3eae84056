// Starts a program with the library and the label in its environment.
#pragma once

#include <spawn.h>
#include <stdbool.h>

typedef struct {
    int at; // what `path` is relative to
    const char *path;
    char *const *arguments, *const *environment;
    bool search; // in PATH
    bool spawns; // this process goes on
    int flags;   // of execveat
    pid_t *pid;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
    void *context;
} Launch;

// Makes the call, with `environment` in the place of the launch's own.
typedef int Starter(const Launch *launch, char *const *environment);

#pragma GCC visibility push(hidden)

// Returns what `start` does.
int exec_launch(const Launch *launch, Starter *start);

// As execve or execvpe, and as posix_spawn or posix_spawnp.
int exec_program(const char *path, bool search, char *const *arguments, char *const *environment);
int exec_spawn(Launch launch);

#pragma GCC visibility pop
