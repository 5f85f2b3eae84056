#include "tools/profile/profile_writer.h"

#include "fs/base/log.h"
#include "fs/base/staged_file.h"
#include "merge/base/names.h"
#include "tools/cli/parallel.h"
#include "tools/profile/profile.h"

#include <limits.h>

// Each file is written under another name in its directory. Only when all are, are they renamed.
typedef struct {
    char *path;
    StagedFile staged;
    GBytes *content;
    int status;
} OutputFile;

struct ProfileWriter {
    char *directory, *only_path;
    GPtrArray *files;
    int directory_fd;
    GPtrArray *modules, *module_paths;
};

static void file_free(void *data)
{
    OutputFile *file = data;
    g_bytes_unref(file->content);
    staged_file_clear(&file->staged);
    g_free(file->path);
    g_free(file);
}

static bool holds_modules(const char *name)
{
    return name && (name_is_of_modules(name) || name_is_of_index(name));
}

ProfileWriter *profile_writer_new(const char *out)
{
    const bool is_file =
        (name_is_object(out) || holds_modules(out)) && !g_file_test(out, G_FILE_TEST_IS_DIR);
    const ProfileWriter writer = {is_file ? g_path_get_dirname(out) : g_strdup(out),
                                  is_file ? g_strdup(last_component(out)) : NULL,
                                  g_ptr_array_new_with_free_func(file_free),
                                  -1,
                                  g_ptr_array_new_with_free_func(module_free),
                                  g_ptr_array_new_with_free_func(g_free)};
    return g_memdup2(&writer, sizeof writer);
}

void profile_writer_free(ProfileWriter *writer)
{
    g_ptr_array_unref(writer->files);
    g_ptr_array_unref(writer->modules);
    g_ptr_array_unref(writer->module_paths);
    close_fd(&writer->directory_fd);
    g_free(writer->only_path);
    g_free(writer->directory);
    g_free(writer);
}

const char *profile_writer_only_path(const ProfileWriter *writer)
{
    return holds_modules(writer->only_path) ? NULL : writer->only_path;
}

static void add_file(ProfileWriter *writer, char *path, GBytes *content)
{
    OutputFile *file = g_new0(OutputFile, 1);
    file->path = path;
    file->content = g_bytes_ref(content);
    g_ptr_array_add(writer->files, file);
}

void profile_writer_add_module(ProfileWriter *writer, const char *path, Module *module)
{
    g_ptr_array_add(writer->modules, module);
    g_ptr_array_add(writer->module_paths, g_strdup(path));
}

void profile_writer_add(ProfileWriter *writer, const char *path, GBytes *counts, GBytes *notes)
{
    g_auto(Counts) parsed = {0};
    if (counts && name_is_module_object(path) &&
        !format_parse_file(&parsed, path, span_of_bytes(counts)).kind) {
        Module *module = module_new(&parsed.layout, parsed.stamp, 0);
        module_add_counts(module, &parsed, 0);
        profile_writer_add_module(writer, path, module);
        return;
    }
    path = profile_writer_only_path(writer) ? writer->only_path : path;
    if (notes && name_has_notes(path))
        add_file(writer, name_of_notes(path), notes);
    if (counts)
        add_file(writer, g_strdup(path), counts);
}

// `prefix` is empty or ends in a slash.
static void add_index(ProfileWriter *writer, const char *prefix, const char *name)
{
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(IndexPart));
    for (guint i = 0; i < writer->modules->len; i++) {
        const Module *module = writer->modules->pdata[i];
        if (g_str_has_prefix(writer->module_paths->pdata[i], prefix))
            g_array_append_vals(parts, &(IndexPart){module->tally, module->time}, 1);
    }
    g_autoptr(GBytes) index = modules_write_index((IndexPart *)parts->data, parts->len);
    add_file(writer, g_strconcat(prefix, name, NULL), index);
}

static void add_modules_to_directory(ProfileWriter *writer)
{
    g_autoptr(GHashTable) prefixes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < writer->modules->len; i++) {
        const Module *module = writer->modules->pdata[i];
        const char *path = writer->module_paths->pdata[i];
        g_autoptr(GBytes) image = format_write(module->tally, module->stamp);
        add_file(writer, g_strdup(path), image);
        for (const char *end = path; *end; end++)
            if (end == path || end[-1] == '/')
                g_hash_table_add(prefixes, g_strndup(path, (size_t)(end - path)));
    }
    FOR_EACH_VALUE (const char, prefix, prefixes)
        add_index(writer, prefix, INDEX_NAME);
}

static int add_modules_to_raw_file(ProfileWriter *writer)
{
    g_autoptr(GByteArray) all = g_byte_array_new();
    FOR_EACH (const Module, module, writer->modules) {
        g_autoptr(GBytes) image = format_write(module->tally, module->stamp);
        if (writer->modules->len > 1 && module_came_from_index(module->layout))
            return fail(EINVAL,
                        "cannot write %s/%s: a raw file cannot hold what came from an "
                        "indexed one; write a .profdata file or a directory",
                        writer->directory, writer->only_path);
        g_byte_array_append(all, g_bytes_get_data(image, NULL), (guint)g_bytes_get_size(image));
    }
    g_autoptr(GBytes) file = g_byte_array_free_to_bytes(g_steal_pointer(&all));
    add_file(writer, g_strdup(writer->only_path), file);
    return 0;
}

static int add_modules(ProfileWriter *writer)
{
    const char *only = writer->only_path;
    if (only && (holds_modules(only) ? writer->files->len : writer->modules->len))
        return fail(EINVAL, "cannot write %s/%s: not all counts are in the format of such files",
                    writer->directory, only);
    if (!only)
        add_modules_to_directory(writer);
    else if (writer->modules->len && name_is_of_index(only))
        add_index(writer, "", only);
    else if (writer->modules->len)
        return add_modules_to_raw_file(writer);
    return 0;
}

static int check_names(const ProfileWriter *writer)
{
    g_autoptr(GHashTable) paths = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (const OutputFile, file, writer->files) {
        if (strlen(last_component(file->path)) > NAME_MAX)
            return fail(ENAMETOOLONG, "the name %s is too long for a file", file->path);
        const Format *format = writer->only_path ? format_of_name(file->path) : NULL;
        if (format && !format->recognise(span_of_bytes(file->content)))
            return fail(EINVAL, "cannot write %s/%s: the counts are not in the format of %s files",
                        writer->directory, file->path, format->ending);
        if (!g_hash_table_add(paths, file->path))
            return fail(EEXIST, "several objects would be written to %s/%s", writer->directory,
                        file->path);
        g_autofree char *full = g_build_filename(writer->directory, file->path, NULL);
        if (g_file_test(full, G_FILE_TEST_IS_DIR))
            return fail(EISDIR, "cannot write %s: it is a directory", full);
    }
    if (writer->only_path || !g_file_test(writer->directory, G_FILE_TEST_IS_DIR))
        return 0;
    g_autoptr(Profile) present = NULL;
    TRY(profile_open_files(writer->directory, &present));
    FOR_EACH (const ProfileEntry, entry, present->entries)
        if (entry->has_counts && !g_hash_table_contains(paths, entry->path))
            return fail(EEXIST,
                        "%s holds counts that are no part of the result, such as %s; remove them "
                        "or write to another directory",
                        writer->directory, entry->path);
    return 0;
}

static int write_staged(const ProfileWriter *writer, OutputFile *file)
{
    auto_fd parent = open_parent(writer->directory_fd, file->path, true);
    TRY(parent);
    return staged_file_write(&file->staged, writer->directory_fd, file->path, 0666,
                             span_of_bytes(file->content));
}

static void stage_file(uint32_t index, uint32_t worker, void *context)
{
    (void)worker;
    const ProfileWriter *writer = context;
    OutputFile *file = writer->files->pdata[index];
    file->status = write_staged(writer, file);
}

static int put_in_place(const ProfileWriter *writer)
{
    FOR_EACH (const OutputFile, file, writer->files)
        if (file->status < 0)
            return fail(-file->status, "cannot write %s/%s: %s", writer->directory, file->path,
                        g_strerror(-file->status));
    FOR_EACH (OutputFile, file, writer->files) {
        const int error = -staged_file_commit(&file->staged);
        if (error)
            return fail(error, "cannot replace %s/%s: %s", writer->directory, file->path,
                        g_strerror(error));
    }
    return 0;
}

int profile_writer_commit(ProfileWriter *writer)
{
    TRY(add_modules(writer));
    TRY(check_names(writer));
    if (g_mkdir_with_parents(writer->directory, 0777) < 0)
        return fail_errno("cannot make the directory %s", writer->directory);
    writer->directory_fd = open(writer->directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (writer->directory_fd < 0)
        return fail_errno("cannot open %s", writer->directory);
    parallel_each("writing", writer->files->len, stage_file, writer);
    return put_in_place(writer);
}
