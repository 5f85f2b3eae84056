#include "fs/base/debug_info.h"

#include "fs/base/log.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>

// libdw is loaded when it is needed. With the libraries that it brings, linking it would slow the
// start of every command.
#define LIBRARY "libdw.so.1"
#define EACH_CALL(DO)   \
    DO(begin_elf)       \
    DO(end)             \
    DO(get_units)       \
    DO(getsrclines)     \
    DO(getsrcfiles)     \
    DO(onesrcline)      \
    DO(lineaddr)        \
    DO(lineno)          \
    DO(linesrc)         \
    DO(lineendsequence) \
    DO(filesrc)         \
    DO(child)           \
    DO(siblingof)       \
    DO(tag)             \
    DO(ranges)          \
    DO(attr_integrate)  \
    DO(formstring)      \
    DO(formudata)       \
    DO(cu_die)

// NOLINTBEGIN(bugprone-macro-parentheses)
#define DECLARE(name) __typeof__(dwarf_##name) *name;
#define LOOK_UP(name) is_whole &= (dw.name = dlsym(library, "dwarf_" #name)) != NULL;
// NOLINTEND(bugprone-macro-parentheses)

static struct {
    EACH_CALL(DECLARE)
} dw;

static void *load_library(void *unused)
{
    (void)unused;
    void *library = dlopen(LIBRARY, RTLD_NOW);
    bool is_whole = library != NULL;
    if (library) {
        EACH_CALL(LOOK_UP)
    }
    if (!is_whole)
        say("samples get no lines without " LIBRARY ": %s", dlerror());
    return is_whole ? library : NULL;
}

typedef struct {
    AddressMap *map;
    const Layout *layout;
    GHashTable *sources; // a name as libdw has it -> the map's path
} DebugReader;

// One range of an entry's code. Start from {0}.
typedef struct {
    ptrdiff_t next;
    Dwarf_Addr base;
    uint32_t start, end;
} Extent;

// The linker gives the code that it has dropped the address 0, or one that is out of range.
static bool next_extent(const DebugReader *reader, Dwarf_Die *die, Extent *extent)
{
    const Layout *layout = reader->layout;
    Dwarf_Addr start;
    Dwarf_Addr end;
    while ((extent->next = dw.ranges(die, extent->next, &extent->base, &start, &end)) > 0) {
        if (start == 0 || end <= start || start - layout->code_start >= layout->code_size)
            continue;
        extent->start = (uint32_t)(start - layout->code_start);
        extent->end = (uint32_t)MIN(end - layout->code_start, layout->code_size);
        return true;
    }
    return false;
}

static const char *text_at(Dwarf_Die *die, unsigned name)
{
    return dw.formstring(dw.attr_integrate(die, name, &(Dwarf_Attribute){0}));
}

static const char *source_of(const DebugReader *reader, Dwarf_Die *unit, const char *name)
{
    const char *known = name ? g_hash_table_lookup(reader->sources, name) : NULL;
    if (known || !name)
        return known;
    const char *directory = *name == '/' ? "/" : text_at(unit, DW_AT_comp_dir);
    // With -ffile-prefix-map the directory may be relative, and then the name has it already.
    g_autofree char *path =
        directory && *directory == '/' ? g_canonicalize_filename(name, directory) : g_strdup(name);
    const char *tidy = path;
    while (g_str_has_prefix(tidy, "./"))
        tidy += strlen("./");
    known = address_map_text(reader->map, tidy);
    g_hash_table_insert(reader->sources, (char *)name, (char *)known);
    return known;
}

// After link-time optimisation, the attributes belong to another unit than the entry does.
static SourcePlace place_at(const DebugReader *reader, Dwarf_Die *die, unsigned file, unsigned line)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Word number;
    Dwarf_Die unit;
    Dwarf_Files *files;
    if (dw.formudata(dw.attr_integrate(die, line, &attribute), &number) != 0 ||
        dw.formudata(dw.attr_integrate(die, file, &attribute), &index) != 0 ||
        !dw.cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dw.getsrcfiles(&unit, &files, NULL) != 0)
        return (SourcePlace){NULL};
    return (SourcePlace){source_of(reader, &unit, dw.filesrc(files, index, NULL, NULL)),
                         (uint32_t)number};
}

static const char *name_of(const DebugReader *reader, Dwarf_Die *die)
{
    const char *name = text_at(die, DW_AT_linkage_name);
    name = name ? name : text_at(die, DW_AT_MIPS_linkage_name);
    return address_map_text(reader->map, name ? name : text_at(die, DW_AT_name));
}

// Returns whether it has code.
static bool describe_routine(const DebugReader *reader, Dwarf_Die *die)
{
    const AddressMap *map = reader->map;
    Extent extent = {0};
    const uint32_t index =
        next_extent(reader, die, &extent)
            ? address_map_stretch(map, address_map_find(map, extent.start))->routine
            : NOT_MAPPED;
    Routine *routine = index == NOT_MAPPED ? NULL : address_map_routine(map, index);
    if (routine && !routine->debug_name) {
        routine->debug_name = name_of(reader, die);
        routine->defined = place_at(reader, die, DW_AT_decl_file, DW_AT_decl_line);
    }
    return routine != NULL;
}

// Gives its index, or `outer` if it has no code or no name.
static uint32_t add_copy(const DebugReader *reader, Dwarf_Die *die, uint32_t outer)
{
    Extent extent = {0};
    const char *name = next_extent(reader, die, &extent) ? name_of(reader, die) : NULL;
    if (!name)
        return outer;
    const InlinedCopy copy = {name, place_at(reader, die, DW_AT_decl_file, DW_AT_decl_line),
                              place_at(reader, die, DW_AT_call_file, DW_AT_call_line), outer};
    const uint32_t index = reader->map->copies->len;
    g_array_append_val(reader->map->copies, copy);
    do
        address_map_put_copy(reader->map, extent.start, extent.end, index);
    while (next_extent(reader, die, &extent));
    return index;
}

// Where in the tree of entries the reader is.
typedef struct {
    uint32_t depth;
    uint32_t copy; // the innermost, or NOT_MAPPED
    bool has_code; // Copies in a function that the linker has dropped have meaningless addresses.
} Scope;

// A function of a local class lies within a type, and that within another function.
static void read_below(const DebugReader *reader, Dwarf_Die *parent, Scope outer)
{
    Dwarf_Die die;
    if (outer.depth == INLINING_DEPTH_MAX || dw.child(parent, &die) != 0)
        return;
    do {
        const int tag = dw.tag(&die);
        Scope scope = {outer.depth + 1, outer.copy, outer.has_code};
        if (tag == DW_TAG_subprogram)
            scope = (Scope){scope.depth, NOT_MAPPED, describe_routine(reader, &die)};
        else if (tag == DW_TAG_inlined_subroutine && outer.has_code)
            scope.copy = add_copy(reader, &die, outer.copy);
        read_below(reader, &die, scope);
    } while (dw.siblingof(&die, &die) == 0);
}

static uint64_t address_at(const DebugReader *reader, Dwarf_Lines *lines, size_t index)
{
    Dwarf_Addr address = 0;
    dw.lineaddr(dw.onesrcline(lines, index), &address);
    return address - MIN(address, reader->layout->code_start);
}

// libdw sorts the rows by address. Each reaches up to the next.
static void read_lines_in(const DebugReader *reader, Dwarf_Die *unit, Dwarf_Lines *lines,
                          size_t count, Extent extent)
{
    size_t first = 0;
    for (size_t above = count; first < above;) {
        const size_t middle = first + (above - first) / 2;
        if (address_at(reader, lines, middle) < extent.start)
            first = middle + 1;
        else
            above = middle;
    }
    for (size_t i = first; i + 1 < count && address_at(reader, lines, i) < extent.end; i++) {
        Dwarf_Line *row = dw.onesrcline(lines, i);
        bool is_end = true;
        int line = 0;
        if (dw.lineendsequence(row, &is_end) != 0 || is_end || dw.lineno(row, &line) != 0 ||
            line <= 0)
            continue;
        address_map_put_line(
            reader->map, (uint32_t)address_at(reader, lines, i),
            (uint32_t)MIN(address_at(reader, lines, i + 1), extent.end),
            (SourcePlace){source_of(reader, unit, dw.linesrc(row, NULL, NULL)), (uint32_t)line});
    }
}

static void read_unit(const DebugReader *reader, Dwarf_Die *unit)
{
    Dwarf_Lines *lines = NULL;
    size_t count = 0;
    Extent extent = {0};
    if (!next_extent(reader, unit, &extent))
        return;
    if (dw.getsrclines(unit, &lines, &count) == 0)
        do
            read_lines_in(reader, unit, lines, count, extent);
        while (next_extent(reader, unit, &extent));
    read_below(reader, unit, (Scope){.copy = NOT_MAPPED});
}

// libdw would open the file that dwz has moved shared entries to, whoever's that is.
static bool has_own_debug_info(Elf *elf)
{
    size_t names = 0;
    bool found = false;
    GElf_Shdr header;
    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *at = NULL; (at = elf_nextscn(elf, at)) && gelf_getshdr(at, &header);) {
        const char *name = elf_strptr(elf, names, header.sh_name);
        if (name && strstr(name, "debugaltlink"))
            return false;
        found |= name && g_str_has_suffix(name, "debug_info");
    }
    return found;
}

void debug_info_add(AddressMap *map, Elf *elf, const Layout *layout)
{
    static GOnce loading = G_ONCE_INIT;
    Dwarf *dwarf = has_own_debug_info(elf) && g_once(&loading, load_library, NULL)
                       ? dw.begin_elf(elf, DWARF_C_READ, NULL)
                       : NULL;
    if (!dwarf)
        return;
    g_autoptr(GHashTable) sources = g_hash_table_new(NULL, NULL);
    const DebugReader reader = {map, layout, sources};
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL; dw.get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
        if (die.addr)
            read_unit(&reader, &die);
    dw.end(dwarf);
}
