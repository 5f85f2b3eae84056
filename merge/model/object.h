// Everything known about one object's path: its builds, and their tallies by label and origin.
// These are the facts. policy.h derives files from them.
#pragma once

#include "merge/counts/tally.h"
#include "merge/coverage/code.h"
#include "merge/model/ending.h"
#include "merge/model/labels.h"
#include "merge/model/notes_id.h"

// Where counts were collected. Of two tallies with the same build, label and origin, the one with
// the higher sequence includes the other.
typedef uint64_t Origin;

typedef struct {
    Origin origin;
    LabelId label;
    bool unwritten; // The plain directory does not have these counts yet.
    uint8_t ending; // an Ending
} TallyKey;

// Each ending is collected under an origin of its own, so it takes no part in comparing keys.
static inline Origin origin_for_ending(Origin origin, Ending ending)
{
    return origin + ending;
}

static inline bool tally_key_is_from(TallyKey key, Origin origin)
{
    return key.origin == origin_for_ending(origin, key.ending);
}

int tally_key_compare(TallyKey a, TallyKey b);

// The tally of one build, label and origin.
typedef struct {
    TallyKey key;
    uint64_t sequence;
    uint32_t size;
    uint8_t packed[]; // It is out of date while unpacked, so use the build_* functions.
} StoredTally;

typedef struct Succession Succession;

// Of a file, when it was last read. Both are 0 in an archive.
typedef struct {
    uint64_t signature;
    int64_t linked;
} BinaryState;

typedef struct {
    Layout *layout;
    uint32_t stamp;
    NotesId notes;
    Code *code; // NULL if it is not known
    // What its program told in place of notes, or NULL: see function_names.h, or for samples
    // address_map.h.
    GBytes *symbols;
    int64_t first_dump, last_dump;
    GPtrArray *tallies; // sorted by label, origin, unwritten
    // The tally dumped to last stays unpacked, so that a stream of dumps costs only additions.
    StoredTally *unpacked_from;
    Tally *unpacked;
    uint32_t stored_last;   // the index at which to look first
    Succession *succession; // see succession.h

    // Only for a module whose `code` is known. Its builds all have one layout, and each follows the
    // program or library that it ran as.
    char *binary;
    BinaryState binary_state;
    Code *successor; // what the file holds now; NULL while that is `code`
} Build;

static inline const Code *build_current_code(const Build *build)
{
    return build->successor ? build->successor : build->code;
}

typedef struct {
    GPtrArray *builds; // Each has a tally, except right after object_add_build.
    NotesId on_disk;   // the notes beside the object file, when last seen
    Code *code;        // of that compilation, or NULL
    Build *expected;   // for policy.c: a build that has not dumped yet, with no tallies
} Object;

Object *object_new(void);
void object_free(Object *object);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Object, object_free)

// `notes` may be NULL. The object owns the result.
Build *object_add_build(Object *object, const Layout *layout, uint32_t stamp, const NotesId *notes);

Build *build_new(const Layout *layout, uint32_t stamp, const NotesId *notes);
void build_free(void *data);

// Each takes a reference to `code`, which may be NULL.
void build_set_code(Build *build, const Code *code);
void object_set_code(Object *object, const Code *code);

// Takes a reference, unless the build has some already or `symbols` is NULL.
void build_offer_symbols(Build *build, GBytes *symbols);

// Notes that the build's binary is now this file. `code` is NULL if the build knows that already.
void build_set_binary(Build *build, const char *path, BinaryState state, const Code *code);

// What the object knows of the compilation of these notes, or NULL.
const Code *object_code_of(const Object *object, const NotesId *notes);

// GCC never dumps an object without counters, so nothing tells which labels link it. When its data
// changes, this notes that each of the `used` labels may have run with the data from before.
void object_mark_labels(Object *object, Origin origin, const bool *used, uint32_t label_count,
                        int64_t time);
bool build_only_marks_labels(const Build *build);

// How many builds have dumped, which those have not.
uint32_t object_count_builds(const Object *object);

// Drops the tallies for which `is_dropped` says so, and the builds left empty. Returns how many
// tallies.
typedef bool TallyFilter(const Build *build, const StoredTally *stored, const void *context);
TallyFilter tally_is_unwritten;
uint32_t object_drop(Object *object, TallyFilter *is_dropped, const void *context);

// The same for one label, in all builds or in those that only mark it, without a look at the other
// labels. It first visits each tally, with the sequence of its label and origin.
typedef void DropVisitor(const StoredTally *stored, uint64_t sequence, void *context);
void object_drop_label(Object *object, LabelId label, bool only_marks, DropVisitor *visit,
                       void *context);

bool object_has_unwritten(const Object *object);
bool object_has_label(const Object *object, LabelId label);

// Adds each unwritten tally to the written one of its label and origin. Returns whether there was
// any.
bool object_mark_written(Object *object);

// The layout of the dump must match the build's.
void build_add_counts(Build *build, TallyKey key, const Counts *counts, int64_t time);

// The same for `dumps` dumps in the form of chunks.h, which have the very layout of the build.
// False if they do not fit it.
bool build_add_chunks(Build *build, TallyKey key, Totals totals, Span chunks, uint64_t dumps,
                      int64_t time);

// Sets the tally with this key, whatever it held. `packed` has the given, matching layout.
void build_put_tally(Build *build, TallyKey key, uint64_t sequence, const Layout *layout,
                     Span packed);

// The index of the first tally at or after `key`, and the tally with exactly that key or NULL.
uint32_t build_seek(const Build *build, TallyKey key);
StoredTally *build_find_tally(const Build *build, TallyKey key);
bool build_has_label(const Build *build, LabelId label);

// For a walk through the tallies. They lie all over the heap, so it asks early for a later one.
static inline StoredTally *build_walk_to(const Build *build, uint32_t index)
{
    enum { AHEAD = 8, CACHE_LINE = 64 };
    if (index + AHEAD < build->tallies->len) {
        const char *later = build->tallies->pdata[index + AHEAD];
        __builtin_prefetch(later);
        __builtin_prefetch(later + CACHE_LINE);
    }
    return build->tallies->pdata[index];
}

void build_add_tally_to(const Build *build, const StoredTally *stored, Tally *sum, uint64_t weight);
Totals build_tally_totals(const Build *build, const StoredTally *stored);
Totals build_totals(const Build *build);

// The packed tally of a tally. It may lie in `scratch`, which is emptied first.
Span build_tally_packed(const Build *build, const StoredTally *stored, GByteArray *scratch);

// Tells this build from the others of its object, here and in any other store.
uint64_t build_id(const Build *build);
