// What a program built with -fprofile-info-section sends in place of files. For each object that is
// a magic, a version, the size of a name, the name without padding, and an image with its end mark.
#include "merge/formats/gcov/dialects.h"
#include "merge/formats/gcov/gcov.h"

#define GCFN_MAGIC 0x6763666eU

enum { WORD = 4, NAME_SIZE_AT = 2 * WORD, NAME_AT = 3 * WORD, TEXT_EXAMINED = 64 * 1024 };

typedef struct {
    char *path;
    Layout *layout;
    Tally *tally;
    uint32_t stamp;
} Streamed;

static void streamed_free(void *data)
{
    Streamed *object = data;
    tally_free(object->tally);
    layout_free(object->layout);
    g_free(object->path);
    g_free(object);
}

bool gcov_is_stream(Span start)
{
    const uint32_t magic = load_u32(start.data);
    return magic == GCFN_MAGIC || magic == GUINT32_SWAP_LE_BE(GCFN_MAGIC);
}

// The functions that take `rest` move it on, and give offsets from where it began.
static ParseError take_name(Span *rest, char **path)
{
    if (rest->size >= WORD && !gcov_is_stream(*rest))
        return (ParseError){PARSE_BAD_RECORD, load_u32(rest->data), 0};
    if (rest->size < NAME_AT)
        return (ParseError){PARSE_CUT_SHORT, 0, rest->size};
    uint32_t size = load_u32(rest->data + NAME_SIZE_AT);
    size = load_u32(rest->data) == GCFN_MAGIC ? size : GUINT32_SWAP_LE_BE(size);
    const ParseError bad_name = {PARSE_BAD_NAME, 0, NAME_AT};
    if (size > STREAM_NAME_MAX)
        return bad_name;
    if (size > rest->size - NAME_AT)
        return (ParseError){PARSE_CUT_SHORT, 0, rest->size};
    const char *name = (const char *)rest->data + NAME_AT;
    if (strnlen(name, size) + 1 != size)
        return bad_name;
    g_autofree char *absolute = g_canonicalize_filename(name + strspn(name, "/"), "/");
    if (format_of_name(absolute) != &gcov_format)
        return bad_name;
    *path = g_strdup(absolute + 1);
    *rest = (Span){rest->data + NAME_AT + size, rest->size - NAME_AT - size};
    return NO_PARSE_ERROR;
}

static ParseError take_image(Span *rest, Counts *counts)
{
    if (rest->size >= WORD && !gcov_recognise(*rest))
        return (ParseError){PARSE_BAD_RECORD, load_u32(rest->data), 0};
    size_t end = 0;
    const bool complete = format_is_complete(*rest, &end);
    end = complete ? end + WORD : rest->size;
    const ParseError error = format_parse(counts, (Span){rest->data, end});
    if (error.kind || !complete)
        return error.kind ? error : (ParseError){PARSE_CUT_SHORT, 0, end};
    *rest = (Span){rest->data + end, rest->size - end};
    return NO_PARSE_ERROR;
}

static ParseErrorKind add_counts(GHashTable *objects, const char *path, const Counts *counts)
{
    Streamed *object = g_hash_table_lookup(objects, path);
    if (!object) {
        if (g_hash_table_size(objects) == STREAM_FILES_MAX)
            return PARSE_TOO_MANY_FILES;
        object = g_new(Streamed, 1);
        *object = (Streamed){g_strdup(path), layout_copy(&counts->layout), NULL, counts->stamp};
        object->tally = tally_new(object->layout);
        g_hash_table_insert(objects, object->path, object);
    }
    if (object->stamp != counts->stamp || !layout_matches(object->layout, &counts->layout))
        return PARSE_TWO_BUILDS;
    Layout *fuller = layout_completed(object->layout, &counts->layout);
    if (fuller) {
        g_autoptr(Layout) old_layout G_GNUC_UNUSED = object->layout;
        g_autoptr(Tally) old = object->tally;
        object->layout = fuller;
        object->tally = tally_new(fuller);
        tally_add(object->tally, old, 1);
    }
    tally_add_counts(object->tally, counts);
    return PARSE_OK;
}

static ParseError add_all(GHashTable *objects, Span stream)
{
    g_auto(Counts) counts = {0};
    for (Span rest = stream; rest.size > 0;) {
        const size_t start = stream.size - rest.size;
        g_autofree char *path = NULL;
        ParseError error = take_name(&rest, &path);
        if (!error.kind)
            error = take_image(&rest, &counts);
        if (error.kind)
            return (ParseError){error.kind, error.word, stream.size - rest.size + error.offset};
        const ParseErrorKind refusal = add_counts(objects, path, &counts);
        if (refusal)
            return (ParseError){refusal, 0, start};
    }
    return NO_PARSE_ERROR;
}

ParseError gcov_split_stream(Span stream, StreamVisitor *visit, void *context)
{
    g_autoptr(GHashTable) objects =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, streamed_free);
    const ParseError error = add_all(objects, stream);
    if (error.kind)
        return error;
    FOR_EACH_VALUE (const Streamed, object, objects) {
        g_autoptr(GBytes) image = gcov_write(object->tally, object->stamp);
        visit(object->path, image, context);
    }
    return NO_PARSE_ERROR;
}

bool gcov_is_spelled_out(Span text)
{
    // Both magics in hexadecimal, and the first as the example in GCC's manual encodes it. Each is
    // there in both byte orders.
    static const char *const spellings[] = {"6e666367", "6763666e", "61646367",
                                            "67636461", "ogggdghg", "hgdgggog"};
    g_autoptr(GString) packed = g_string_new(NULL);
    for (size_t i = 0; i < MIN(text.size, TEXT_EXAMINED); i++)
        if (text.data[i] && !g_ascii_isspace(text.data[i]))
            g_string_append_c(packed, g_ascii_tolower((char)text.data[i]));
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++)
        if (strstr(packed->str, spellings[i]))
            return true;
    return false;
}
