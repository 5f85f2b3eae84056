#include "merge/coverage/elf_symbols.h"

void libelf_prepare(void)
{
    static gsize is_ready;
    if (g_once_init_enter(&is_ready))
        g_once_init_leave(&is_ready, elf_version(EV_CURRENT) + 1);
}

Elf *elf_open_linked(int fd)
{
    libelf_prepare();
    g_autoptr(Elf) elf = elf_begin(fd, ELF_C_READ, NULL);
    GElf_Ehdr header;
    const bool is_linked =
        elf && gelf_getehdr(elf, &header) && (header.e_type == ET_EXEC || header.e_type == ET_DYN);
    return is_linked ? g_steal_pointer(&elf) : NULL;
}

Span elf_section_content(Elf_Scn *section)
{
    const Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
    return data && data->d_buf ? (Span){data->d_buf, data->d_size} : (Span){NULL, 0};
}

ElfSymbols elf_symbols_start(Elf *elf)
{
    GElf_Shdr header;
    for (Elf_Scn *at = NULL; (at = elf_nextscn(elf, at)) && gelf_getshdr(at, &header);) {
        if (header.sh_type != SHT_SYMTAB)
            continue;
        const Span names = elf_section_content(elf_getscn(elf, header.sh_link));
        if (names.size && names.data[names.size - 1] == '\0')
            return (ElfSymbols){elf_getdata(at, NULL), names, .file = ""};
    }
    return (ElfSymbols){NULL};
}

bool elf_symbols_next(ElfSymbols *symbols)
{
    GElf_Sym *entry = &symbols->entry;
    if (!symbols->entries || !gelf_getsym(symbols->entries, symbols->next++, entry))
        return false;
    symbols->name = entry->st_name < symbols->names.size
                        ? (const char *)symbols->names.data + entry->st_name
                        : "";
    // Link-time optimisation calls its output <artificial>, or names it after a temporary file.
    if (GELF_ST_TYPE(entry->st_info) == STT_FILE)
        symbols->file = *symbols->name == '<' || g_str_has_suffix(symbols->name, ".o")
                            ? ""
                            : last_component(symbols->name);
    else if (GELF_ST_BIND(entry->st_info) != STB_LOCAL)
        symbols->file = "";
    return true;
}

Span elf_symbol_content(Elf *elf, const GElf_Sym *entry)
{
    Elf_Scn *section = entry->st_shndx < SHN_LORESERVE ? elf_getscn(elf, entry->st_shndx) : NULL;
    GElf_Shdr header;
    if (!section || !gelf_getshdr(section, &header))
        return (Span){NULL, 0};
    const Span whole = elf_section_content(section);
    const uint64_t offset = entry->st_value - header.sh_addr;
    return offset < whole.size ? (Span){whole.data + offset, whole.size - offset} : (Span){NULL, 0};
}

size_t elf_symbol_unnumbered(const char *name)
{
    const char *number = strstr(name, ".lto_priv.");
    return number ? (size_t)(number - name) : strlen(name);
}
