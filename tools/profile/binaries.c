#include "tools/profile/binaries.h"

#include "fs/base/log.h"
#include "fs/base/system.h"

#include <gelf.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

static void binary_free(void *data)
{
    Binary *binary = data;
    g_clear_pointer(&binary->mapping, mapping_free);
    g_ptr_array_unref(binary->needed);
    g_ptr_array_unref(binary->directories);
    g_free(binary->path);
    g_free(binary);
}

Binaries binaries_new(void)
{
    elf_version(EV_CURRENT);
    return (Binaries){g_ptr_array_new_with_free_func(binary_free),
                      g_hash_table_new(g_str_hash, g_str_equal)};
}

void binaries_clear(Binaries *binaries)
{
    g_hash_table_unref(binaries->by_path);
    g_ptr_array_unref(binaries->all);
}

static void add_directories(Binary *binary, const char *list)
{
    g_autofree char *origin = g_path_get_dirname(binary->path);
    g_auto(GStrv) directories = g_strsplit(list, ":", 0);
    for (char **named = directories; *named; named++) {
        GString *directory = g_string_new(*named);
        g_string_replace(directory, "${ORIGIN}", "$ORIGIN", 0);
        g_string_replace(directory, "$ORIGIN", origin, 0);
        g_ptr_array_add(binary->directories, g_string_free(directory, FALSE));
    }
}

static void read_dynamic(Binary *binary, Elf *elf, Elf_Data *data, size_t strings)
{
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++) {
        if (entry.d_tag != DT_NEEDED && entry.d_tag != DT_RPATH && entry.d_tag != DT_RUNPATH)
            continue;
        const char *text = elf_strptr(elf, strings, entry.d_un.d_val);
        if (text && entry.d_tag == DT_NEEDED)
            g_ptr_array_add(binary->needed, g_strdup(text));
        else if (text)
            add_directories(binary, text);
    }
}

static int refuse_mapping(const char *path, ParseError error)
{
    if (error.kind == PARSE_UNKNOWN_VERSION)
        return fail(ENOTSUP, "%s: its coverage mapping has version %u, which gcdafs does not know",
                    path, error.word);
    if (error.kind == PARSE_TOO_LARGE)
        return fail(EFBIG,
                    "%s: its coverage mapping is past the limit of %zu MiB, %u functions or %u "
                    "lines",
                    path, IMAGE_SIZE_MAX / MIB, FUNCTIONS_MAX, MAPPED_LINES_MAX);
    return fail(EINVAL, "%s: its coverage mapping %s", path,
                error.kind == PARSE_BAD_FUNCTION_NAMES ? "lacks the names of functions"
                                                       : "is damaged");
}

static int read_sections(Binary *binary, Elf *elf)
{
    Span sections[MAPPING_SECTIONS] = {0};
    size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        MappingSection which = 0;
        while (name && which < MAPPING_SECTIONS && !g_str_equal(name, mapping_section_names[which]))
            which++;
        if (!name || (which == MAPPING_SECTIONS && header.sh_type != SHT_DYNAMIC))
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        if (data && which == MAPPING_SECTIONS)
            read_dynamic(binary, elf, data, header.sh_link);
        else if (data && data->d_buf)
            sections[which] = (Span){data->d_buf, data->d_size};
    }
    const ParseError error = sections[MAPPING_FUNCTIONS].size
                                 ? mapping_parse(sections, &binary->mapping)
                                 : NO_PARSE_ERROR;
    return error.kind ? refuse_mapping(binary->path, error) : 0;
}

int binaries_add_program(Binaries *binaries, const char *path, const Binary **found)
{
    g_autofree char *real = realpath(path, NULL);
    *found = real ? g_hash_table_lookup(binaries->by_path, real) : NULL;
    auto_fd file = real && !*found ? open(real, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0)
        return 0;
    Binary *binary = g_new(Binary, 1);
    *binary =
        (Binary){g_steal_pointer(&real), NULL, time_of(status.st_mtim),
                 g_ptr_array_new_with_free_func(g_free), g_ptr_array_new_with_free_func(g_free)};
    g_ptr_array_add(binaries->all, binary);
    g_hash_table_insert(binaries->by_path, binary->path, binary);
    *found = binary;
    g_autoptr(Elf) elf = S_ISREG(status.st_mode) ? elf_begin(file, ELF_C_READ, NULL) : NULL;
    GElf_Ehdr header;
    return elf && gelf_getehdr(elf, &header) && header.e_type != ET_REL ? read_sections(binary, elf)
                                                                        : 0;
}

int binaries_add_named(Binaries *binaries, const char *path)
{
    const Binary *binary = NULL;
    if (access(path, R_OK) < 0)
        return fail_errno("%s", path);
    TRY(binaries_add_program(binaries, path, &binary));
    return binary && binary->mapping
               ? 0
               : fail(ENOEXEC,
                      "%s is no whole program or shared library with a coverage mapping; build it "
                      "with -fprofile-instr-generate -fcoverage-mapping, or -Cinstrument-coverage",
                      path);
}

static int add_library(Binaries *binaries, const Binary *user, const char *name)
{
    const Binary *found = NULL;
    if (strchr(name, '/'))
        TRY(binaries_add_program(binaries, name, &found));
    for (guint i = 0; !found && i < user->directories->len; i++) {
        g_autofree char *path =
            g_build_filename(user->directories->pdata[i], last_component(name), NULL);
        TRY(binaries_add_program(binaries, path, &found));
    }
    return 0;
}

int binaries_add_libraries(Binaries *binaries)
{
    const char *from_environment = g_getenv("LD_LIBRARY_PATH");
    for (guint i = 0; i < binaries->all->len; i++) {
        Binary *binary = binaries->all->pdata[i];
        add_directories(binary, from_environment ? from_environment : "");
        add_directories(binary, "$ORIGIN");
        FOR_EACH (const char, name, binary->needed)
            TRY(add_library(binaries, binary, name));
    }
    return 0;
}
