#include "merge/coverage/describe.h"

#include "merge/base/digest.h"
#include "merge/coverage/bytecode.h"
#include "merge/coverage/elf_symbols.h"
#include "merge/coverage/linked_code.h"
#include "merge/coverage/machine_hash.h"
#include "merge/coverage/source_text.h"

// Editing these is rare, and the object file would still tell.
#define SYSTEM_SOURCES "/usr/"

// The datum for all that any code may reach without naming it.
#define ANONYMOUS ""

typedef struct {
    uint32_t first, last;
} LineRange;

typedef struct {
    const CompilerOutput *output;
    const NotesFormat *format;
    MachineCode *machine;
    Code *code;
    GHashTable *by_name; // name -> CodeFunction
    GHashTable *texts;   // source -> SourceText, or NULL if it could not be read
    size_t root_length;  // of the start of CompilerOutput.directory that its sources share
    LineRange *touched;  // for each function, in its own source
    GArray *data;        // of CodeDatum
    uint64_t whole;      // a sum, so that the order of the pieces does not matter

    // For the function that is being hashed.
    const SourceText *text;
    LineRange lines;
    bool used_line;
} Describer;

static uint64_t hash_pair(uint64_t a, uint64_t b)
{
    const uint64_t pair[] = {GUINT64_TO_LE(a), GUINT64_TO_LE(b)};
    return fingerprint_of((Span){(const uint8_t *)pair, sizeof pair});
}

static uint64_t hash_symbol(const char *name)
{
    return fingerprint_of((Span){(const uint8_t *)name, symbol_length_unnumbered(name)});
}

static void free_text(void *text)
{
    if (text)
        source_text_free(text);
}

static const SourceText *text_of(const Describer *describer, const char *source)
{
    void *text = NULL;
    if (g_hash_table_lookup_extended(describer->texts, source, NULL, &text))
        return text;
    const CompilerOutput *output = describer->output;
    const bool is_own = !g_str_has_prefix(source, SYSTEM_SOURCES) ||
                        g_str_has_prefix(output->directory, SYSTEM_SOURCES);
    GBytes *bytes = is_own ? output->read_source(source, output->context) : NULL;
    text = bytes ? source_text_new(bytes) : NULL;
    g_hash_table_insert(describer->texts, (char *)source, text);
    return text;
}

static void widen(uint32_t block, LineRelation relation, uint32_t line, void *context)
{
    (void)block, (void)relation;
    LineRange *range = context;
    *range = (LineRange){MIN(range->first, line), MAX(range->last, line)};
}

static uint32_t hash_graph(const Graph *graph)
{
    g_autoptr(GByteArray) out = g_byte_array_new();
    WireBatch batch = {.out = out};
    for (uint32_t i = 0; i < graph->arc_count; i++) {
        const Arc *arc = &graph->arcs[i];
        wire_batch_put(&batch, arc->from);
        wire_batch_put(&batch, (uint64_t)arc->to << 2 | (uint64_t)arc->counted << 1 | arc->fake);
    }
    wire_batch_flush(&batch);
    return (uint32_t)fingerprint_of(span_of(out));
}

static void describe_function(Describer *describer, uint32_t index, Graph *graph)
{
    const Notes *notes = describer->output->notes;
    const NotesFunction *named = &g_array_index(notes->functions, NotesFunction, index);
    CodeFunction *function = &describer->code->functions[index];
    const bool has_graph = notes_read_graph(notes, named, graph);
    *function = (CodeFunction){fingerprint_of(span_of_text(named->name)),
                               named->key,
                               named->line_checksum,
                               named->cfg_checksum,
                               has_graph ? graph->counter_count : 0,
                               hash_graph(graph)};
    g_hash_table_insert(describer->by_name, (char *)named->name, function);
    describer->whole += hash_pair(function->name, function->graph);
    if (!describer->machine)
        return;
    LineRange *touched = &describer->touched[index];
    *touched = (LineRange){named->line, MAX(named->line, named->last_line)};
    const SourceText *text = text_of(describer, named->source);
    if (!text)
        return;
    notes_each_line(notes, named, named->source, widen, touched);
    // The lines of what the compiler makes up lie all over the file.
    if (!named->artificial && !describer->format->is_made_up(named->name))
        function->text = (uint32_t)source_text_hash(
            text, named->line, named->last_line ? named->last_line : touched->last);
}

static uint64_t disguise_line(uint32_t number, void *context)
{
    Describer *describer = context;
    if (number < describer->lines.first || number > describer->lines.last ||
        !source_text_may_use_line_number(describer->text, number))
        return 0;
    describer->used_line = true;
    return source_text_hash(describer->text, describer->lines.first, number);
}

// A source may lie anywhere, and still be named in an assertion.
static size_t disguise_path(const char *text, void *context)
{
    const Describer *describer = context;
    const char *slash = strrchr(text, '/');
    if (slash && g_ptr_array_find_with_equal_func(describer->output->notes->sources, text,
                                                  g_str_equal, NULL))
        return (size_t)(slash + 1 - text);
    const size_t length = describer->root_length;
    const bool in_root = length && strncmp(text, describer->output->directory, length) == 0 &&
                         (text[length] == '/' || !text[length]);
    return in_root ? length : 0;
}

static size_t find_root_length(const CompilerOutput *output)
{
    const char *directory = output->directory;
    size_t length = strlen(directory);
    FOR_EACH (const char, source, output->notes->sources) {
        size_t shared = length;
        while (shared > 0 && (strncmp(source, directory, shared) != 0 || source[shared] != '/' ||
                              (directory[shared] && directory[shared] != '/')))
            shared--;
        length = shared ? shared : length;
    }
    return length;
}

// A clone, or a function's cold part, has the function's name and then a dot.
static CodeFunction *function_of(const Describer *describer, const Piece *piece)
{
    CodeFunction *function = g_hash_table_lookup(describer->by_name, piece->name);
    g_autofree char *stem = function ? NULL : g_strndup(piece->name, strcspn(piece->name, "."));
    return !piece->is_code ? NULL
           : function      ? function
                           : g_hash_table_lookup(describer->by_name, stem);
}

static void add_code(Describer *describer, const Piece *piece, CodeFunction *function,
                     uint64_t names)
{
    const size_t index = (size_t)(function - describer->code->functions);
    const NotesFunction *named =
        &g_array_index(describer->output->notes->functions, NotesFunction, index);
    describer->text = text_of(describer, named->source);
    describer->lines = describer->touched[index];
    describer->used_line = false;
    Disguises disguises = {describer->text ? disguise_line : NULL, disguise_path, describer};
    uint64_t hash = machine_code_hash(describer->machine, piece, &disguises);
    function->machine += (uint32_t)hash_pair(names, hash);
    // The whole must not depend on the sources, which may be gone or edited.
    disguises.line = NULL;
    if (describer->used_line)
        hash = machine_code_hash(describer->machine, piece, &disguises);
    describer->whole += hash_pair(names, hash);
}

static void add_datum(Describer *describer, const char *name, uint64_t hash, bool may_vanish)
{
    const CodeDatum datum = {hash_symbol(name), (uint32_t)hash, may_vanish};
    g_array_append_val(describer->data, datum);
    describer->whole += hash_pair(datum.name, hash);
}

// `count` pieces are one under several names.
static void add_piece(Describer *describer, const Piece *pieces, guint count)
{
    uint64_t names = 0;
    for (guint i = 0; i < count; i++)
        names += hash_symbol(pieces[i].name);
    bool has_function = false;
    for (guint i = 0; i < count; i++) {
        CodeFunction *function = function_of(describer, &pieces[i]);
        if (function)
            add_code(describer, &pieces[i], function, names);
        has_function |= function != NULL;
    }
    for (guint i = 0; i < count && !has_function; i++)
        if (!describer->format->is_runtimes(pieces[i].name))
            add_datum(describer, pieces[i].is_in_list ? ANONYMOUS : pieces[i].name,
                      machine_code_hash(describer->machine, &pieces[i],
                                        &(Disguises){NULL, disguise_path, describer}),
                      !pieces[i].is_in_list && (pieces[i].is_weak || pieces[i].is_code));
}

static void drop_uncounted(const Describer *describer)
{
    const GArray *pieces = machine_code_pieces(describer->machine);
    g_autoptr(GHashTable) counted = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < pieces->len; i++) {
        const char *name =
            describer->format->counted_function(g_array_index(pieces, Piece, i).name);
        if (name)
            g_hash_table_add(counted, g_hash_table_lookup(describer->by_name, name));
    }
    for (uint32_t i = 0; i < describer->code->function_count && g_hash_table_size(counted); i++)
        if (!g_hash_table_contains(counted, &describer->code->functions[i]))
            describer->code->functions[i].counters = 0;
}

static int by_name(gconstpointer a, gconstpointer b)
{
    return COMPARE(((const CodeDatum *)a)->name, ((const CodeDatum *)b)->name);
}

// Static variables of different functions can have the same name, and then count as one.
static void keep_data(const Describer *describer)
{
    Code *code = describer->code;
    g_array_sort(describer->data, by_name);
    code->data = g_renew(CodeDatum, code->data, describer->data->len);
    for (guint i = 0; i < describer->data->len; i++) {
        const CodeDatum *datum = &g_array_index(describer->data, CodeDatum, i);
        if (code->datum_count && code->data[code->datum_count - 1].name == datum->name)
            code->data[code->datum_count - 1].content += datum->content;
        else
            code->data[code->datum_count++] = *datum;
    }
}

static void describe_object_file(Describer *describer)
{
    const GArray *pieces = machine_code_pieces(describer->machine);
    for (guint first = 0, end = 0; first < pieces->len; first = end) {
        const Piece *piece = &g_array_index(pieces, Piece, first);
        while (end < pieces->len && g_array_index(pieces, Piece, end).section == piece->section &&
               g_array_index(pieces, Piece, end).offset == piece->offset)
            end++;
        add_piece(describer, piece, end - first);
    }
    // A new constructor runs without any function calling it.
    static const char *const lists[] = {".init_array", ".fini_array", ".preinit_array", ".ctors",
                                        ".dtors"};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        add_datum(
            describer, lists[i],
            machine_code_hash_targets(describer->machine, lists[i], describer->format->is_runtimes),
            false);
    add_datum(describer, ANONYMOUS, machine_code_hash_rest(describer->machine), false);
    drop_uncounted(describer);
    keep_data(describer);
    describer->code->whole = describer->whole | 1;
}

// The compiler writes the notes first, so the object file may still be that of the last
// compilation.
static bool has_stamp(Span object_file, const Notes *notes)
{
    const uint32_t stamp = notes->swapped ? GUINT32_SWAP_LE_BE(notes->stamp) : notes->stamp;
    return notes->dialect->stamp_is_a_hash || notes->functions->len == 0 ||
           memmem(object_file.data, object_file.size, &stamp, sizeof stamp);
}

// Without machine code in an object file, other output can still show that something has changed,
// as by a macro. It cannot show that nothing has, so `whole` stays 0. Paths cannot be taken out of
// it, so the name of a clue is such that only a compilation in the same place has it too.
static void add_clue(uint64_t name, uint32_t content, void *context)
{
    const Describer *describer = context;
    const GPtrArray *sources = describer->output->notes->sources;
    const uint64_t place =
        hash_pair(fingerprint_of(span_of_text(describer->output->directory)),
                  sources->len ? fingerprint_of(span_of_text(sources->pdata[0])) : 0);
    g_array_append_val(describer->data, ((CodeDatum){hash_pair(place, name), content, true}));
}

static void describe_program(Describer *describer)
{
    const CompilerOutput *output = describer->output;
    const Notes *notes = output->notes;
    // A stamp that is a hash does not tell the program from an earlier one.
    if (notes->dialect->stamp_is_a_hash ? output->is_older : !has_stamp(output->program, notes))
        return;
    libelf_prepare();
    g_autoptr(Elf) elf = elf_memory((char *)output->program.data, output->program.size);
    g_autoptr(LinkedCode) linked = linked_code_open(elf);
    for (uint32_t i = 0; i < describer->code->function_count; i++)
        describer->code->functions[i].machine = linked_code_hash_function(
            linked, g_array_index(notes->functions, NotesFunction, i).name, NULL, 0, 0);
    linked_code_each_variable(linked, describer->format->is_runtimes, add_clue, describer);
    keep_data(describer);
}

static void describe_bytecode(Describer *describer)
{
    const CompilerOutput *output = describer->output;
    const uint64_t hash = output->is_older ? 0 : bytecode_hash(output->object_file);
    if (hash)
        add_clue(0, (uint32_t)hash, describer);
    keep_data(describer);
}

Code *code_describe(const CompilerOutput *output)
{
    const Notes *notes = output->notes;
    Code *code = code_new(notes->functions->len, 0, notes->sources->len);
    code->dialect = notes->dialect;
    code->version = notes->version;
    for (uint32_t i = 0; output->source_hashes && i < code->source_count; i++)
        code->sources[i] = output->source_hashes[i];
    g_autoptr(MachineCode) machine =
        output->object_file.size ? machine_code_open(output->object_file) : NULL;
    code->notes_are_older = machine && !has_stamp(output->object_file, notes);

    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) texts = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_text);
    g_autofree LineRange *touched = g_new0(LineRange, code->function_count);
    g_autoptr(GArray) data = g_array_new(FALSE, FALSE, sizeof(CodeDatum));
    Describer describer = {output,
                           notes->dialect->format->notes,
                           code->notes_are_older ? NULL : machine,
                           code,
                           by_name,
                           texts,
                           find_root_length(output),
                           touched,
                           data,
                           notes->version};
    Graph graph = {0};
    for (uint32_t i = 0; i < code->function_count; i++)
        describe_function(&describer, i, &graph);
    g_free(graph.arcs);
    if (describer.machine)
        describe_object_file(&describer);
    else if (output->program.size)
        describe_program(&describer);
    else if (output->object_file.size && !machine)
        describe_bytecode(&describer);
    code_seal(code);
    return code;
}

char *name_of_object_file(const char *notes)
{
    const char *dot = strrchr(notes, '.');
    return g_strdup_printf("%.*s.o", (int)(dot ? (size_t)(dot - notes) : strlen(notes)), notes);
}

GPtrArray *names_of_program(const char *notes)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    const char *name = last_component(notes);
    const char *dot = strrchr(name, '.');
    for (const char *end = dot; end && end > name; end--)
        if (end == dot || *end == '-')
            g_ptr_array_add(names, g_strndup(notes, (size_t)(end - notes)));
    if (g_str_has_prefix(name, "a-"))
        g_ptr_array_add(names, g_strdup_printf("%.*sa.out", (int)(name - notes), notes));
    return names;
}
