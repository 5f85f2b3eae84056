// Who is behind a request: a process's label and program, from /proc. See fs/mount/callers.h
// for when reading those can block.
#pragma once

#include "fs/base/environment.h"
#include "fs/base/home.h"
#include "fs/base/writer.h"
#include "merge/model/labels.h"

#define LABEL_VARIABLE "GCDAFS_LABEL"

typedef struct {
    Writer writer;
    EnvironmentState environment; // unless it is known, neither is the label
    bool is_gcov_tool;
    bool needs_closer_look; // until then, those two and the label are provisional
    struct {
        bool unknown_label, refusal;
    } logged;   // what the log says once for each process
    int memory; // its pagemap, which stays with the memory from before an exec; -1 if unreadable
    int64_t seen;
    int64_t dumped; // when it last finished a dump
} Process;

// Never NULL: one that cannot be looked at has no command and no label. `known` is what an
// earlier call found under this pid, or NULL. The caller owns the result.
Process *process_look(pid_t pid, uid_t uid, gid_t gid, const Process *known);
// For the few that need it, before any other use. It is slow, and can block.
void process_look_closer(Process *process);
Process *process_ref(Process *process);
void process_unref(Process *process);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Process, process_unref)

// Whether it is sure to be as it was found. This and the next never block.
bool process_is_current(const Process *process);

// Whether it still has its memory. One that is killed loses that before its files are closed.
// True if that cannot be told.
bool process_is_alive(const Process *process);

// The paths of the program and the libraries that it has loaded. The caller frees them.
GPtrArray *process_code_files(pid_t pid);

// The files whose code it runs, but for those that were removed. The caller frees the array.
GPtrArray *process_mapped_code(pid_t pid);

// For Writer.linked. INT64_MAX if it cannot be told.
int64_t process_linked(const Home *home, const Writer *writer);

// The name of its program, or NULL. The caller frees it.
char *process_command(pid_t pid);

// The file /proc/PID/`name`, to read. They give -1 and NULL if that is not possible.
int process_open(pid_t pid, const char *name);
GBytes *process_read(pid_t pid, const char *name);

// Where /proc/PID/`link` points, or NULL. The caller frees it.
char *process_link(pid_t pid, const char *link);
