#include "merge/model/notes_id.h"

NotesId notes_identify(const Notes *notes, Span file)
{
    return (NotesId){.file = digest_of(file),
                     .size = (uint32_t)file.size,
                     .stamp = notes->stamp,
                     .shape = notes->version ^ fingerprint_of(notes->code)};
}

bool notes_id_equal(const NotesId *a, const NotesId *b)
{
    return a->compiled == b->compiled && a->sources == b->sources &&
           digest_equal(&a->file, &b->file);
}

bool notes_id_of_same_compilation(const NotesId *a, const NotesId *b)
{
    return notes_id_equal(a, b) ||
           (a->size && b->size && a->stamp == b->stamp && a->compiled == b->compiled &&
            a->sources == b->sources && a->edited == b->edited);
}
