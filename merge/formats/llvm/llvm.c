#include "merge/formats/llvm/names.h"
#include "merge/formats/llvm/shape.h"

#define LLVM_DIALECT(number, for_pgo)                                                 \
    {                                                                                 \
        .format = &llvm_format, .id = (number),                                       \
        .kinds = 1U << KIND_ARCS | 1U << KIND_CONDITIONS | 1U << KIND_INDIRECT_CALL | \
                 1U << KIND_TOPN | 1U << KIND_VTABLES,                                \
        .lists = LIST_UNCUT, .runs_limit = COUNT_MAX, .names_functions = true,        \
        .is_for_pgo = (for_pgo),                                                      \
    }

// Counters are placed by the front end, or in the IR.
static const Dialect front_end = LLVM_DIALECT(16, false);
static const Dialect in_ir = LLVM_DIALECT(17, true);

const Dialect *llvm_dialect(uint32_t version)
{
    return version & FLAG_IR ? &in_ir : &front_end;
}

static const Dialect *find_dialect(uint32_t id)
{
    return id == front_end.id ? &front_end : id == in_ir.id ? &in_ir : NULL;
}

ParseError llvm_read_version(uint64_t word, uint32_t oldest, uint32_t newest, uint32_t *version)
{
    const uint32_t number = (uint32_t)word;
    const uint32_t flags = (uint32_t)(word >> FLAG_SHIFT) & ALL_FLAGS;
    if (G_BYTE_ORDER != G_LITTLE_ENDIAN)
        return (ParseError){PARSE_UNMERGEABLE, UNMERGEABLE_BYTE_ORDER};
    if (number < oldest || number > newest)
        return (ParseError){PARSE_UNMERGEABLE, UNMERGEABLE_VERSION, number};
    if (flags & FLAG_TEMPORAL)
        return (ParseError){PARSE_UNMERGEABLE, UNMERGEABLE_TEMPORAL};
    if (flags & FLAG_CORRELATED)
        return (ParseError){PARSE_UNMERGEABLE, UNMERGEABLE_CORRELATED};
    if (flags & FLAG_MEMORY || word != version_word(number, flags))
        return (ParseError){PARSE_UNMERGEABLE, UNMERGEABLE_KIND};
    *version = number | flags;
    return NO_PARSE_ERROR;
}

static VersionText name_compiler(const Dialect *dialect, uint32_t version)
{
    static const char *const releases[] = {"14-17", "18", "19-22", "23"};
    const uint32_t number = version & VERSION_NUMBER;
    const char *kind = dialect->is_for_pgo ? "IR" : "front end";
    VersionText name;
    if (version & VERSION_INDEXED || number < RAW_OLDEST || number > RAW_NEWEST)
        g_snprintf(name.text, sizeof name.text, "LLVM index %u %s", number, kind);
    else
        g_snprintf(name.text, sizeof name.text, "LLVM %s %s", releases[number - RAW_OLDEST], kind);
    return name;
}

static bool has_sound_names(const Layout *layout)
{
    g_auto(NameTable) functions = {0};
    g_auto(NameTable) vtables = {0};
    return name_table_of_functions(&functions, layout) &&
           name_table_add(&vtables, layout_names(layout).vtables);
}

static bool can_hold(const Layout *layout)
{
    return layout_has_shapes(layout) && has_sound_names(layout);
}

bool modules_recognise(Span start)
{
    const uint64_t magics[] = {RAW_MAGIC, NARROW_RAW_MAGIC, INDEX_MAGIC,
                               GUINT64_SWAP_LE_BE(RAW_MAGIC), GUINT64_SWAP_LE_BE(NARROW_RAW_MAGIC)};
    for (size_t i = 0; start.size >= FORMAT_MAGIC_SIZE && i < G_N_ELEMENTS(magics); i++)
        if (memcmp(start.data, &magics[i], MIN(start.size, WORD)) == 0)
            return true;
    return false;
}

// Moves `*at` to the next module or the end. Zeros may come before either.
static ParseError parse_next(Counts *counts, Span file, size_t *at, bool is_continuous)
{
    if (file.size >= WORD && load_word(file.data) == INDEX_MAGIC) {
        *at = file.size;
        return index_parse(counts, file);
    }
    const ParseError error = raw_parse(counts, file, at, is_continuous);
    while (*at < file.size && file.data[*at] == 0)
        ++*at;
    return error;
}

ParseError modules_each(Span file, Counts *scratch, const ModuleVisitor *visitor)
{
    if (file.size > IMAGE_SIZE_MAX)
        return (ParseError){PARSE_TOO_LARGE};
    uint32_t count = 0;
    for (size_t at = 0; at < file.size; count++) {
        const size_t start = at;
        const ParseError error = parse_next(scratch, file, &at, visitor->is_continuous);
        if (error.kind)
            return error;
        if (!(visitor->is_known && visitor->is_known(scratch, visitor->context)) &&
            !has_sound_names(&scratch->layout))
            return (ParseError){PARSE_BAD_FUNCTION_NAMES, 0, start};
    }
    for (size_t at = 0, left = count; visitor->take && left > 0; left--) {
        if (count > 1)
            parse_next(scratch, file, &at, visitor->is_continuous);
        // One with only names is a program in which no mapped function is used. A report needs it.
        if (scratch->layout.function_count || layout_names(&scratch->layout).functions.size)
            visitor->take(scratch, visitor->context);
    }
    return NO_PARSE_ERROR;
}

static ParseError parse(Counts *counts, Span image)
{
    size_t at = 0;
    const ParseError error = parse_next(counts, image, &at, false);
    if (error.kind || at < image.size)
        return error.kind ? error : (ParseError){PARSE_SEVERAL_MODULES, 0, at};
    return has_sound_names(&counts->layout) ? NO_PARSE_ERROR
                                            : (ParseError){PARSE_BAD_FUNCTION_NAMES};
}

// The description of a module is any one of its images.
static bool parse_description(Counts *counts, Span image)
{
    g_auto(Counts) dumped = {0};
    if (parse(&dumped, image).kind)
        return false;
    counts_start(counts, &dumped.layout);
    counts->stamp = dumped.stamp;
    return true;
}

// What came from an index may call into any module, which a raw file cannot say. Readers of raw
// files go by the content, and take an index too.
static GBytes *write_file(const Tally *tally, uint32_t stamp)
{
    (void)stamp;
    if (!layout_has_shapes(tally->layout))
        return g_bytes_new(NULL, 0);
    return tally->layout->version & VERSION_INDEXED ? modules_write_index(&(IndexPart){tally}, 1)
                                                    : raw_write(tally);
}

const Format llvm_format = {
    .ending = ".profraw",
    .has_modules = true,
    .find_dialect = find_dialect,
    .compiler_name = name_compiler,
    .recognise = modules_recognise,
    .parse = parse,
    .parse_description = parse_description,
    .write = write_file,
    .can_hold = can_hold,
};
