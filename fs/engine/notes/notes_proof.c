#include "fs/engine/notes/notes_proof.h"

#include "fs/engine/notes/notes_file.h"
#include "merge/base/names.h"

static bool proves_in_tree(Engine *engine, const Node *beside, const Counts *counts)
{
    g_auto(NotesFile) file = {0};
    return content_read_all(beside->content, engine_state(engine)->blobs, IMAGE_SIZE_MAX,
                            &file.bytes) == 0 &&
           !notes_parse(&file.notes, span_of_bytes(file.bytes)).kind &&
           notes_prove_whole(&file.notes, counts);
}

bool notes_find_proof(Engine *engine, const Writer *writer, const char *path, const Counts *counts)
{
    g_autofree char *name = name_of_notes(path);
    const Node *beside = tree_find(engine_tree(engine), name);
    if (beside && beside->content && proves_in_tree(engine, beside, counts))
        return true;
    const Node *object = tree_find(engine_tree(engine), path);
    g_autofree char *origin = name_origin(name);
    g_autofree char *compiled = g_strconcat("/", origin, NULL);
    g_autofree char *at_rest = g_build_filename(engine_home(engine)->path, name, NULL);
    // In debugfs, a symlink beside each file leads to its notes.
    g_autofree char *target = beside ? g_strdup(beside->target) : NULL;
    g_autofree char *watched = object ? g_strdup(object->notes.path) : NULL;
    const char *const places[] = {target, watched, at_rest, compiled};
    const User reader = {writer->uid, writer->gid};
    bool proven = false;
    engine_step_out_briefly(engine);
    for (size_t i = 0; i < G_N_ELEMENTS(places) && !proven; i++) {
        g_auto(NotesFile) file = {0};
        proven = places[i] && *places[i] == '/' &&
                 notes_file_read(&file, engine_home(engine), reader, places[i]) &&
                 notes_prove_whole(&file.notes, counts);
    }
    engine_step_in(engine);
    return proven;
}
