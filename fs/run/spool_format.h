// The shared memory through which the preload library reaches the engine. Needs only libc's
// headers.
//
// It is one file in memory, outside DIR, so it works the same whatever DIR's filesystem is and
// outlives both sides. Its path is a secret that only the command's processes know: any of them may
// use it whatever user it has become, and no other process, on this host or another, can find it.
//
// The file holds a header, the table of names (spool_names.h) and some rings of records. After
// them the engine keeps the descriptions of objects (descriptions.h). A process takes a ring only
// while it copies one record into it. Positions in a ring only ever rise:
//
//     tail <= head <= tail + SPOOL_RING_SIZE
//
// Records before `head` are whole, and those before `tail` are in the journal. A record that is
// larger than a ring is streamed through it, and its writer waits until it is journaled.
#pragma once

#include "merge/model/ending.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SPOOL_VERSION 7U

// What follows SPOOL, below, in the names of the file and of an empty one beside it.
#define SPOOL_FILE ".spool"
#define SPOOL_PRIVATE_FILE ".private" // only the engine's own user can open it

// "FLAGS:SESSION:HOME:LAST:SPOOL:DIR". SPOOL is the start of those names, and is empty where the
// engine is another user's. DIR is free of symlinks. Its first HOME bytes are the engine's
// directory, which is shorter only below a mount. LAST is the process whose end is that of the
// outermost command, or 0. The numbers are hexadecimal.
#define SPOOL_VARIABLE "GCDAFS_RUN"

// Each of FLAGS is its letter, or '-'.
enum { FLAG_MOUNTED, FLAG_LABEL_ADDED, FLAG_UNWATCHED_PARENT, FLAG_CONFINED, FLAG_COUNT };
#define FLAG_LETTERS "mluc"

enum {
    SPOOL_HEADER_SIZE = 4096,
    SPOOL_RINGS_MAX = 8,
    SPOOL_RING_SIZE = 2 << 20,
    SPOOL_TEXT_MAX = 4098, // with the NUL; holds a label just past the limit, to be refused
    SPOOL_IMAGE_MAX = 256 << 20,
    SPOOL_TICKETS = 64,
    SPOOL_VERSION_STARTS = 'Z' - '0' + 1, // A compiler's version is one of these, and two digits.
};

enum {
    SPOOL_SERVING = 1 << 0,   // an engine takes dumps, unless its lock on the file is gone
    SPOOL_NEWS = 1 << 1,      // there are dumps that the engine has not seen
    SPOOL_UNWRITTEN = 1 << 2, // the engine holds dumps that DIR's files lack
    SPOOL_URGENT = 1 << 3,    // a process waits for the engine, or soon will
    SPOOL_CROWDED = 1 << 4,   // a process found no ring to use
    SPOOL_DIVERTED = 1 << 5,  // some dump was aimed outside DIR
    SPOOL_CLOSING = 1 << 6,   // for the engine's own thread
};

typedef struct {
    _Alignas(64) _Atomic uint32_t owner; // the id of the process that is writing, or 0
    _Atomic uint32_t streaming;          // set by the writer, cleared by the engine
    _Atomic uint64_t head;
    _Alignas(64) _Atomic uint64_t tail;
    _Atomic uint64_t answered; // the requests before this position are done
} SpoolRing;

typedef struct {
    _Atomic uint64_t device, inode;
} SpoolFileId;

typedef struct {
    uint32_t version;
    _Atomic uint32_t state;    // SPOOL_*; the engine sleeps on it
    _Atomic uint32_t progress; // rises when the engine has done something; processes sleep on it
    _Atomic uint32_t ring_count, name_levels; // those for which the engine has reserved memory
    SpoolFileId directory, store;             // all zero while the command has the store removed
    SpoolRing rings[SPOOL_RINGS_MAX];
    uint16_t sure_versions[SPOOL_VERSION_STARTS][10]; // a bit for each last digit

    // Whoever is about to send SIGKILL draws a ticket, and waits until its place here shows it.
    _Atomic uint32_t last_ticket, finished_tickets[SPOOL_TICKETS];
    _Atomic uint32_t engine, engine_namespace; // its process id, and the PID namespace of that
    _Atomic uint32_t must_admit_engine;        // Yama lets only ancestors trace a process.
    _Atomic uint32_t aliases_made;             // rises with each NAME_HAS_ALIAS
    _Atomic uint32_t modules_removed;          // rises whenever the file of a module may have gone
    _Atomic uint64_t descriptions_size;
} SpoolHeader;

_Static_assert(sizeof(SpoolHeader) <= SPOOL_HEADER_SIZE, "the header must fit");

// The engine locks this many bytes of the file while it lives. The rest is for the library's locks.
enum { SPOOL_LIFE_LOCK_SIZE = 1 };

// But for this byte. Its lock is of the kind that tells who holds it, by the id that the asker
// sees.
enum { SPOOL_ID_LOCK_START = SPOOL_LIFE_LOCK_SIZE };

// Whether the engine reads all dumps that have this version word.
static inline bool spool_version_is_sure(const SpoolHeader *spool, uint32_t version)
{
    const uint32_t start = (version >> 24) - '0';
    const uint32_t middle = (version >> 16 & 0xff) - '0';
    const uint32_t last = (version >> 8 & 0xff) - '0';
    return start < SPOOL_VERSION_STARTS && middle < 10 && last < 10 &&
           (spool->sure_versions[start][middle] >> last & 1);
}

// A place is a path relative to the engine's directory.
typedef enum {
    RECORD_DUMP,    // path: its place; then the image. It has RECORD_* flags in `number`.
    RECORD_COUNTS,  // a SpoolCounts in the place of an image; the same flags; path: its library
    RECORD_MODULE,  // path: where its file was aimed; then a raw image of LLVM's; the same flags
    RECORD_OPENED,  // the runtime has begun to write a dump
    RECORD_STARTED, // an instrumented process; it sets `address`
    RECORD_ENDED,   // number: a ProcessEnd
    RECORD_LAST_CAPTURE, // of a process that ends without a dump; number: 1 if it was complete
    RECORD_KILLED,       // a parent has seen `pid` die; number: the signal
    RECORD_UNWATCHED,    // a program starts without the library; path: its GCOV_PREFIX
    RECORD_STAND_IN,     // path: a place; outside: the file made for it; number: directories made
    RECORD_LEFT_OUT,     // path: a place, whose dump went the plain way; number: the file's version
    RECORD_USED,         // path: the place of a profile that a compiler opened; number: a UseResult

    // From here on they are requests: the process waits until all dumps so far are taken in, and
    // the request is done.
    REQUEST_DRAIN,
    REQUEST_WRITE,       // path, outside: bring that file up to date
    REQUEST_WRITE_BELOW, // the same for all below a directory, or with neither text for all
    REQUEST_LOOK,        // path, outside: that file may be gone or new
    REQUEST_LOOK_BELOW,
    REQUEST_SYNC, // the file of a module may be gone
    REQUEST_MORE_NAMES,
    REQUEST_REMOVE_STORE,
    REQUEST_FIND_DIRECTORY, // DIR is not the one in the header
    REQUEST_BEFORE_KILL,    // number: the first argument of kill; it sets `ticket`
    RECORD_KINDS,
} RecordKind;

enum {
    RECORD_MADE_FILE = 1 << 0,     // the library has just made the file at that place
    RECORD_ESCAPED_LABEL = 1 << 1, // the label is spelled as in .labels
    RECORD_WAS_OPENED = 1 << 2,    // a RECORD_OPENED came before it
    RECORD_IS_FLUSH = 1 << 3,      // the process goes on counting
    RECORD_FROM_TAKER = 1 << 4,    // another process has read them
};

// The last is for a file outside DIR that does not stand in for the one at its place.
typedef enum { USE_MISSED, USE_FOUND, USE_FOUND_ELSEWHERE } UseResult;

typedef enum {
    END_EXIT,
    END_EXIT_AT_ONCE,
    END_EXEC,
    END_SPAWN, // the exec of a child that was forked, or the parent's end in daemon()
    END_WENT_PLAIN,
    END_AFTER_FAILED_FLUSH,
    END_SIGNAL,
    END_KINDS,
} ProcessEnd;

// `program` and `directory` describe the process. Its dumps repeat them only in a new ring.
typedef enum {
    TEXT_LABEL,
    TEXT_COMMAND,
    TEXT_PATH,
    TEXT_OUTSIDE,
    TEXT_PROGRAM,
    TEXT_DIRECTORY,
    TEXT_COUNT,
} RecordText;

// Followed by the texts, each with its NUL, and then the stored image. The texts together and the
// image are each padded to 8 bytes.
typedef struct {
    uint64_t position; // so that bytes from an earlier round never pass for a record
    uint64_t session, run;
    union {
        int64_t linked;
        uint64_t key;     // of a RECORD_MODULE, under which its layout is to be described, or 0
        uint64_t address; // of what the library shows to a taker: see tools/preload/exposed.h
    };
    uint32_t kind, pid, number;
    union {
        uint32_t dumps;  // in RECORD_ENDED, how many the process has handed over
        uint32_t ending; // in a dump, an Ending
        uint32_t ticket;
    };
    uint32_t namespace; // of `pid`, in RECORD_STARTED and REQUEST_BEFORE_KILL; 0 if it is not known
    uint32_t stored_size;
    uint32_t image_size;             // with its gaps filled
    uint32_t first_gap;              // an offset in the stored image, or 0 if there is none
    uint16_t text_sizes[TEXT_COUNT]; // 0 for a text that is absent
} SpoolRecord;

// The counts of a program's or library's objects. A SpoolObject for each follows, and then each
// one's dump in the form of merge/counts/chunks.h.
typedef struct {
    uint64_t key; // stands for the list of objects, or is 0. If the engine has that, none follow.
    uint64_t sum_max;
    uint32_t runs, objects;
} SpoolCounts;

// It is followed by the description, unless the table of names shows that the engine has it. That
// is the object's place with a NUL, and then what its format's parse_description reads.
typedef struct {
    uint64_t key; // stands for the description
    uint32_t description_size;
    uint32_t is_new_file;
} SpoolObject;

// What became of an attempt to take the counts of another process.
typedef enum {
    TAKER_TAKEN,
    TAKER_GONE,
    TAKER_FAILED,
    TAKER_FORBIDDEN,
    TAKER_BUSY,
    TAKER_NOT_READABLE,
    TAKER_RESULTS,
} TakerResult;

static inline bool record_has_counts(const SpoolRecord *record)
{
    return record->kind == RECORD_DUMP || record->kind == RECORD_COUNTS ||
           record->kind == RECORD_MODULE;
}

// Stands in a stored image for a stretch of zero bytes.
typedef struct {
    uint32_t zeros;
    uint32_t next; // the offset of the next gap, or 0
} SpoolGap;

static inline size_t spool_padded(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

static inline size_t spool_image_offset(const SpoolRecord *record)
{
    size_t size = sizeof *record;
    for (int text = 0; text < TEXT_COUNT; text++)
        size += record->text_sizes[text];
    return spool_padded(size);
}

static inline size_t spool_record_size(const SpoolRecord *record)
{
    return spool_image_offset(record) + spool_padded(record->stored_size);
}
