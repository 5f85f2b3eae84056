// Where every way in ends: counts are journaled and merged, whole or not at all.
//
// Taking counts waits when their notes must be read, as for the first dump of a build. That comes
// before any count changes. The arguments must last meanwhile.
#pragma once

#include "fs/engine/engine.h"

#define REJECTED_DIRECTORY "rejected"
#define REJECTED_SIZE_MAX (4 * MIB) // of one kept image
enum { REJECTED_KEPT = 64 };

// Only some dumps need Writer.linked, which is slow to look up.
#define INTAKE_NEEDS_LINKED (-ENODATA)

// `path` is relative to DIR. -EINVAL means that the dump was rejected, and that is final. After any
// other error, such as a full disk, nothing has changed and it may be offered again.
int intake_counts(Engine *engine, const Writer *writer, const char *path, const Counts *counts);

// The same for an image that a runtime wrote, which it parses first.
int intake_dump(Engine *engine, const Writer *writer, const char *path, Span image);

// Is asked before a dump first waits. If it refuses, nothing has changed.
typedef struct {
    bool (*may_wait)(void *context);
    void *context;
} IntakeGate;
#define INTAKE_WOULD_WAIT (-EALREADY)
int intake_dump_through(Engine *engine, const Writer *writer, const char *path, Span image,
                        const IntakeGate *gate);

// Dumps without an image, in the form of chunks.h, take two steps, so that those of many objects
// can share one frame. `zeros` are counts with their layout and stamp.
typedef struct {
    NodeId node;
    guint index;
    const Build *build;
} IntakeTarget;

typedef struct {
    Span chunks;
    Totals totals; // without the arcs
    uint32_t count;
} IntakeChunks;

// Finds their build, and prefers the one in `target`, which starts as {0}. The result holds until
// the engine's lock is let go. If it returns false, call the second, and then this again. That one
// waits, and adds the zeros; its errors are those of intake_dump_through.
bool intake_find_target(Engine *engine, const Writer *writer, const char *path, const Counts *zeros,
                        IntakeTarget *target);
int intake_make_target(Engine *engine, const Writer *writer, const char *path, const Counts *zeros,
                       const IntakeGate *gate, IntakeTarget *target);

// The caller has reserved room, and called rerun_prepare. The second puts a process into the log.
int intake_add_chunks(Engine *engine, const Writer *writer, const char *path, IntakeTarget target,
                      const IntakeChunks *dumps);
void intake_log_run(Engine *engine, const Writer *writer, uint64_t objects);

// Makes the image the object's only tally. With `from_disk`, it takes the place only of what was
// last written out, and `time` is the file's; otherwise `time` is 0.
int intake_replace(Engine *engine, const Writer *writer, const char *path, Span image,
                   bool from_disk, int64_t time);

// The same in two steps, for a caller with changes of its own to make in between. The first parses
// the image or rejects it, and reserves room. The second never waits, so call notes_adopt after it.
int intake_admit_file(Engine *engine, const Writer *writer, const char *path, Span image,
                      Counts *counts);
int intake_fill(Engine *engine, const Writer *writer, const char *path, const Counts *counts);

// For a file on disk that held `earlier`, which may be empty: adds what it has gained, under the
// default label. That includes a run of a new compilation, which writes over the old counts or
// mixes with them. Changes no counts if the file cannot have come about in those ways.
typedef struct {
    int64_t made, written; // The first is 0 if the filesystem does not tell.
} FileTimes;
#define INTAKE_NOT_GROWN (-ERANGE)
int intake_growth(Engine *engine, const char *path, Span earlier, Span image, FileTimes times);

// As format_parse_file, but it looks for the notes if only they can tell that the image is whole.
// Waits.
ParseError intake_parse_file(Engine *engine, const Writer *writer, const char *path, Span image,
                             Counts *counts);

// For a file of an unknown version, which is left to its runtime. The user hears of each version
// once.
void intake_leave_out(Engine *engine, const Writer *writer, const char *path, uint32_t version);

// Tells the source of dumps that the object has had one. Only intake_add_chunks leaves that to its
// caller.
void intake_count(Engine *engine, const Writer *writer, const char *path);

// Counts and logs an image that cannot be used, and keeps it for inspection. Returns -EINVAL.
int intake_reject(Engine *engine, const Writer *writer, const char *path, Span image,
                  const char *cause);
