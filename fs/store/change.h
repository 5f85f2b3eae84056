// Every change to the state is one of these. It is journaled and applied; after a crash it is
// applied again. So applying one reads nothing but the state and the change.
#pragma once

#include "merge/base/wire.h"
#include "merge/formats/format.h"

// The values are stored. Each names the fields it uses, besides `time`.
typedef enum {
    OP_MAKE,       // parent, name, kind, mode, uid, gid; detail: a symlink's target
    OP_REMOVE,     // node, which has no children; KEEP_OPEN
    OP_MOVE,       // node, parent, name, which is free; kind: it is emptied if that differs
    OP_ATTRIBUTES, // node, mode, uid, gid, mtime
    OP_WRITE,      // node, data, offset
    OP_RESIZE,     // node, size
    OP_DUMP,       // node, data, label, run, pid, command; build: past the last for a new one;
             // kind: an Ending; ran_at, if not now; WITH_NOTES, WRITTEN_OUT, UNLOGGED, PACKED;
             // extra: the symbols of a new build; shared_origin, if not the store's own
    OP_DROP,          // node; label: NULL for all; origin: 0 for all; KEEP_UNWRITTEN
                      // with a label, EVERYWHERE or ONLY_MARKS
    OP_DROP_BUILD,    // node, build
    OP_MARK_WRITTEN,  // node
    OP_NOTES,         // node, uid, gid; name: path; detail: scan root; signature;
                      // extra: NotesId, and its Code unless the object knows that;
                      // data: the file, unless the store has it; WITHDRAWN, COMPRESSED
    OP_ADOPT_NOTES,   // node, build, extra, data
    OP_SETTINGS,      // data
    OP_FACT,          // name; data: empty to delete it
    OP_ORIGIN,        // new_origin; SEALING
    OP_EVENT,         // kind, run, pid, command, label, detail, objects
    OP_SNAPSHOT,      // name; detail: reason; AUTOMATIC. It ends its frame.
    OP_DROP_SNAPSHOT, // generation
    OP_RESTORE,       // generation
    OP_LABEL,         // label
    OP_IMPORT,        // node; extra: an Object with one build; data: its notes, unless the store
                      // has them
    OP_FREE_LABELS,   // data: their numbers
    OP_IMPORT_AFTER_SWEEP, // as OP_IMPORT
    OP_ADD_CHUNKS,         // node, build, label; kind: an Ending; objects: the number of dumps;
                           // data: as in chunks.h; extra: their runs and sum_max
    OP_BINARY,             // node, build, signature, linked; name: path;
                           // extra: its Code, unless the build knows that
    OP_COUNT,
} Op;

enum {
    KEEP_OPEN = 1 << 0,   // a file loses its name, but lives on until it is closed
    WITH_NOTES = 1 << 1,  // a new build takes the notes on disk as its own
    WRITTEN_OUT = 1 << 2, // the plain directory has these counts already
    UNLOGGED = 1 << 3,    // a replacement, not a run
    KEEP_UNWRITTEN = 1 << 4,
    WITHDRAWN = 1 << 5,
    AUTOMATIC = 1 << 6,
    PACKED = 1 << 7,      // the data is from counts_pack, for the layout of the build
    SEALING = 1 << 8,     // the counts so far are about to be exported
    EVERYWHERE = 1 << 9,  // the label is dropped from all objects
    ONLY_MARKS = 1 << 10, // see object_mark_labels
    COMPRESSED = 1 << 15, // the data is a zlib stream
};

typedef struct {
    uint64_t op, time, flags, node, build, kind, mode, uid, gid, pid;
    // No operation needs two fields of one union, and the journal has one place for each union.
    union {
        uint64_t mtime, offset, size, ran_at, signature, new_origin, objects, generation;
    };
    union {
        uint64_t parent, shared_origin;
    };
    union {
        uint64_t run, origin, linked;
    };
    const char *name, *label, *command, *detail;
    Span data, extra;
    const Counts *parsed; // the counts in `data`, if the caller has them; not journaled
} Change;

void change_encode(const Change *change, GByteArray *out);

// The result points into the input. Check in->failed.
Change change_decode(Wire *in);
