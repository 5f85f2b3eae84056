#include "fs/engine/notes/notes_file.h"

#include "fs/engine/engine_private.h"
#include "fs/engine/notes/shared_directory.h"
#include "merge/coverage/describe.h"
#include "merge/coverage/sources.h"

#include <pthread.h>

// From this size on, hashing and compressing the notes take much longer than starting a thread.
enum { LARGE_NOTES = 256 * 1024 };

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
    g_bytes_unref(file->packed);
    g_free(file->path);
    g_free(file->directory);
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

// The sources_directory, or else that of the file itself.
static const char *compile_directory(NotesFile *file, const Home *home)
{
    if (!file->directory)
        file->directory = sources_directory(&file->notes, file->path, probe_outside,
                                            &(Prober){home, file->reader});
    if (!file->directory)
        file->directory = g_path_get_dirname(file->path);
    return file->directory;
}

char *notes_file_build_directory(NotesFile *file, const Home *home)
{
    g_autofree char *top = g_strdup(compile_directory(file, home));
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

typedef struct {
    uint64_t hash; // 0 if it cannot be read
    int64_t edited;
    GBytes *text; // NULL unless it had to be read for the hash
} Source;

typedef struct {
    const NotesFile *file;
    const Engine *engine;
    Source *all; // in the order of the notes
} Sources;

// NULL if it cannot be read.
static GBytes *read_outside(const Sources *sources, const char *path, size_t limit,
                            struct stat *status)
{
    auto_fd fd = outside_open(sources->engine->home, sources->file->reader, path, status, NULL);
    GBytes *bytes = NULL;
    return fd >= 0 && read_all(fd, limit, &bytes) == 0 ? bytes : NULL;
}

static Source look_at_source(const Sources *sources, const char *name)
{
    SourceHashes *hashes = sources->engine->source_hashes;
    g_autofree char *path = source_path(sources->file->directory, name);
    struct stat status;
    if (outside_examine(sources->engine->home, sources->file->reader, path, &status) < 0)
        return (Source){0};
    Source source = {source_hashes_recall(hashes, &status)};
    source.text = source.hash ? NULL : read_outside(sources, path, IMAGE_SIZE_MAX, &status);
    if (source.text)
        source.hash = source_hashes_add(hashes, &status, span_of_bytes(source.text));
    source.edited = time_of(status.st_mtim);
    return source;
}

// One that is newer than the notes may have been edited since.
static bool is_as_compiled(const Sources *sources, int64_t edited)
{
    return edited <= time_of(sources->file->status.st_mtim);
}

static GBytes *read_source(const char *name, void *context)
{
    const Sources *sources = context;
    guint index;
    if (g_ptr_array_find_with_equal_func(sources->file->notes.sources, name, g_str_equal, &index) &&
        sources->all[index].text)
        return is_as_compiled(sources, sources->all[index].edited)
                   ? g_bytes_ref(sources->all[index].text)
                   : NULL;
    g_autofree char *path = source_path(sources->file->directory, name);
    struct stat status;
    g_autoptr(GBytes) text = read_outside(sources, path, IMAGE_SIZE_MAX, &status);
    return text && is_as_compiled(sources, time_of(status.st_mtim)) ? g_steal_pointer(&text) : NULL;
}

static void sum_up_sources(const Sources *sources, NotesId *id)
{
    const GPtrArray *names = sources->file->notes.sources;
    g_autoptr(GByteArray) hashes = g_byte_array_new();
    // Generated code names files that never existed, so some may be missing. But where only
    // headers are left, the code itself has moved or gone.
    bool all_read = names->len > 0;
    bool code_read = false;
    for (guint i = 0; i < names->len; i++) {
        const Source *source = &sources->all[i];
        wire_put(hashes, source->hash);
        all_read &= source->hash != 0;
        code_read |= source->hash && !is_header(names->pdata[i]);
        if (source->hash)
            id->edited = MAX(id->edited, source->edited);
    }
    id->compiled = time_of(sources->file->status.st_mtim);
    if ((all_read || code_read) && is_as_compiled(sources, id->edited))
        id->sources = fingerprint_of(span_of(hashes));
}

static GBytes *read_program(const Sources *sources, struct stat *status)
{
    g_autoptr(GPtrArray) paths = names_of_program(sources->file->path);
    GBytes *program = NULL;
    for (guint i = 0; !program && i < paths->len; i++)
        program = read_outside(sources, paths->pdata[i], OBJECT_FILE_SIZE_MAX, status);
    return program;
}

static Code *describe(Sources *sources)
{
    const NotesFile *file = sources->file;
    g_autofree uint64_t *hashes = g_new0(uint64_t, file->notes.sources->len);
    for (guint i = 0; i < file->notes.sources->len; i++)
        hashes[i] = is_as_compiled(sources, sources->all[i].edited) ? sources->all[i].hash : 0;
    g_autofree char *path = name_of_object_file(file->path);
    struct stat status = {0};
    g_autoptr(GBytes) object_file = read_outside(sources, path, OBJECT_FILE_SIZE_MAX, &status);
    g_autoptr(GBytes) program = object_file ? NULL : read_program(sources, &status);
    // Paths in the code are those of the compilation, even if the tree has moved since.
    const char *compiled_in =
        file->notes.compile_directory ? file->notes.compile_directory : file->directory;
    return code_describe(&(CompilerOutput){
        &file->notes, object_file ? span_of_bytes(object_file) : (Span){NULL, 0}, compiled_in,
        read_source, hashes, sources, program ? span_of_bytes(program) : (Span){NULL, 0},
        time_of(status.st_mtim) < time_of(file->status.st_mtim)});
}

// The work that needs nothing but the bytes of the notes.
typedef struct {
    const Notes *notes;
    Span bytes;
    NotesId id;
    GBytes *packed;
} Digestion;

static void *identify(void *context)
{
    Digestion *digestion = context;
    digestion->id = notes_identify(digestion->notes, digestion->bytes);
    return NULL;
}

static void *pack(void *context)
{
    Digestion *digestion = context;
    Compressor *compressor = compressor_new();
    digestion->packed = compressor_run(compressor, digestion->bytes);
    compressor_free(compressor);
    return NULL;
}

NotesId notes_file_study(NotesFile *file, const Engine *engine, bool will_be_stored)
{
    Digestion digestion = {&file->notes, span_of_bytes(file->bytes)};
    const bool is_large = digestion.bytes.size >= LARGE_NOTES;
    pthread_t identifier;
    pthread_t packer;
    const bool identifies =
        is_large && pthread_create(&identifier, NULL, identify, &digestion) == 0;
    const bool packs =
        is_large && will_be_stored && pthread_create(&packer, NULL, pack, &digestion) == 0;

    compile_directory(file, engine->home);
    const GPtrArray *names = file->notes.sources;
    g_autofree Source *all = g_new0(Source, names->len);
    Sources sources = {file, engine, all};
    for (guint i = 0; i < names->len; i++)
        all[i] = look_at_source(&sources, names->pdata[i]);
    file->code = describe(&sources);
    for (guint i = 0; i < names->len; i++)
        g_bytes_unref(all[i].text);

    if (identifies)
        pthread_join(identifier, NULL);
    else
        identify(&digestion);
    if (packs)
        pthread_join(packer, NULL);
    file->packed = digestion.packed;
    sum_up_sources(&sources, &digestion.id);
    return digestion.id;
}
