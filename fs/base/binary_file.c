#include "fs/base/binary_file.h"

#include "merge/coverage/elf_symbols.h"

static void add_directories(BinaryFile *file, const char *list, const char *origin)
{
    g_auto(GStrv) directories = g_strsplit(list, ":", 0);
    for (char **named = directories; *named; named++) {
        GString *directory = g_string_new(*named);
        g_string_replace(directory, "${ORIGIN}", "$ORIGIN", 0);
        g_string_replace(directory, "$ORIGIN", origin, 0);
        g_ptr_array_add(file->directories, g_string_free(directory, FALSE));
    }
}

static void read_dynamic(BinaryFile *file, Elf_Data *data, size_t strings, const char *origin)
{
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++) {
        if (entry.d_tag != DT_NEEDED && entry.d_tag != DT_RPATH && entry.d_tag != DT_RUNPATH)
            continue;
        const char *text = elf_strptr(file->elf, strings, entry.d_un.d_val);
        if (text && entry.d_tag == DT_NEEDED)
            g_ptr_array_add(file->needed, g_strdup(text));
        else if (text)
            add_directories(file, text, origin);
    }
}

static void read_sections(BinaryFile *file, const char *origin)
{
    Elf_Scn *found[MAPPING_SECTIONS] = {0};
    size_t names = 0;
    elf_getshdrstrndx(file->elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(file->elf, names, header.sh_name) : NULL;
        for (MappingSection which = 0; name && which < MAPPING_SECTIONS; which++)
            if (g_str_equal(name, mapping_section_names[which]))
                found[which] = section;
        Elf_Data *data = name && header.sh_type == SHT_DYNAMIC ? elf_getdata(section, NULL) : NULL;
        if (data)
            read_dynamic(file, data, header.sh_link, origin);
    }
    for (MappingSection which = 0; found[MAPPING_FUNCTIONS] && which < MAPPING_SECTIONS; which++) {
        const Elf_Data *data = elf_getdata(found[which], NULL);
        if (data && data->d_buf)
            file->sections[which] = (Span){data->d_buf, data->d_size};
    }
}

void binary_file_read(BinaryFile *file, int fd, const char *path)
{
    *file = (BinaryFile){elf_open_linked(fd), .needed = g_ptr_array_new_with_free_func(g_free),
                         .directories = g_ptr_array_new_with_free_func(g_free)};
    g_autofree char *origin = g_path_get_dirname(path);
    if (file->elf)
        read_sections(file, origin);
    const char *from_environment = getenv("LD_LIBRARY_PATH");
    add_directories(file, from_environment ? from_environment : "", origin);
    g_ptr_array_add(file->directories, g_steal_pointer(&origin));
}

void binary_file_clear(BinaryFile *file)
{
    g_clear_pointer(&file->elf, elf_end);
    g_clear_pointer(&file->needed, g_ptr_array_unref);
    g_clear_pointer(&file->directories, g_ptr_array_unref);
}

void binary_file_each_library(const BinaryFile *file, LibraryTaker *take, void *context)
{
    FOR_EACH (const char, name, file->needed) {
        bool is_taken = strchr(name, '/') && take(name, context);
        for (guint i = 0; !is_taken && i < file->directories->len; i++) {
            g_autofree char *path =
                g_build_filename(file->directories->pdata[i], last_component(name), NULL);
            is_taken = take(path, context);
        }
    }
}
