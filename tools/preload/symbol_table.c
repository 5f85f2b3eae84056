#include "tools/preload/symbol_table.h"

#include "tools/preload/symbols.h"

#include <link.h>
#include <sys/mman.h>

static const void *part_of(Room file, uint64_t offset, uint64_t size)
{
    return offset <= file.size && size <= file.size - offset ? (const uint8_t *)file.bytes + offset
                                                             : NULL;
}

static Room map_file(const char *path)
{
    const int fd = system_open(path, O_RDONLY, 0);
    if (fd < 0)
        return (Room){0};
    const int saved_errno = errno;
    struct stat status = {0};
    system_stat(fd, "", &status, AT_EMPTY_PATH);
    void *bytes = LIBC(mmap)(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    errno = saved_errno;
    SYSTEM_CALL(close, fd);
    return bytes == MAP_FAILED ? (Room){0} : (Room){bytes, (size_t)status.st_size};
}

// 0 unless the file has the very code that is in memory.
static uintptr_t address_of(const Module *module, Room file, const ElfW(Shdr) * section,
                            const ElfW(Sym) * symbol)
{
    const uintptr_t address = module->base + symbol->st_value;
    const void *code =
        part_of(file, section->sh_offset + symbol->st_value - section->sh_addr, symbol->st_size);
    return code && symbol->st_size && module_holds(module, address) &&
                   module_holds(module, address + symbol->st_size) &&
                   memcmp(code, (const void *)address, symbol->st_size) == 0
               ? address
               : 0;
}

void symbol_table_find(const Module *module, const char *const *names, uintptr_t *addresses,
                       size_t count)
{
    auto_room file = map_file(module->name && *module->name ? module->name : "/proc/self/exe");
    const ElfW(Ehdr) *header = file.bytes ? part_of(file, 0, sizeof *header) : NULL;
    const ElfW(Shdr) *sections =
        header ? part_of(file, header->e_shoff, header->e_shnum * sizeof *sections) : NULL;
    for (size_t s = 0; sections && s < header->e_shnum; s++) {
        if (sections[s].sh_type != SHT_SYMTAB || sections[s].sh_link >= header->e_shnum)
            continue;
        const ElfW(Shdr) *strings = &sections[sections[s].sh_link];
        const ElfW(Sym) *symbols = part_of(file, sections[s].sh_offset, sections[s].sh_size);
        const char *texts = part_of(file, strings->sh_offset, strings->sh_size);
        if (!symbols || !texts || !strings->sh_size || texts[strings->sh_size - 1])
            return;
        for (const ElfW(Sym) *at = symbols; at < symbols + sections[s].sh_size / sizeof *at; at++)
            for (size_t i = 0; i < count && ELF64_ST_TYPE(at->st_info) == STT_FUNC; i++)
                if (at->st_name < strings->sh_size && at->st_shndx < header->e_shnum &&
                    strcmp(texts + at->st_name, names[i]) == 0)
                    addresses[i] = address_of(module, file, &sections[at->st_shndx], at);
    }
}
