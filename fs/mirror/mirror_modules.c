// The files that LLVM's runtimes have left in the plain directory, and the indexes beside them.
//
// Such a file is added to its modules and removed, so that whoever merges all raw files meets each
// run once. It is first given a name that no runtime adds to. The record of that name comes in the
// same frame as the counts, and the file goes only when both are saved.
#include "fs/mirror/mirror_private.h"

#include "fs/base/log.h"
#include "fs/base/running_file.h"
#include "fs/engine/intake_modules.h"
#include "fs/engine/module_watch.h"
#include "fs/tree/view_index.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

static char *directory_of(const char *path)
{
    return g_strndup(path, (size_t)MAX(0, last_component(path) - path - 1));
}

static bool holds_modules(const Engine *engine, const char *directory)
{
    const Node *node = tree_find(engine_tree(engine), directory);
    if (node && node->children)
        FOR_EACH_VALUE (const Node, child, node->children)
            if (child->object && node_may_be_indexed(child))
                return true;
    return false;
}

static bool is_of_this_run(const Mirror *mirror, const struct stat *status)
{
    return mirror->names_made_at_once && time_of(status->st_ctim) >= mirror->run_began;
}

// DIR may be a source tree with samples in it. So files are taken only where modules are dumped.
static GHashTable *directories_to_fold(const Mirror *mirror, const GPtrArray *paths)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GHashTable *directories = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FOR_EACH (const char, path, paths) {
        g_autofree char *directory = directory_of(path);
        struct stat status;
        if (g_hash_table_contains(directories, directory))
            continue;
        if ((g_hash_table_add(seen, g_strdup(directory)) &&
             holds_modules(mirror->engine, directory)) ||
            (fstatat(engine_home(mirror->engine)->directory, path, &status, 0) == 0 &&
             is_of_this_run(mirror, &status)))
            g_hash_table_add(directories, g_steal_pointer(&directory));
    }
    return directories;
}

typedef enum { CLAIM_REFUSED, CLAIM_LEASED, CLAIM_LOCKED } Claim;

// A lease is given only while nobody else has the file open or mapped. Where there are none, the
// lock at least keeps out a runtime that merges, and a file that is half written does not parse.
static Claim claim(int fd)
{
    fcntl(fd, F_SETSIG, SIGURG); // The signal for a broken lease would end the process.
    if (fcntl(fd, F_SETLEASE, F_WRLCK) == 0)
        return CLAIM_LEASED;
    return errno != EAGAIN && fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK}) == 0
               ? CLAIM_LOCKED
               : CLAIM_REFUSED;
}

typedef struct {
    Mirror *mirror;
    GPtrArray *folded; // the paths to remove
    GHashTable *sound; // the names of the modules that have parsed so far
    Counts scratch;
} FoldPass;

static bool has_parsed(const Counts *counts, void *sound)
{
    return g_hash_table_contains(sound, module_name(&counts->layout, counts->stamp).text);
}

static void note_sound(const Counts *counts, void *sound)
{
    g_hash_table_add(sound, g_strdup(module_name(&counts->layout, counts->stamp).text));
}

static int leave_file(Mirror *mirror, const char *path, Span file, const struct stat *status,
                      ParseError error)
{
    Engine *engine = mirror->engine;
    TRY(engine_reserve(engine, 0));
    intake_refuse_modules(engine, engine_self(engine), path, file, error);
    written_set(mirror->files, path, (Written){WRITTEN_UNKNOWN, file_signature(status)});
    return 0;
}

// `owner` keeps the texts. It must be all zero.
static Writer writer_of(Engine *engine, int parent, const char *owner_name, RunningOwner *owner)
{
    Writer writer = *engine_self(engine);
    auto_fd fd = g_str_has_prefix(owner_name, RUNNING_START)
                     ? openat(parent, owner_name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
                     : -1;
    if (fd < 0 || read(fd, owner, sizeof *owner - 1) < (ssize_t)offsetof(RunningOwner, label))
        return writer;
    owner->program[sizeof owner->program - 1] = '\0';
    writer.label = *owner->label ? owner->label : NULL;
    writer.program = *owner->program ? owner->program : NULL;
    writer.session = owner->session;
    writer.starts_run = owner->is_first;
    return writer;
}

static int fold_file(FoldPass *pass, const char *path)
{
    Engine *engine = pass->mirror->engine;
    const char *name = last_component(path);
    auto_fd parent = open_parent(engine_home(engine)->directory, path, false);
    g_autofree char *owner_name = g_strconcat(name, RUNNING_OWNER, NULL);
    g_autofree RunningOwner *owner = g_new0(RunningOwner, 1);
    const Writer writer = writer_of(engine, parent, owner_name, owner);
    if (writer.program)
        module_watch_look(engine, &writer);
    auto_fd fd = openat(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    const Claim claimed = fd < 0 ? CLAIM_REFUSED : claim(fd);
    struct stat status;
    if (claimed == CLAIM_REFUSED || fstat(fd, &status) < 0)
        return 0;
    g_autoptr(GBytes) bytes = NULL;
    const int read = read_all(fd, IMAGE_SIZE_MAX, &bytes);
    TRY(read == -EFBIG ? 0 : read);
    const Span file = bytes ? span_of_bytes(bytes) : (Span){NULL, 0};
    const bool is_continuous =
        is_of_this_run(pass->mirror, &status) || g_str_has_prefix(name, RUNNING_START);
    const ParseError error =
        bytes ? modules_each(file, &pass->scratch,
                             &(ModuleVisitor){has_parsed, note_sound, pass->sound, is_continuous})
              : (ParseError){PARSE_TOO_LARGE};
    if (error.kind)
        return leave_file(pass->mirror, path, file, &status, error);

    g_autofree char *taken = g_strdup_printf("%.*staken-%016" PRIx64 "%s", (int)(name - path), path,
                                             random_id(), strrchr(name, '.'));
    TRY(engine_reserve(engine, file.size));
    if (renameat(parent, name, parent, last_component(taken)) < 0)
        return -errno;
    written_set(pass->mirror->files, path, (Written){0});
    if (claimed == CLAIM_LEASED && fcntl(fd, F_GETLEASE) != F_WRLCK) // A runtime is opening it.
        return 0;
    TRY(intake_modules(engine, &writer, path, file, is_continuous));
    if (owner->session)
        unlinkat(parent, owner_name, 0);
    written_set(pass->mirror->files, taken, (Written){.kind = WRITTEN_FOLDED});
    g_ptr_array_add(pass->folded, g_steal_pointer(&taken));
    return 0;
}

static int remove_folded(Mirror *mirror, const GPtrArray *paths)
{
    if (paths->len == 0)
        return 0;
    TRY(engine_save(mirror->engine));
    mirror->has_folded = true;
    FOR_EACH (const char, path, paths) {
        auto_fd parent = open_parent(engine_home(mirror->engine)->directory, path, false);
        if (unlinkat(parent, last_component(path), 0) == 0 || errno == ENOENT)
            written_set(mirror->files, path, (Written){0});
    }
    return 0;
}

int mirror_fold_files(Mirror *mirror, const GPtrArray *paths, MirrorScope scope)
{
    Engine *engine = mirror->engine;
    module_watch_refresh(engine);
    g_autoptr(GHashTable) directories = directories_to_fold(mirror, paths);
    g_autoptr(GPtrArray) folded = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) sound = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FoldPass pass = {mirror, folded, sound};
    int status = 0;
    for (guint i = 0; status == 0 && i < paths->len; i++) {
        const char *path = paths->pdata[i];
        g_autofree char *directory = directory_of(path);
        int taken = 0;
        if (written_get(mirror->files, path).kind == WRITTEN_FOLDED)
            g_ptr_array_add(folded, g_strdup(path));
        else if (scope == MIRROR_ALL || g_hash_table_contains(directories, directory))
            taken = fold_file(&pass, path);
        if (taken < 0)
            say("cannot take in %s/%s: %s", engine_home(engine)->path, path, strerror(-taken));
        status = engine_flush(engine);
        engine_throttle(engine);
    }
    counts_clear(&pass.scratch);
    if (folded->len && !mirror->names_made_at_once)
        say("added %u raw file%s in %s to the merged ones, which take their place", folded->len,
            plural(folded->len), engine_home(engine)->path);
    return status < 0 ? status : remove_folded(mirror, folded);
}

void mirror_recognise_index(Mirror *mirror, const char *path)
{
    Engine *engine = mirror->engine;
    const State *state = engine_state(engine);
    const Written written = written_get(mirror->files, path);
    g_autofree char *above = directory_of(path);
    const Node *directory = tree_find(engine_tree(engine), above);
    if (!written.kind &&
        !(directory && view_has_index(state->live, state->blobs, directory, NO_LABEL)))
        return;
    auto_fd fd = open_below(engine_home(engine)->directory, path, O_RDONLY | O_NONBLOCK);
    g_autoptr(GBytes) found = NULL;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || read_all(fd, IMAGE_SIZE_MAX, &found) < 0 ||
        engine_reserve(engine, 0) < 0)
        return;
    // An empty file is what a power loss leaves.
    const uint64_t version = fingerprint_of(span_of_bytes(found));
    const bool is_ours =
        status.st_size == 0 || (written.kind == WRITTEN_INDEX && written.version == version);
    g_autoptr(GBytes) own =
        !is_ours && directory && directory->children
            ? view_render_index_of(state->live, state->blobs, directory, NO_LABEL)
            : NULL;
    const bool is_index = is_ours || (own && g_bytes_equal(own, found));
    written_set(
        mirror->files, path,
        (Written){is_index ? WRITTEN_INDEX : WRITTEN_UNKNOWN, file_signature(&status), version});
    if (status.st_size == 0)
        engine_set_fact_number(engine, FACT_WRITTEN_AT, 0);
}

void index_cache_clear(IndexCache *cache)
{
    g_clear_pointer(&cache->sources, g_ptr_array_unref);
    g_clear_pointer(&cache->bytes, g_bytes_unref);
}

static GBytes *render_index(const State *state, const Node *directory, IndexCache *cache)
{
    g_autoptr(GPtrArray) sources =
        view_index_sources(state->live, state->blobs, directory, NO_LABEL);
    if (!cache->sources || cache->sources->len != sources->len ||
        memcmp(cache->sources->pdata, sources->pdata, sources->len * sizeof(void *)) != 0) {
        index_cache_clear(cache);
        cache->bytes = view_render_index(state->live, state->blobs, sources, NO_LABEL);
        cache->sources = g_steal_pointer(&sources);
    }
    return cache->bytes;
}

// Until the new file is in place, the record knows the old by its signature and the new by its
// content. So after a crash either is ours.
static int replace_index(Mirror *mirror, const char *path, Written written, Span bytes)
{
    const int home = engine_home(mirror->engine)->directory;
    written.kind = WRITTEN_INDEX;
    written.version = fingerprint_of(bytes);
    written_set(mirror->files, path, written);
    TRY(engine_flush(mirror->engine));
    auto_fd parent = open_parent(home, path, true);
    TRY(parent);
    unlinkat(parent, TEMPORARY_NAME, 0);
    auto_fd fd = openat(parent, TEMPORARY_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    struct stat status;
    int error = fd < 0 ? errno : -write_all(fd, bytes, 0);
    if (!error &&
        (renameat(parent, TEMPORARY_NAME, parent, INDEX_NAME) < 0 || fstat(fd, &status) < 0))
        error = errno;
    if (error) {
        unlinkat(parent, TEMPORARY_NAME, 0);
        return -error;
    }
    written.signature = file_signature(&status);
    written_set(mirror->files, path, written);
    return 0;
}

int mirror_put_index(Mirror *mirror, const char *path, bool dry, IndexCache *cache)
{
    Engine *engine = mirror->engine;
    const State *state = engine_state(engine);
    const Home *home = engine_home(engine);
    g_autofree char *above = directory_of(path);
    const Node *directory = tree_find(engine_tree(engine), above);
    if (!directory || !view_has_index(state->live, state->blobs, directory, NO_LABEL))
        return 0;
    written_meet(mirror->files, path);
    const Written written = written_get(mirror->files, path);
    const bool is_behind = state->progress.last_change > state_fact_number(state, FACT_WRITTEN_AT);
    const bool is_there = faccessat(home->directory, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
    if (is_there && written.kind != WRITTEN_INDEX && written.kind != WRITTEN_FILE) {
        if (is_behind && !dry)
            say("%s/%s is not gcdafs's own file, so new runs are not in it; remove it to see them",
                home->path, path);
        return 0;
    }
    if (is_there && written.kind == WRITTEN_INDEX && !is_behind)
        return 0;
    if (dry)
        return -EAGAIN;
    GBytes *bytes = render_index(state, directory, cache);
    g_autoptr(GBytes) found = NULL;
    if (!bytes ||
        (written.kind == WRITTEN_INDEX && written.version == fingerprint_of(span_of_bytes(bytes)) &&
         read_file_at(home->directory, path, IMAGE_SIZE_MAX, &found) == 0 &&
         g_bytes_equal(found, bytes)))
        return 0;
    return replace_index(mirror, path, written, span_of_bytes(bytes));
}
