#include "tools/profile/binaries.h"

#include "fs/base/binary_file.h"
#include "fs/base/log.h"
#include "fs/base/system.h"
#include "tools/cli/parallel.h"

static void binary_free(void *data)
{
    Binary *binary = data;
    g_clear_pointer(&binary->mapping, mapping_free);
    g_ptr_array_unref(binary->libraries);
    g_free(binary->path);
    g_free(binary);
}

Binaries binaries_new(void)
{
    return (Binaries){g_ptr_array_new_with_free_func(binary_free),
                      g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
}

void binaries_clear(Binaries *binaries)
{
    g_hash_table_unref(binaries->by_identity);
    g_ptr_array_unref(binaries->all);
}

Binary *binaries_add(Binaries *binaries, const char *path)
{
    struct stat status;
    g_autofree char *real = realpath(path, NULL);
    if (!real || stat(real, &status) < 0)
        return NULL;
    g_autofree char *identity =
        g_strdup_printf("%jx %jx", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    Binary *binary = g_hash_table_lookup(binaries->by_identity, identity);
    if (binary)
        return binary;
    binary = g_new(Binary, 1);
    *binary = (Binary){g_steal_pointer(&real), time_of(status.st_mtim),
                       .libraries = g_ptr_array_new_with_free_func(g_free)};
    g_ptr_array_add(binaries->all, binary);
    g_hash_table_insert(binaries->by_identity, g_steal_pointer(&identity), binary);
    return binary;
}

static bool list_library(const char *path, void *libraries)
{
    const bool is_there = access(path, R_OK) == 0;
    if (is_there)
        g_ptr_array_add(libraries, g_strdup(path));
    return is_there;
}

static void read_binary(uint32_t index, uint32_t worker, void *context)
{
    (void)worker;
    const Binaries *binaries = context;
    Binary *binary = binaries->all->pdata[binaries->read_count + index];
    auto_fd fd = open(binary->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    g_auto(BinaryFile) file = {0};
    binary_file_read(&file, fd, binary->path);
    binary_file_each_library(&file, list_library, binary->libraries);
    if (binary_file_has_mapping(&file))
        binary->error = mapping_parse(file.sections, &binary->mapping);
}

void binaries_read(Binaries *binaries)
{
    parallel_each("reading programs", binaries->all->len - binaries->read_count, read_binary,
                  binaries);
    binaries->read_count = binaries->all->len;
}

static int refuse_mapping(const char *path, ParseError error)
{
    if (error.kind == PARSE_UNKNOWN_VERSION)
        return fail(ENOTSUP, "%s: its coverage mapping has version %u, which gcdafs does not know",
                    path, error.word);
    if (error.kind == PARSE_TOO_LARGE)
        return fail(EFBIG,
                    "%s: its coverage mapping is past the limit of %zu MiB, %zu MiB for a "
                    "function, %u functions or %u "
                    "lines",
                    path, IMAGE_SIZE_MAX / MIB, MAPPED_FUNCTION_SIZE_MAX / MIB, FUNCTIONS_MAX,
                    MAPPED_LINES_MAX);
    return fail(EINVAL, "%s: its coverage mapping %s", path,
                error.kind == PARSE_BAD_FUNCTION_NAMES ? "lacks the names of functions"
                                                       : "is damaged");
}

int binaries_read_sound(Binaries *binaries)
{
    binaries_read(binaries);
    FOR_EACH (const Binary, binary, binaries->all)
        if (binary->error.kind)
            return refuse_mapping(binary->path, binary->error);
    return 0;
}

int binaries_add_named(Binaries *binaries, const GPtrArray *paths)
{
    FOR_EACH (const char, path, paths)
        if (access(path, R_OK) < 0 || !binaries_add(binaries, path))
            return fail_errno("%s", path);
    TRY(binaries_read_sound(binaries));
    FOR_EACH (const Binary, binary, binaries->all)
        if (!binary->mapping)
            return fail(ENOEXEC,
                        "%s is no whole program or shared library with a coverage mapping; build "
                        "it with -fprofile-instr-generate -fcoverage-mapping, or "
                        "-Cinstrument-coverage",
                        binary->path);
    return 0;
}

int binaries_add_libraries(Binaries *binaries)
{
    for (guint i = 0; i < binaries->all->len; i++) {
        if (i == binaries->read_count)
            TRY(binaries_read_sound(binaries));
        FOR_EACH (const char, path, ((const Binary *)binaries->all->pdata[i])->libraries)
            binaries_add(binaries, path);
    }
    return 0;
}
