#include "tools/preload/symbols.h"

#include "tools/preload/modules.h"
#include "tools/preload/system.h"

// glibc's and musl's names for the list of what is loaded.
#pragma weak _r_debug
extern struct r_debug *_dl_debug_addr __attribute__((weak));

enum { HIDDEN_VERSION = 0x8000, ADDRESS_BITS = 8 * sizeof(ElfW(Addr)) };

typedef struct {
    const ElfW(Sym) * symbols;
    const char *names;
    const ElfW(Half) * versions;
} ExportTable;

static bool defines(const ExportTable *table, uint32_t index, const char *name)
{
    const ElfW(Sym) *symbol = &table->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
           !(table->versions && table->versions[index] & HIDDEN_VERSION) &&
           strcmp(table->names + symbol->st_name, name) == 0;
}

// Both return the symbol's index, or 0.
static uint32_t find_by_gnu_hash(const ExportTable *table, const uint32_t *hashes, const char *name)
{
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    const ElfW(Addr) *filter = (const ElfW(Addr) *)(hashes + 4);
    if (!(filter[hash / ADDRESS_BITS % hashes[2]] >> hash % ADDRESS_BITS & 1))
        return 0;
    const uint32_t *buckets = (const uint32_t *)(filter + hashes[2]);
    for (uint32_t index = buckets[hash % hashes[0]]; index; index++) {
        const uint32_t link = buckets[hashes[0] + index - hashes[1]];
        if ((link | 1) == (hash | 1) && defines(table, index, name))
            return index;
        if (link & 1)
            break;
    }
    return 0;
}

// Modules without a GNU hash table are rare, and the older table's second word counts the symbols.
static uint32_t find_by_search(const ExportTable *table, const Elf_Symndx *hashes, const char *name)
{
    for (uint32_t index = 1; hashes && index < hashes[1]; index++)
        if (defines(table, index, name))
            return index;
    return 0;
}

static void *find_in(const struct link_map *module, const char *name, bool any_version)
{
    if (!module)
        return NULL;
    const Dynamic dynamic = {module->l_ld, module->l_addr};
    const ExportTable table = {dynamic_pointer(dynamic, DT_SYMTAB),
                               dynamic_pointer(dynamic, DT_STRTAB),
                               any_version ? NULL : dynamic_pointer(dynamic, DT_VERSYM)};
    if (!table.symbols || !table.names)
        return NULL;
    const uint32_t *hashes = dynamic_pointer(dynamic, DT_GNU_HASH);
    const uint32_t index = hashes ? find_by_gnu_hash(&table, hashes, name)
                                  : find_by_search(&table, dynamic_pointer(dynamic, DT_HASH), name);
    return index ? (void *)(module->l_addr + table.symbols[index].st_value) : NULL;
}

bool libc_is_musl(void)
{
    return &_dl_debug_addr != NULL;
}

// The search ends at libc, so it never meets a module that another thread is unloading.
static const struct link_map *first_module(void)
{
    return (libc_is_musl() ? _dl_debug_addr : &_r_debug)->r_map;
}

static const struct link_map *own_module(void)
{
    const struct link_map *module = first_module();
    while (module->l_ld != _DYNAMIC)
        module = module->l_next;
    return module;
}

static const struct link_map *libc_module(void)
{
    static const struct link_map *libc;
    for (const struct link_map *at = first_module(); at && !libc; at = at->l_next)
        if (find_in(at, "sethostname", false) && find_in(at, "fopencookie", false) &&
            find_in(at, "__libc_start_main", false))
            libc = at;
    return libc;
}

void *symbol_in_libc(const char *name)
{
    void *found = find_in(libc_module(), name, false);
    return found ? found : find_in(libc_module(), name, true); // one that is kept for old programs
}

static long missing_function(void)
{
    errno = ENOSYS;
    return -1;
}

void *symbol_next(const char *name)
{
    bool behind_us = false;
    for (const struct link_map *at = first_module(); at != libc_module(); at = at->l_next) {
        void *found = behind_us ? find_in(at, name, false) : NULL;
        if (found)
            return found;
        behind_us |= at->l_ld == _DYNAMIC;
    }
    void *found = symbol_in_libc(name);
    return found ? found : (void *)missing_function;
}

void *symbol_in_program(const char *name)
{
    return find_in(first_module(), name, false);
}

void *symbol_own(const char *name)
{
    return find_in(own_module(), name, false);
}

const char *symbols_own_path(void)
{
    return own_module()->l_name;
}
