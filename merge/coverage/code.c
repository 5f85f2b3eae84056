#include "merge/coverage/code.h"

#include "merge/base/digest.h"

Code *code_new(uint32_t functions, uint32_t data, uint32_t sources)
{
    Code *code = g_atomic_rc_box_new0(Code);
    *code = (Code){.function_count = functions,
                   .datum_count = data,
                   .source_count = sources,
                   .functions = g_new0(CodeFunction, functions),
                   .data = g_new0(CodeDatum, data),
                   .sources = g_new0(uint64_t, sources)};
    return code;
}

void code_seal(Code *code)
{
    g_autoptr(GByteArray) encoded = g_byte_array_new();
    code_encode(code, encoded);
    code->id = fingerprint_of(span_of(encoded));
}

Code *code_ref(const Code *code)
{
    return code ? g_atomic_rc_box_acquire((Code *)code) : NULL;
}

static void code_clear(void *data)
{
    Code *code = data;
    g_free(code->functions);
    g_free(code->data);
    g_free(code->sources);
}

void code_unref(Code *code)
{
    if (code)
        g_atomic_rc_box_release_full(code, code_clear);
}

void code_encode(const Code *code, GByteArray *out)
{
    WireBatch batch = {.out = out};
    const uint64_t head[] = {code->function_count, code->datum_count, code->source_count,
                             code->dialect->id,    code->version,     code->whole,
                             code->notes_are_older};
    for (size_t i = 0; i < G_N_ELEMENTS(head); i++)
        wire_batch_put(&batch, head[i]);
    for (const CodeFunction *f = code->functions; f && f < code->functions + code->function_count;
         f++) {
        const uint64_t fields[] = {f->name,     f->key,   f->line_checksum, f->cfg_checksum,
                                   f->counters, f->graph, f->text,          f->machine};
        for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
            wire_batch_put(&batch, fields[i]);
    }
    for (uint32_t i = 0; i < code->datum_count; i++) {
        wire_batch_put(&batch, code->data[i].name);
        wire_batch_put(&batch, (uint64_t)code->data[i].content << 1 | code->data[i].may_vanish);
    }
    for (uint32_t i = 0; i < code->source_count; i++)
        wire_batch_put(&batch, code->sources[i]);
    if (code->dialect->format->has_modules) {
        wire_batch_put(&batch, code->names_hash);
        wire_batch_put(&batch, code->mapping_checksum);
        wire_batch_put(&batch, code->has_newer_source);
    }
    wire_batch_flush(&batch);
}

static void decode_function(Wire *in, CodeFunction *function)
{
    function->name = wire_get(in);
    function->key = wire_get(in);
    function->line_checksum = wire_get_u32(in);
    function->cfg_checksum = wire_get_u32(in);
    function->counters = wire_get_u32(in);
    function->graph = wire_get_u32(in);
    function->text = wire_get_u32(in);
    function->machine = wire_get_u32(in);
}

Code *code_decode(Wire *in)
{
    const uint8_t *start = in->at;
    const uint32_t functions = wire_get_length(in);
    const uint32_t data = wire_get_length(in);
    g_autoptr(Code) code = code_new(functions, data, wire_get_length(in));
    code->dialect = format_find_dialect(wire_get_u32(in));
    code->version = wire_get_u32(in);
    code->whole = wire_get(in);
    code->notes_are_older = wire_get_up_to(in, 1);
    uint64_t counters = 0;
    for (uint32_t i = 0; i < functions; i++) {
        decode_function(in, &code->functions[i]);
        counters += code->functions[i].counters;
    }
    for (uint32_t i = 0; i < data; i++) {
        code->data[i].name = wire_get(in);
        const uint64_t content = wire_get(in);
        code->data[i].content = (uint32_t)(content >> 1);
        code->data[i].may_vanish = content & 1;
    }
    for (uint32_t i = 0; i < code->source_count; i++)
        code->sources[i] = wire_get(in);
    const bool is_of_module = code->dialect && code->dialect->format->has_modules;
    if (is_of_module) {
        code->names_hash = wire_get(in);
        code->mapping_checksum = wire_get(in);
        code->has_newer_source = wire_get_up_to(in, 1);
    }
    if (!code->dialect || !(code->dialect->format->notes || is_of_module) ||
        functions > FUNCTIONS_MAX || counters > COUNTERS_MAX)
        wire_fail(in);
    if (in->failed)
        return NULL;
    code->id = fingerprint_of((Span){start, (size_t)(in->at - start)});
    return g_steal_pointer(&code);
}

// A variable that is new matters only to code that uses it, and that code has changed too.
bool code_data_changed(const Code *before, const Code *after)
{
    uint32_t at = 0;
    for (uint32_t i = 0; i < before->datum_count; i++) {
        const CodeDatum *old = &before->data[i];
        while (at < after->datum_count && after->data[at].name < old->name)
            at++;
        const bool is_there = at < after->datum_count && after->data[at].name == old->name;
        if (is_there ? after->data[at].content != old->content : !old->may_vanish)
            return true;
    }
    return false;
}

static bool is_same_function(const CodeFunction *a, const CodeFunction *b)
{
    return a->machine == b->machine && (a->text == b->text || !a->text || !b->text);
}

// Where there was no object file, `machine` is from the linked program, or 0.
static bool is_relinked_otherwise(const Code *before, const Code *after, const CodeFunction *old,
                                  const CodeFunction *new)
{
    return !before->whole && !after->whole && old->machine && new->machine &&
           old->machine != new->machine;
}

bool code_clues_differ(const Code *a, const Code *b)
{
    return a && b && !a->whole && !b->whole && code_data_changed(a, b);
}

bool codes_were_linked_otherwise(const Code *a, const Code *b)
{
    for (uint32_t i = 0; a && b && i < MIN(a->function_count, b->function_count); i++)
        if (a->functions[i].name == b->functions[i].name &&
            is_relinked_otherwise(a, b, &a->functions[i], &b->functions[i]))
            return true;
    return code_clues_differ(a, b);
}

uint32_t *code_follow_functions(const Code *before, const Code *after, bool same_sources)
{
    const bool comparable = codes_are_comparable(before, after);
    const bool all_same = comparable ? before->whole == after->whole : same_sources;
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (uint32_t i = 0; i < after->function_count; i++)
        g_hash_table_add(by_name, &after->functions[i]); // Its name comes first.
    uint32_t *indexes = g_new(uint32_t, before->function_count);
    for (uint32_t i = 0; i < before->function_count; i++) {
        const CodeFunction *old = &before->functions[i];
        const CodeFunction *new = g_hash_table_lookup(by_name, &old->name);
        const bool same = new && old->graph == new->graph && old->counters == new->counters &&
                          !is_relinked_otherwise(before, after, old, new) &&
                          (all_same || (comparable && is_same_function(old, new)));
        indexes[i] = same ? (uint32_t)(new - after->functions) : FUNCTION_CHANGED;
    }
    return indexes;
}

bool code_has_counters(const Code *code)
{
    for (uint32_t i = 0; i < code->function_count; i++)
        if (code->functions[i].counters)
            return true;
    return false;
}
