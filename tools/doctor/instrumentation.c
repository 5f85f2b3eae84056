// GCC leaves a record for each object in .data: version word, link to the next record, stamp,
// checksum if the version has one, and a pointer to the path. clang leaves only the paths.
#include "tools/doctor/instrumentation.h"

#include "fs/base/log.h"
#include "fs/base/system.h"
#include "merge/base/names.h"
#include "merge/formats/format.h"

#include <gelf.h>
#include <link.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

typedef struct {
    Elf *elf;
    size_t pointer_size;
    bool swapped;          // Its byte order is not this machine's.
    GHashTable *relocated; // address of a pointer -> its value, where the loader fills it in
} Binary;

typedef struct {
    Span bytes;
    uint64_t address;
} Section;

static Section section_of(Elf_Scn *section, const GElf_Shdr *header)
{
    const Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf ? (Section){{data->d_buf, data->d_size}, header->sh_addr}
                               : (Section){0};
}

static Section find_section(Elf *elf, const char *name)
{
    size_t names = 0;
    GElf_Shdr header;
    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *at = NULL; (at = elf_nextscn(elf, at)) && gelf_getshdr(at, &header);)
        if (g_strcmp0(elf_strptr(elf, names, header.sh_name), name) == 0)
            return section_of(at, &header);
    return (Section){0};
}

// NULL unless a NUL follows `offset`.
static const char *text_at(Section section, uint64_t offset)
{
    return offset < section.bytes.size &&
                   memchr(section.bytes.data + offset, '\0', section.bytes.size - offset)
               ? (const char *)section.bytes.data + offset
               : NULL;
}

static void read_relocations(Binary *binary, Section data)
{
    GElf_Shdr header;
    GElf_Rela entry;
    for (Elf_Scn *at = NULL; (at = elf_nextscn(binary->elf, at)) && gelf_getshdr(at, &header);) {
        Elf_Data *table = header.sh_type == SHT_RELA ? elf_getdata(at, NULL) : NULL;
        for (int i = 0; table && gelf_getrela(table, i, &entry); i++)
            if (GELF_R_SYM(entry.r_info) == STN_UNDEF &&
                entry.r_offset - data.address < data.bytes.size)
                g_hash_table_insert(binary->relocated, GSIZE_TO_POINTER(entry.r_offset),
                                    GSIZE_TO_POINTER(entry.r_addend));
    }
}

static uint32_t word_at(const Binary *binary, Section data, size_t offset)
{
    const uint32_t word = load_u32(data.bytes.data + offset);
    return binary->swapped ? GUINT32_SWAP_LE_BE(word) : word;
}

static uint64_t pointer_at(const Binary *binary, Section data, size_t offset)
{
    const void *relocated =
        g_hash_table_lookup(binary->relocated, GSIZE_TO_POINTER(data.address + offset));
    if (relocated || offset + binary->pointer_size > data.bytes.size)
        return GPOINTER_TO_SIZE(relocated);
    if (binary->pointer_size == sizeof(uint32_t))
        return word_at(binary, data, offset);
    uint64_t pointer;
    memcpy(&pointer, data.bytes.data + offset, sizeof pointer);
    return binary->swapped ? GUINT64_SWAP_LE_BE(pointer) : pointer;
}

static void add_compiler(Instrumentation *found, const char *name)
{
    if (!g_ptr_array_find_with_equal_func(found->compilers, name, g_str_equal, NULL))
        g_ptr_array_add(found->compilers, g_strdup(name));
}

static void find_gcc_objects(Instrumentation *found, Binary *binary)
{
    const Section data = find_section(binary->elf, ".data");
    const Section texts = find_section(binary->elf, ".rodata");
    const size_t step = binary->pointer_size;
    read_relocations(binary, data);
    for (size_t offset = 0; data.bytes.data && offset + step <= data.bytes.size;
         offset += sizeof(uint32_t)) {
        const uint32_t version = word_at(binary, data, offset);
        ProgramRecord record;
        if (!format_program_record(version, &record) || pointer_at(binary, data, offset + step))
            continue;
        const uint64_t address =
            pointer_at(binary, data, offset + 2 * step + MAX(record.identity_size, step));
        const char *path = text_at(texts, address - texts.address);
        if (path && name_is_updated_in_place(path)) {
            found->by_gcc = true;
            found->has_unknown_version |= !record.is_known;
            add_compiler(found, record.compiler.text);
            g_ptr_array_add(found->dumps, g_strdup(path));
        }
    }
}

static bool holds(Section section, const char *text)
{
    return section.bytes.size && memmem(section.bytes.data, section.bytes.size, text, strlen(text));
}

static void add_clang(Instrumentation *found, Elf *elf)
{
    static const char lead[] = "clang version ";
    const Section comments = find_section(elf, ".comment");
    const guint before = found->compilers->len;
    const char *text;
    for (size_t offset = 0; (text = text_at(comments, offset)); offset += strlen(text) + 1) {
        const char *version = strstr(text, lead);
        if (!version)
            continue;
        version += strlen(lead);
        g_autofree char *name =
            g_strdup_printf("clang %.*s", (int)strspn(version, "0123456789."), version);
        add_compiler(found, name);
    }
    if (found->compilers->len == before)
        add_compiler(found, "clang");
}

// The last bytes of a number may lie right before a string, so a path is taken to be absolute
// unless it starts with a likely name.
static const char *path_in(const char *text)
{
    const char *slash = strchr(text, '/');
    return text + strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-") == slash ? text
                                                                                       : slash;
}

static void find_clang_objects(Instrumentation *found, Elf *elf)
{
    const Section texts = find_section(elf, ".rodata");
    found->has_other_instrumentation = find_section(elf, "__llvm_prf_cnts").bytes.size > 0;
    // A message of the runtime's. It is put together here, or gcdafs itself would have it.
    g_autofree char *message = g_strjoin(" ", "cannot merge", "previous", "GCDA file", NULL);
    const bool has_runtime = holds(texts, message) && holds(texts, "GCOV_PREFIX_STRIP");
    const guint before = found->dumps->len;
    const char *text;
    for (size_t offset = 0; has_runtime && (text = text_at(texts, offset));
         offset += strlen(text) + 1) {
        const char *path = path_in(text);
        if (path && name_is_updated_in_place(path) && !strchr(path, '*') &&
            !g_ptr_array_find_with_equal_func(found->dumps, path, g_str_equal, NULL))
            g_ptr_array_add(found->dumps, g_strdup(path));
    }
    if (found->dumps->len > before || found->has_other_instrumentation)
        add_clang(found, elf);
}

// With -pg, the start-up code has libc write the samples at exit.
static bool is_sampled(Elf *elf)
{
    const Section names = find_section(elf, ".dynstr");
    if (names.bytes.size && find_section(elf, ".interp").bytes.size)
        return holds(names, "_mcleanup");
    return holds(find_section(elf, ".rodata"), "_mcleanup: ");
}

// The linker provides this program's own header.
extern const ElfW(Ehdr) __ehdr_start;

static bool is_static_program(Elf *elf, const GElf_Ehdr *header)
{
    if (find_section(elf, ".interp").bytes.size)
        return false;
    GElf_Shdr section;
    GElf_Dyn entry;
    for (Elf_Scn *at = NULL; (at = elf_nextscn(elf, at)) && gelf_getshdr(at, &section);) {
        Elf_Data *table = section.sh_type == SHT_DYNAMIC ? elf_getdata(at, NULL) : NULL;
        for (int i = 0; table && gelf_getdyn(table, i, &entry); i++)
            if (entry.d_tag == DT_FLAGS_1 && (entry.d_un.d_val & DF_1_PIE))
                return true;
    }
    return header->e_type == ET_EXEC;
}

static int check_kind(Elf *elf, GElf_Ehdr *header, const char *path)
{
    const bool is_archive = elf_kind(elf) == ELF_K_AR;
    if (!is_archive && !gelf_getehdr(elf, header))
        return fail(ENOEXEC,
                    "%s is not an ELF binary; if it is a script, name the program it starts", path);
    if (is_archive || (header->e_type != ET_EXEC && header->e_type != ET_DYN))
        return fail(ENOEXEC, "%s is not linked yet; name the program or shared library", path);
    if (!find_section(elf, ".text").bytes.size)
        return fail(ENOEXEC, "%s is cut short, or holds no code or no section table", path);
    return 0;
}

int instrumentation_read(Instrumentation *found, const char *path)
{
    *found = (Instrumentation){g_ptr_array_new_with_free_func(g_free),
                               g_ptr_array_new_with_free_func(g_free)};
    auto_fd file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0)
        return fail_errno("%s", path);
    if (!S_ISREG(status.st_mode))
        return fail(EINVAL, "%s is not a file; name a program or shared library", path);
    elf_version(EV_CURRENT);
    g_autoptr(Elf) elf = elf_begin(file, ELF_C_READ, NULL);
    GElf_Ehdr header = {0};
    TRY(check_kind(elf, &header, path));

    g_autoptr(GHashTable) relocated = g_hash_table_new(NULL, NULL);
    const bool swapped = header.e_ident[EI_DATA] != __ehdr_start.e_ident[EI_DATA];
    find_gcc_objects(
        found, &(Binary){elf, gelf_fsize(elf, ELF_T_ADDR, 1, EV_CURRENT), swapped, relocated});
    found->is_big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB;
    found->is_sampled = is_sampled(elf);
    find_clang_objects(found, elf);
    found->is_static = is_static_program(elf, &header);
    found->is_foreign = swapped || header.e_machine != __ehdr_start.e_machine ||
                        header.e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS];
    found->is_setuid = status.st_mode & (S_ISUID | S_ISGID);
    return 0;
}

void instrumentation_clear(Instrumentation *found)
{
    g_clear_pointer(&found->compilers, g_ptr_array_unref);
    g_clear_pointer(&found->dumps, g_ptr_array_unref);
}
