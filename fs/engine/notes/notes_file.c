#include "fs/engine/notes/notes_file.h"

#include "fs/engine/engine_private.h"
#include "fs/engine/notes/shared_directory.h"
#include "merge/coverage/sources.h"

bool notes_file_read(NotesFile *file, const Home *home, User reader, const char *path)
{
    file->reader = reader;
    auto_fd fd = outside_open(home, reader, path, &file->status, &file->path);
    return fd >= 0 && read_all(fd, IMAGE_SIZE_MAX, &file->bytes) == 0 &&
           !notes_parse(&file->notes, span_of_bytes(file->bytes)).kind;
}

void notes_file_clear(NotesFile *file)
{
    notes_clear(&file->notes);
    g_bytes_unref(file->bytes);
    g_free(file->path);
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
