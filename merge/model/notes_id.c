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
