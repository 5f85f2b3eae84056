// The sources of a profile's objects, with a hash of each as it was compiled.
#pragma once

#include "tools/inspect/mapped_sources.h"

#define MAPPED_ENTRY UINT32_MAX // Then `source` is an index into MappedSources.sources.

// One source in one object.
typedef struct {
    const char *path;       // as exactly as the notes tell
    uint64_t hash;          // 0 if it is not known
    uint32_t entry, source; // indices into Profile.entries and Notes.sources
    bool optimised;         // Lines and whole functions may have run without being counted.
} CompiledSource;

typedef struct {
    GHashTable *by_name;   // a last component -> array of CompiledSource
    GArray *without_notes; // of uint32_t: the entries with counts whose sources are not known
    MappedSources mapped;
} CompiledSources;

// Says why it fails. Clear `sources` afterwards, whatever the result.
int compiled_sources_load(CompiledSources *sources, const Profile *profile,
                          const NotesIndex *notes);
void compiled_sources_clear(CompiledSources *sources);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CompiledSources, compiled_sources_clear)

// Those with the same last component as `path`. There may be none.
const GPtrArray *compiled_sources_named(const CompiledSources *sources, const char *path);

// A file as it is now, and its hash. They give NULL and 0 if it cannot be read.
GBytes *source_text_read(const char *path);
uint64_t hash_of_source(const char *path);

// The path of a source that was compiled below `compiled_in` from another text than it now has
// below `directory`, or NULL. It passes over the keys of `excepted`. The caller frees the result.
char *compiled_sources_find_edited(const CompiledSources *sources, const char *compiled_in,
                                   const char *directory, GHashTable *excepted);
