#include "fs/base/sampled_program.h"

#include "fs/base/debug_info.h"
#include "merge/base/digest.h"
#include "merge/base/wire.h"

enum { END_ROUNDING = 16 };     // The C library rounds the end of the code up by less than this.
#define STAMPS (UINT32_MAX / 2) // of either kind; 0 and UINT32_MAX mean other things

uint32_t sampled_program_stamp(Elf *elf)
{
    g_autoptr(GByteArray) hashes = g_byte_array_new();
    GElf_Shdr header;
    for (Elf_Scn *at = NULL; (at = elf_nextscn(elf, at)) && gelf_getshdr(at, &header);) {
        // Stripping may renumber the sections that dynamic symbols name.
        const bool counts = header.sh_flags & SHF_ALLOC && header.sh_type != SHT_DYNSYM;
        const Span content = counts ? elf_section_content(at) : (Span){NULL, 0};
        if (content.size)
            wire_put(hashes, fingerprint_of(content));
    }
    return (uint32_t)(fingerprint_of(span_of(hashes)) % STAMPS) * 2 + 1;
}

uint32_t sampled_stamp_of_time(int64_t linked)
{
    return (uint32_t)((uint64_t)linked % STAMPS) * 2 + 2;
}

bool sampled_program_fits(Elf *elf, const Layout *layout)
{
    for (ElfSymbols symbols = elf_symbols_start(elf); elf_symbols_next(&symbols);)
        if (g_str_equal(symbols.name, "etext"))
            return layout->code_start + layout->code_size - symbols.entry.st_value < END_ROUNDING;
    return false;
}

// Where a function starts, or a section of code. Each reaches up to the next.
typedef struct {
    uint32_t start, section_end;
    enum { RANK_GLOBAL, RANK_WEAK, RANK_LOCAL, RANK_SECTION } rank;
    const char *name, *file;
} Label;

// Of several names for one address, the first is the one that people know.
static int by_start(gconstpointer a, gconstpointer b)
{
    const Label *x = a;
    const Label *y = b;
    if (x->start != y->start)
        return COMPARE(x->start, y->start);
    if (x->rank != y->rank)
        return COMPARE(x->rank, y->rank);
    const int order = COMPARE(strspn(x->name, "_"), strspn(y->name, "_"));
    return order ? order : strcmp(x->name, y->name);
}

static void add_label(GArray *labels, const Layout *layout, const GElf_Shdr *section,
                      uint64_t address, Label label)
{
    if (!(section->sh_flags & SHF_EXECINSTR) || address - section->sh_addr >= section->sh_size ||
        address - layout->code_start >= layout->code_size || !label.name || !*label.name)
        return;
    label.start = (uint32_t)(address - layout->code_start);
    label.section_end =
        (uint32_t)MIN(section->sh_addr + section->sh_size - layout->code_start, layout->code_size);
    g_array_append_val(labels, label);
}

static GArray *list_labels(Elf *elf, const Layout *layout)
{
    GArray *labels = g_array_new(FALSE, FALSE, sizeof(Label));
    GElf_Shdr header;
    size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *at = NULL; (at = elf_nextscn(elf, at)) && gelf_getshdr(at, &header);)
        add_label(labels, layout, &header, header.sh_addr,
                  (Label){.rank = RANK_SECTION, elf_strptr(elf, names, header.sh_name), ""});
    for (ElfSymbols symbols = elf_symbols_start(elf); elf_symbols_next(&symbols);) {
        const unsigned type = GELF_ST_TYPE(symbols.entry.st_info);
        const unsigned binding = GELF_ST_BIND(symbols.entry.st_info);
        const bool is_code = type == STT_FUNC || type == STT_GNU_IFUNC ||
                             (type == STT_NOTYPE && binding != STB_LOCAL);
        const Label label = {.rank = binding == STB_GLOBAL ? RANK_GLOBAL
                                     : binding == STB_WEAK ? RANK_WEAK
                                                           : RANK_LOCAL,
                             symbols.name,
                             symbols.file};
        if (is_code && gelf_getshdr(elf_getscn(elf, symbols.entry.st_shndx), &header))
            add_label(labels, layout, &header, symbols.entry.st_value, label);
    }
    g_array_sort(labels, by_start);
    return labels;
}

// The length of a symbol without what marks a part or a variant of a function.
static size_t length_of_whole(const char *symbol)
{
    static const char *const marks[] = {".cold",        ".part.",      ".constprop.", ".isra.",
                                        ".specialized", ".localalias", ".llvm."};
    size_t length = strlen(symbol);
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
        const char *mark = strstr(symbol + 1, marks[i]);
        if (mark && mark[-1] != '.') // Rust writes :: as two dots.
            length = MIN(length, (size_t)(mark - symbol));
    }
    return length;
}

// `known` has one more than the index of each routine, by symbol and file.
static uint32_t routine_for(AddressMap *map, GHashTable *known, const Label *label)
{
    g_autofree char *whole = g_strndup(label->name, length_of_whole(label->name));
    g_autofree char *key = g_strconcat(whole, "\n", label->file, NULL);
    g_autofree char *global = g_strconcat(whole, "\n", NULL);
    const void *found = g_hash_table_lookup(known, key);
    if (!found && !g_str_equal(whole, label->name))
        found = g_hash_table_lookup(known, global);
    if (found)
        return GPOINTER_TO_UINT(found) - 1;
    whole[elf_symbol_unnumbered(whole)] = '\0';
    const Routine routine = {address_map_text(map, whole),
                             *label->file ? address_map_text(map, label->file) : NULL};
    g_array_append_val(map->routines, routine);
    g_hash_table_insert(known, g_steal_pointer(&key), GUINT_TO_POINTER(map->routines->len));
    return map->routines->len - 1;
}

// Parts come last, so that they find their functions.
static void put_routines(AddressMap *map, const GArray *labels)
{
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const Label *all = (const Label *)(void *)labels->data;
    for (int parts = 0; parts < 2; parts++) {
        for (guint i = 0, next = 0; i < labels->len; i = next) {
            while (next < labels->len && all[next].start == all[i].start)
                next++;
            const uint32_t end = next < labels->len ? all[next].start : UINT32_MAX;
            if ((all[i].name[length_of_whole(all[i].name)] != '\0') == parts)
                address_map_put_routine(map, all[i].start, MIN(end, all[i].section_end),
                                        routine_for(map, known, &all[i]));
        }
    }
}

AddressMap *sampled_program_map(Elf *elf, const Layout *layout)
{
    AddressMap *map = address_map_new();
    g_autoptr(GArray) labels = list_labels(elf, layout);
    put_routines(map, labels);
    address_map_finish(map);
    debug_info_add(map, elf, layout);
    address_map_finish(map);
    g_array_set_size(map->ranges, 0);
    return map;
}
