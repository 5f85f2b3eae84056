#include "fs/engine/notes/notes_file.h"

#include "fs/engine/engine_private.h"
#include "fs/engine/notes/shared_directory.h"
#include "merge/coverage/describe.h"
#include "merge/coverage/sources.h"

static uint64_t with_object_file(const Home *home, User reader, const char *notes,
                                 uint64_t signature)
{
    g_autofree char *path = signature ? name_of_object_file(notes) : NULL;
    return path ? (signature + 3 * outside_signature(home, reader, path)) | 1 : 0;
}

uint64_t notes_signature(const Home *home, User reader, const char *resolved)
{
    return with_object_file(home, reader, resolved, outside_signature(home, reader, resolved));
}

bool notes_file_read(NotesFile *file, const Home *home, User reader, const char *path)
{
    file->reader = reader;
    auto_fd fd = outside_open(home, reader, path, &file->status, &file->path);
    if (fd < 0)
        return false;
    file->signature = with_object_file(home, reader, file->path, file_signature(&file->status));
    return read_all(fd, IMAGE_SIZE_MAX, &file->bytes) == 0 &&
           !notes_parse(&file->notes, span_of_bytes(file->bytes)).kind;
}

void notes_file_clear(NotesFile *file)
{
    notes_clear(&file->notes);
    g_bytes_unref(file->bytes);
    g_free(file->path);
    code_unref(file->code);
    *file = (NotesFile){0};
}

bool notes_file_fits(const NotesFile *file, const Layout *layout, uint32_t stamp)
{
    return file->notes.stamp == stamp &&
           (layout_stamp_is_unique(layout, stamp) || notes_describe(&file->notes, layout));
}

typedef struct {
    const Home *home;
    User reader;
} Prober;

static int probe_outside(const char *path, const void *context)
{
    const Prober *prober = context;
    struct stat status;
    auto_fd fd = outside_open(prober->home, prober->reader, path, &status, NULL);
    return MIN(fd, 0);
}

static bool exists_in(const NotesFile *file, const Home *home, const char *directory,
                      const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    return probe_outside(path, &(Prober){home, file->reader}) == 0;
}

char *notes_file_compile_directory(const NotesFile *file, const Home *home)
{
    char *directory =
        sources_directory(&file->notes, file->path, probe_outside, &(Prober){home, file->reader});
    return directory ? directory : g_path_get_dirname(file->path);
}

char *notes_file_build_directory(const NotesFile *file, const Home *home)
{
    g_autofree char *top = notes_file_compile_directory(file, home);
    if (!exists_in(file, home, top, "Makefile"))
        return g_steal_pointer(&top);
    g_autofree char *at = g_strdup(top);
    bool configured = false;
    bool unbroken = true; // a Makefile at every level so far
    for (char *slash; (slash = strrchr(at, '/')) != at; *slash = '\0') {
        const bool has_makefile = exists_in(file, home, at, "Makefile");
        if (has_makefile && !g_str_equal(at, top) && directory_is_shared(home, file->reader, at))
            break;
        if (has_makefile && exists_in(file, home, at, "CMakeCache.txt"))
            return g_steal_pointer(&at);
        if (!has_makefile && configured)
            break;
        const bool is_top = has_makefile && exists_in(file, home, at, "config.status");
        configured |= is_top;
        unbroken &= has_makefile;
        if (is_top || (unbroken && !configured))
            top[strlen(at)] = '\0';
    }
    return g_steal_pointer(&top);
}

static bool is_header(const char *source)
{
    const char *dot = strrchr(last_component(source), '.');
    return !dot || dot[1] == 'h' || g_str_equal(dot, ".tcc");
}

static void hash_sources(const NotesFile *file, const Engine *engine, NotesId *id)
{
    g_autofree char *directory = notes_file_compile_directory(file, engine->home);
    g_autoptr(GByteArray) hashes = g_byte_array_new();
    // Generated code names files that never existed, so some may be missing. But where only
    // headers are left, the code itself has moved or gone.
    bool all_read = file->notes.sources->len > 0;
    bool code_read = false;
    FOR_EACH (const char, source, file->notes.sources) {
        g_autofree char *path = source_path(directory, source);
        struct stat status;
        auto_fd fd = outside_open(engine->home, file->reader, path, &status, NULL);
        const uint64_t hash = fd >= 0 ? source_hashes_get(engine->source_hashes, fd, &status) : 0;
        wire_put(hashes, hash);
        all_read &= hash != 0;
        code_read |= hash && !is_header(source);
        if (hash)
            id->edited = MAX(id->edited, time_of(status.st_mtim));
    }
    if ((all_read || code_read) && id->edited <= id->compiled)
        id->sources = fingerprint_of(span_of(hashes));
}

NotesId notes_file_identify(const NotesFile *file, const Engine *engine)
{
    NotesId id = notes_identify(&file->notes, span_of_bytes(file->bytes));
    id.compiled = time_of(file->status.st_mtim);
    if (file->path)
        hash_sources(file, engine, &id);
    return id;
}

typedef struct {
    const NotesFile *file;
    const Engine *engine;
    char *directory;
} Sources;

// One that is newer than the notes may have been edited since.
static int open_as_compiled(const Sources *sources, const char *source, struct stat *status)
{
    g_autofree char *path = source_path(sources->directory, source);
    auto_fd fd = outside_open(sources->engine->home, sources->file->reader, path, status, NULL);
    return fd >= 0 && time_of(status->st_mtim) <= time_of(sources->file->status.st_mtim)
               ? steal_fd(&fd)
               : -ENOENT;
}

static GBytes *read_source(const char *source, void *context)
{
    struct stat status;
    auto_fd fd = open_as_compiled(context, source, &status);
    GBytes *bytes = NULL;
    return fd >= 0 && read_all(fd, IMAGE_SIZE_MAX, &bytes) == 0 ? bytes : NULL;
}

void notes_file_describe(NotesFile *file, const Engine *engine)
{
    g_autofree char *directory = notes_file_compile_directory(file, engine->home);
    Sources sources = {file, engine, directory};
    struct stat status;
    g_autofree uint64_t *hashes = g_new0(uint64_t, file->notes.sources->len);
    for (guint i = 0; i < file->notes.sources->len; i++) {
        auto_fd fd = open_as_compiled(&sources, file->notes.sources->pdata[i], &status);
        hashes[i] = fd >= 0 ? source_hashes_get(engine->source_hashes, fd, &status) : 0;
    }
    g_autofree char *path = name_of_object_file(file->path);
    auto_fd fd = outside_open(engine->home, file->reader, path, &status, NULL);
    g_autoptr(GBytes) object_file = NULL;
    const bool has_object_file = fd >= 0 && read_all(fd, OBJECT_FILE_SIZE_MAX, &object_file) == 0;
    // Paths in the code are those of the compilation, even if the tree has moved since.
    const char *compiled_in =
        file->notes.compile_directory ? file->notes.compile_directory : directory;
    file->code = code_describe(&(CompilerOutput){
        &file->notes, has_object_file ? span_of_bytes(object_file) : (Span){NULL, 0}, compiled_in,
        read_source, hashes, &sources});
}
