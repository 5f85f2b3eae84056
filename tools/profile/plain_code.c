#include "tools/profile/plain_code.h"

#include "fs/base/system.h"
#include "merge/coverage/describe.h"
#include "merge/coverage/sources.h"

typedef struct {
    char *directory;
    int64_t compiled;
} PlainSources;

static int probe(const char *path, const void *context)
{
    (void)context;
    return access(path, R_OK) < 0 ? -errno : 0;
}

// One that is newer than the notes may have been edited since.
static GBytes *read_unedited(const char *source, void *context)
{
    const PlainSources *sources = context;
    g_autofree char *path = source_path(sources->directory, source);
    struct stat status;
    GBytes *bytes = NULL;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                   time_of(status.st_mtim) <= sources->compiled &&
                   read_file_at(AT_FDCWD, path, IMAGE_SIZE_MAX, &bytes) == 0
               ? bytes
               : NULL;
}

Code *plain_code_describe(const char *path, uint32_t stamp)
{
    g_autofree char *real = realpath(path, NULL);
    g_autofree char *beside = real ? name_of_object_file(real) : NULL;
    g_autoptr(GBytes) object_file = NULL;
    g_autoptr(GBytes) file = NULL;
    g_auto(Notes) notes = {0};
    struct stat status;
    if (!real || read_file_at(AT_FDCWD, beside, OBJECT_FILE_SIZE_MAX, &object_file) < 0 ||
        stat(real, &status) < 0 || read_file_at(AT_FDCWD, real, IMAGE_SIZE_MAX, &file) < 0 ||
        notes_parse(&notes, span_of_bytes(file)).kind || notes.stamp != stamp)
        return NULL;
    g_autofree char *directory = sources_directory(&notes, real, probe, NULL);
    if (!directory)
        directory = g_path_get_dirname(real);
    return code_describe(&(CompilerOutput){
        &notes, span_of_bytes(object_file),
        notes.compile_directory ? notes.compile_directory : directory, read_unedited, NULL,
        &(PlainSources){directory, time_of(status.st_mtim)}});
}
