// Everything known about one .gcda path: its builds, and their tallies by label and origin.
// These are the facts. policy.h derives files from them.
#pragma once

#include "merge/base/digest.h"
#include "merge/counts/tally.h"
#include "merge/model/labels.h"

// One .gcno file and the sources behind it. All zero where there are no notes.
typedef struct {
    Digest file; // the content is kept apart, under this name
    uint32_t size, stamp;
    uint64_t shape;   // a hash without stamp and directory: equal for the same code compiled again
    uint64_t sources; // hash of their contents; 0 if unreadable or changed after compiling
    int64_t compiled; // when the notes were written
    int64_t edited;   // when the newest source was
} NotesId;

// For `sources`: the notes came with plain files, which keep no trace of the sources.
#define SOURCES_UNSEEN UINT64_C(1)

bool notes_id_equal(const NotesId *a, const NotesId *b);

// Where counts were collected. Of two shares with the same build, label and origin, the one with
// the higher sequence includes the other.
typedef uint64_t Origin;

typedef struct {
    Origin origin;
    LabelId label;
    bool fresh; // not yet written out to the plain directory
} ShareKey;

int share_key_compare(ShareKey a, ShareKey b);

// The tally of one build, label and origin.
typedef struct {
    ShareKey key;
    uint64_t sequence;
    uint32_t size;
    uint8_t packed[]; // out of date while the share is hot: read through the build_* functions
} Share;

typedef struct {
    Layout *layout;
    uint32_t stamp;
    NotesId notes;
    int64_t first_dump, last_dump;
    GPtrArray *shares; // sorted by label, origin, fresh
    // The share dumped to last stays unpacked, so that a stream of dumps costs only additions.
    Share *hot_share;
    Tally *hot;
} Build;

typedef struct {
    GPtrArray *builds; // none without shares, except between object_add_build and the first one
    NotesId on_disk;   // the notes beside the object file, when last seen
} Object;

Object *object_new(void);
void object_free(Object *object);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Object, object_free)

// `notes` may be NULL. The object owns the result.
Build *object_add_build(Object *object, const Layout *layout, uint32_t stamp, const NotesId *notes);

// Drops the shares for which `doomed` says so, and the builds left empty. Returns how many shares.
typedef bool ShareFilter(const Build *build, const Share *share, const void *context);
ShareFilter share_is_fresh;
uint32_t object_drop(Object *object, ShareFilter *doomed, const void *context);

bool object_has_fresh(const Object *object);
bool object_has_label(const Object *object, LabelId label);

// Folds each fresh share into its written-out twin. Returns whether there was any.
bool object_settle(Object *object);

// The layout of the dump must match the build's.
void build_add_dump(Build *build, ShareKey key, const Dump *dump, int64_t time);

// Sets the share with this key, whatever it held. `packed` has the given, matching layout.
void build_put_share(Build *build, ShareKey key, uint64_t sequence, const Layout *layout,
                     Span packed);

// The index of the first share at or after `key`, and the share with exactly that key or NULL.
uint32_t build_seek(const Build *build, ShareKey key);
Share *build_find_share(const Build *build, ShareKey key);
bool build_has_label(const Build *build, LabelId label);

void build_add_share_to(const Build *build, const Share *share, Tally *sum, uint64_t weight);
Totals build_share_totals(const Build *build, const Share *share);
Totals build_totals(const Build *build);

// The packed tally of a share. It may lie in `scratch`, which is emptied first.
Span build_share_packed(const Build *build, const Share *share, GByteArray *scratch);

// Tells this build from the others of its object, here and in any other store.
uint64_t build_id(const Build *build);
