#include "merge/coverage/bytecode.h"

#include "merge/base/digest.h"
#include "merge/coverage/elf_symbols.h"

#define BITCODE_MAGIC "BC\xc0\xde"
#define SECTION_PREFIX ".gnu.lto_"

// GCC has a section for each function and variable. One variable holds the stamp, and the options
// may change without the code.
static bool tells_of_code(const char *section)
{
    return g_str_has_prefix(section, SECTION_PREFIX) &&
           !g_str_has_prefix(section, SECTION_PREFIX ".LPBX0.") &&
           !g_str_has_prefix(section, SECTION_PREFIX ".opts");
}

uint64_t bytecode_hash(Span file)
{
    if (file.size >= strlen(BITCODE_MAGIC) &&
        !memcmp(file.data, BITCODE_MAGIC, strlen(BITCODE_MAGIC)))
        return fingerprint_of(file);
    libelf_prepare();
    g_autoptr(Elf) elf = elf_memory((char *)file.data, file.size);
    size_t names = 0;
    if (elf_getshdrstrndx(elf, &names) < 0)
        return 0;
    uint64_t hash = 0;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        const Elf_Data *data = name && tells_of_code(name) ? elf_rawdata(section, NULL) : NULL;
        if (data && data->d_buf)
            hash = 3 * hash + fingerprint_of((Span){data->d_buf, data->d_size});
    }
    return hash;
}
