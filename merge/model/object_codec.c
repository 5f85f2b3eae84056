#include "merge/model/object_codec.h"

#include "merge/model/layout_codec.h"

// A tally that has the origin of the one before it does not repeat it.
enum { FLAG_UNWRITTEN = 1, FLAG_NEW_ORIGIN = 2, FLAG_BITS = 2 };

// The ending lies above the bits of the label.
enum { ENDING_SHIFT = FLAG_BITS + 32 };

void notes_id_encode(const NotesId *id, GByteArray *out)
{
    wire_put(out, id->size);
    if (id->size == 0)
        return;
    wire_put_raw(out, &id->file, sizeof id->file);
    wire_put(out, id->stamp);
    wire_put(out, id->shape);
    wire_put(out, id->sources);
    wire_put(out, (uint64_t)id->compiled);
    wire_put(out, (uint64_t)id->edited);
}

NotesId notes_id_decode(Wire *in)
{
    NotesId id = {.size = (uint32_t)wire_get_up_to(in, IMAGE_SIZE_MAX)};
    if (id.size == 0)
        return id;
    wire_get_raw(in, &id.file, sizeof id.file);
    id.stamp = wire_get_u32(in);
    id.shape = wire_get(in);
    id.sources = wire_get(in);
    id.compiled = (int64_t)wire_get(in);
    id.edited = (int64_t)wire_get(in);
    return id;
}

static void encode_build(const Build *build, GByteArray *out)
{
    layout_encode(build->layout, out);
    wire_put(out, build->stamp);
    notes_id_encode(&build->notes, out);
    wire_put(out, (uint64_t)build->first_dump);
    wire_put(out, (uint64_t)build->last_dump);
    wire_put(out, build->tallies->len);

    g_autoptr(GByteArray) scratch = g_byte_array_new();
    TallyKey previous = {0};
    FOR_EACH (const StoredTally, stored, build->tallies) {
        const bool new_origin = stored->key.origin != previous.origin;
        wire_put(out, (uint64_t)stored->key.ending << ENDING_SHIFT |
                          (uint64_t)(stored->key.label - previous.label) << FLAG_BITS |
                          (new_origin ? FLAG_NEW_ORIGIN : 0) |
                          (stored->key.unwritten ? FLAG_UNWRITTEN : 0));
        if (new_origin)
            wire_put(out, stored->key.origin);
        wire_put(out, stored->sequence);
        wire_put_span(out, build_tally_packed(build, stored, scratch));
        previous = stored->key;
    }
}

// Returns its number in the list, from 1 on, or 0 for none.
static uint32_t list_code(GPtrArray *codes, const Code *code)
{
    for (guint i = 0; code && i < codes->len; i++)
        if (((const Code *)codes->pdata[i])->id == code->id)
            return i + 1;
    if (code)
        g_ptr_array_add(codes, (Code *)code);
    return code ? codes->len : 0;
}

// Format 1 ends before this, and so does an object without any, unless more follows.
static void encode_codes(const Object *object, bool more_follows, GByteArray *out)
{
    g_autoptr(GPtrArray) codes = g_ptr_array_new();
    g_autoptr(GByteArray) numbers = g_byte_array_new();
    wire_put(numbers, list_code(codes, object->code));
    FOR_EACH (const Build, build, object->builds) {
        wire_put(numbers, list_code(codes, build->code));
        if (!build->code || !build->code->dialect->format->has_modules)
            continue;
        wire_put_text(numbers, build->binary);
        wire_put(numbers, build->binary_state.signature);
        wire_put(numbers, (uint64_t)build->binary_state.linked);
        wire_put(numbers, list_code(codes, build->successor));
    }
    if (codes->len == 0 && !more_follows)
        return;
    wire_put(out, codes->len);
    FOR_EACH (const Code, code, codes)
        code_encode(code, out);
    wire_put_raw(out, numbers->data, numbers->len);
}

static void decode_codes(Wire *in, Object *object)
{
    g_autoptr(GPtrArray) codes = g_ptr_array_new_with_free_func((GDestroyNotify)code_unref);
    g_ptr_array_add(codes, NULL);
    for (uint32_t left = wire_get_length(in); left > 0 && !in->failed; left--)
        g_ptr_array_add(codes, code_decode(in));
    object_set_code(object, codes->pdata[wire_get_up_to(in, codes->len - 1)]);
    FOR_EACH (Build, build, object->builds) {
        build_set_code(build, codes->pdata[wire_get_up_to(in, codes->len - 1)]);
        if (!build->code || !build->code->dialect->format->has_modules)
            continue;
        const char *binary = wire_get_text(in);
        BinaryState state = {wire_get(in)};
        state.linked = (int64_t)wire_get(in);
        const Code *successor = codes->pdata[wire_get_up_to(in, codes->len - 1)];
        if (binary && *binary == '/' && !in->failed &&
            build->layout->dialect == build->code->dialect)
            build_set_binary(build, binary, state, successor);
        else
            wire_fail(in);
    }
    if (object->code && object->code->dialect->format->has_modules)
        wire_fail(in);
}

static void decode_symbols(Wire *in, const Object *object)
{
    FOR_EACH (Build, build, object->builds) {
        const Span symbols = wire_get_span(in);
        build->symbols = symbols.size ? g_bytes_new(symbols.data, symbols.size) : NULL;
    }
}

void object_encode(const Object *object, GByteArray *out)
{
    notes_id_encode(&object->on_disk, out);
    wire_put(out, object->builds->len);
    bool has_symbols = false;
    FOR_EACH (const Build, build, object->builds) {
        encode_build(build, out);
        has_symbols |= build->symbols != NULL;
    }
    encode_codes(object, has_symbols, out);
    if (has_symbols)
        FOR_EACH (const Build, build, object->builds)
            wire_put_span(out, build->symbols ? span_of_bytes(build->symbols) : (Span){NULL, 0});
}

static void decode_tallies(Wire *in, Build *build, uint32_t label_count)
{
    TallyKey key = {0};
    for (uint32_t left = wire_get_length(in); left > 0 && !in->failed; left--) {
        const uint64_t head = wire_get(in);
        const uint64_t label = key.label + (head >> FLAG_BITS & UINT32_MAX);
        key.ending = (uint8_t)(head >> ENDING_SHIFT);
        key.label = (LabelId)label;
        key.unwritten = head & FLAG_UNWRITTEN;
        if (head & FLAG_NEW_ORIGIN)
            key.origin = wire_get(in);
        const uint64_t sequence = wire_get(in);
        const Span packed = wire_get_span(in);
        if (label >= label_count || head >> ENDING_SHIFT >= ENDING_COUNT ||
            build_seek(build, key) != build->tallies->len)
            wire_fail(in);
        else
            build_put_tally(build, key, sequence, build->layout, packed);
    }
    if (build->tallies->len == 0)
        wire_fail(in);
}

Object *object_decode(Wire *in, uint32_t label_count)
{
    Object *object = object_new();
    object->on_disk = notes_id_decode(in);
    for (uint32_t left = wire_get_length(in); left > 0 && !in->failed; left--) {
        g_autoptr(Layout) layout = layout_decode(in);
        const uint32_t stamp = wire_get_u32(in);
        const NotesId notes = notes_id_decode(in);
        Build *build = object_add_build(object, layout, stamp, &notes);
        build->first_dump = (int64_t)wire_get(in);
        build->last_dump = (int64_t)wire_get(in);
        decode_tallies(in, build, label_count);
    }
    if (wire_left(in) > 0)
        decode_codes(in, object);
    if (wire_left(in) > 0)
        decode_symbols(in, object);
    return object;
}
