#include "merge/coverage/module_code.h"

#include "merge/base/digest.h"
#include "merge/coverage/linked_code.h"
#include "merge/coverage/module_keys.h"
#include "merge/coverage/sources.h"

typedef struct {
    const Mapping *mapping;
    LinkedCode *machine;
    uint64_t machine_hash;
    Code *code;
    // By name. `owner` is the content, and `value` whether the datum may vanish.
    KeyedList data;
} Describer;

static int by_key(const void *key, const void *function)
{
    return COMPARE(*(const uint64_t *)key, ((const CodeFunction *)function)->key);
}

// A function without regions has counters too, so there is one for each name.
static Code *list_functions(const Mapping *mapping)
{
    const KeyedList *keys = &mapping->keys;
    Code *code = code_new(keys->count, 0, mapping->sources->len);
    code->function_count = 0;
    for (uint32_t i = 0; i < keys->count; i = keyed_run_end(keys->items, keys->count, i))
        code->functions[code->function_count++] =
            (CodeFunction){keys->items[i].key, keys->items[i].key};
    return code;
}

// Where the last of its own regions ends. Those of the macros that it uses lie elsewhere.
static uint64_t end_of(const Mapping *mapping, const MappedFunction *function)
{
    const Region *regions = mapped_function_body(mapping, function);
    uint64_t end = regions->end;
    for (uint32_t r = 1; r < function->region_count; r++)
        if (regions[r].source == regions->source &&
            line_of_place(regions[r].end) <= function->last_line)
            end = MAX(end, regions[r].end);
    return end;
}

static void describe_function(const Describer *describer, const MappedFunction *mapped,
                              const SourceText *text, uint64_t text_hash)
{
    const Code *code = describer->code;
    CodeFunction *function =
        bsearch(&mapped->key, code->functions, code->function_count, sizeof *function, by_key);
    if (!mapped_function_has_code(mapped))
        return;
    // Programs can have several static functions of one name.
    function->counters++;
    function->line_checksum = (uint32_t)(mapped->hash >> 32);
    function->cfg_checksum = (uint32_t)mapped->hash;
    function->graph += function->line_checksum ^ function->cfg_checksum;
    function->text += (uint32_t)text_hash;
    function->machine += linked_code_hash_function(
        describer->machine, mapped->symbol, text,
        line_of_place(mapped_function_body(describer->mapping, mapped)->start), mapped->last_line);
}

// A declaration is known by its text, so a new one changes nothing, and an edited one is gone.
static void add_declaration(uint64_t hash, void *describer)
{
    keyed_add(&((Describer *)describer)->data, (Keyed){hash});
}

static void add_variable(uint64_t name, uint32_t content, void *describer)
{
    keyed_add(&((Describer *)describer)->data, (Keyed){name, content, true});
}

static size_t offset_of(const SourceText *text, uint64_t place)
{
    return source_text_offset(text, line_of_place(place), (uint32_t)place);
}

// `functions` are those of one source, by their start. The text between them is data, but for what
// leads up to each function's body.
static void describe_text(Describer *describer, const SourceText *text, const Keyed *functions,
                          uint32_t count)
{
    size_t done = 0;
    TextRange last = {0, 0}; // Instances of a template share it.
    size_t head = 0;
    uint64_t hash = 0;
    for (uint32_t i = 0; i < count; i++) {
        const MappedFunction *mapped = mapped_function_at(describer->mapping, functions[i].value);
        const TextRange body = {offset_of(text, functions[i].key),
                                offset_of(text, end_of(describer->mapping, mapped))};
        if (i == 0 || body.start != last.start)
            head = body.start < done
                       ? body.start
                       : source_text_each_declaration(text, (TextRange){done, body.start},
                                                      add_declaration, describer);
        if (i == 0 || body.start != last.start || body.end != last.end)
            hash = source_text_hash_range(text, (TextRange){head, body.end});
        describe_function(describer, mapped, text, hash);
        done = MAX(done, body.end);
        last = body;
    }
    const size_t rest =
        source_text_each_declaration(text, (TextRange){done, SIZE_MAX}, add_declaration, describer);
    add_declaration(source_text_hash_range(text, (TextRange){rest, SIZE_MAX}), describer);
}

static void describe_source(Describer *describer, uint32_t source, FoundSource found,
                            KeyedList *functions)
{
    g_autoptr(SourceText) text = found.text ? source_text_new(found.text) : NULL;
    describer->code->has_newer_source |= found.is_newer;
    if (!text || found.is_newer) {
        for (uint32_t i = 0; i < functions->count; i++)
            describe_function(describer,
                              mapped_function_at(describer->mapping, functions->items[i].value),
                              NULL, 0);
        return;
    }
    describer->code->sources[source] = fingerprint_of(span_of_bytes(found.text));
    keyed_sort(functions->items, functions->count);
    describe_text(describer, text, functions->items, functions->count);
}

static void describe_sources(Describer *describer, SourceFinder *find, void *context)
{
    const Mapping *mapping = describer->mapping;
    g_autofree KeyedList *functions = g_new0(KeyedList, mapping->sources->len);
    for (guint f = 0; f < mapping->functions->len; f++) {
        const Region *body = mapped_function_body(mapping, mapped_function_at(mapping, f));
        keyed_add(&functions[body->source], (Keyed){body->start, 0, f});
    }
    for (guint s = 0; s < mapping->sources->len; s++) {
        const char *path = mapping->sources->pdata[s];
        describe_source(describer, s,
                        path_is_the_systems(path) ? (FoundSource){0} : find(path, context),
                        &functions[s]);
        g_free(functions[s].items);
    }
}

// A binary that differs although no source does has changed in some way that nothing here sees. So
// has any new one, where the text that was compiled is not known.
static void add_doubts(Describer *describer)
{
    const Code *code = describer->code;
    uint64_t sources = 0;
    for (uint32_t s = 0; s < code->source_count; s++)
        sources += code->sources[s];
    add_variable(sources, (uint32_t)describer->machine_hash, describer);
    if (code->has_newer_source)
        add_declaration(code->whole, describer);
}

static void keep_data(Describer *describer)
{
    Code *code = describer->code;
    const KeyedList *data = &describer->data;
    keyed_sort(data->items, data->count);
    code->data = g_renew(CodeDatum, code->data, data->count);
    for (uint32_t i = 0; i < data->count; i++) {
        const Keyed item = data->items[i];
        if (i > 0 && item.key == data->items[i - 1].key)
            code->data[code->datum_count - 1].content += item.owner;
        else
            code->data[code->datum_count++] = (CodeDatum){item.key, item.owner, item.value};
    }
    g_free(data->items);
}

Code *module_code_describe(const Mapping *mapping, Elf *elf, SourceFinder *find, void *context)
{
    g_autoptr(LinkedCode) machine = linked_code_open(elf);
    Code *code = list_functions(mapping);
    Describer describer = {mapping, machine, linked_code_hash_whole(machine), code};
    code->dialect = mapping->dialect;
    code->whole = (describer.machine_hash + mapping->checksum) | 1;
    code->names_hash = mapping->names_hash;
    code->mapping_checksum = mapping->checksum;
    describe_sources(&describer, find, context);
    linked_code_each_variable(machine, NULL, add_variable, &describer);
    add_doubts(&describer);
    keep_data(&describer);
    code_seal(code);
    return code;
}

bool module_code_fits(const Code *code, const Layout *layout)
{
    if (code->names_hash != module_names_hash(layout))
        return false;
    const KeyedList keys = module_keys(layout);
    bool fits = true;
    for (uint32_t f = 0; fits && f < code->function_count; f++) {
        const CodeFunction *function = &code->functions[f];
        fits = !function->counters ||
               module_agrees_on(layout, &keys, function->key,
                                key_of_pair(function->line_checksum, function->cfg_checksum));
    }
    g_free(keys.items);
    return fits;
}
