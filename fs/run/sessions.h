// What each `gcdafs run` has brought in, and which of its processes left no counts.
#pragma once

#include "fs/base/json.h"
#include "fs/engine/engine.h"
#include "fs/run/processes.h"

typedef struct Sessions Sessions;

Sessions *sessions_new(void);
void sessions_free(Sessions *sessions);

// A session lasts from before its command starts until the daemons that it left have ended.
// `parent` is that of the `run` around it, or 0.
void sessions_add(Sessions *sessions, uint64_t id, uint64_t parent);
void sessions_remove(Sessions *sessions, uint64_t id);
bool sessions_exist(const Sessions *sessions);
bool sessions_have_commands(const Sessions *sessions);
bool sessions_have_commands_besides(const Sessions *sessions, uint64_t id);

// Who wrote a dump, but for user and group. The texts last until the next call of any of these
// functions.
Writer sessions_writer(Sessions *sessions, const Handover *dump);

// Takes a record that is about a process. For a dump, call it once that is accepted or rejected.
// `is_hidden` tells that views do not show its counts.
void sessions_note(Sessions *sessions, const Handover *handover, bool is_hidden);

// The LiveProcess of every session. The caller frees the array.
GArray *sessions_live_processes(const Sessions *sessions);

// Counts an accepted image, or with `path` NULL a rejected one. One that came without the library
// counts for every session.
void sessions_count(Sessions *sessions, const Writer *writer, const char *path);

// Counts a profile that a compiler looked for.
void sessions_count_use(Sessions *sessions, uint64_t session, bool found);

// Counts a file of an unknown version for every session. Returns whether a `run` will report it.
bool sessions_note_left_out(Sessions *sessions, const char *path, uint32_t version);

// For every `run` to say at its end.
void sessions_tell(Sessions *sessions, const GPtrArray *messages);

typedef struct {
    uint64_t session;
    pid_t pid;         // of the command
    int signal;        // that killed it, or 0
    bool left_orphans; // so some of its processes may yet dump
} CommandEnd;

// Logs the processes that left no counts, and fills `result`, unless the session is unknown.
// `engine` is NULL if there is no store.
//
//     "runs", "objects", "rejected", "without_notes", "direct", "left_out": numbers
//     "profiles_read", "profiles_missed": numbers, of those that compilers looked for
//     "unknown_version": the version word of a file that was left out
//     "messages": [text]
//     "lost":     [{"command", "label", "cause", "processes"}]
//     "unwatched": [{"program", "prefix", "label", "static", "processes"}], the first two exact
void sessions_end_command(Sessions *sessions, Engine *engine, CommandEnd end, json_t *result);
