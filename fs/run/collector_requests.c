// What the library asks for, so that DIR is as a plain directory would be whenever someone looks.
#include "fs/run/collector_private.h"

#include "fs/base/log.h"
#include "fs/engine/edit.h"
#include "fs/engine/notes/notes_scan.h"
#include "fs/mirror/mirror.h"
#include "fs/run/stand_ins.h"
#include "merge/base/names.h"

#define IDLE_AFTER (NS_PER_SECOND / 3)
#define RETRY_AFTER (5 * NS_PER_SECOND)

enum { IDLE_FILES_AT_ONCE = 32 };

void collector_publish_lag(Collector *collector)
{
    if (!collector->spool)
        return;
    if (collector->modules_lag || lagging_any(collector->lagging))
        collector->spool->header->state |= SPOOL_UNWRITTEN;
    else
        collector->spool->header->state &= ~(uint32_t)SPOOL_UNWRITTEN;
}

static void look(Collector *collector, const char *path)
{
    if (mirror_look_at_file(collector->mirror, path) == -ENOENT)
        spool_set_has_counts(collector->spool, path, false);
}

// The command has removed the name that these counts had outside DIR.
static void reset_moved(Collector *collector, const char *path)
{
    Engine *engine = collector->engine;
    Node *node = tree_find(engine_tree(engine), path);
    if (!collector->mounted) {
        auto_fd parent = open_parent(engine_home(engine)->directory, path, false);
        unlinkat(parent, last_component(path), 0);
        look(collector, path);
    } else if (node && node->object && engine_reserve(engine, 0) == 0) {
        edit_reset(engine, engine_self(engine), node, 0);
    }
}

static void look_below(Collector *collector, const char *directory)
{
    g_autoptr(GPtrArray) paths = mirror_counts_paths(collector->mirror);
    FOR_EACH (const char, path, paths)
        if (directory && path_below(path, directory))
            look(collector, path);
}

// Waits.
static void write_modules(Collector *collector)
{
    if (!collector->modules_lag)
        return;
    collector->modules_lag = false;
    mirror_sync(collector->mirror, MIRROR_COUNTS);
    collector_follow_directory(collector);
}

static void answer(Collector *collector, const LibraryRequest *request)
{
    Engine *engine = collector->engine;
    switch (request->kind) {
    case REQUEST_WRITE:
        lagging_write(collector->lagging, collector->mirror, request->path);
        if (request->outside)
            stand_ins_fill(engine, request->outside);
        break;
    case REQUEST_WRITE_BELOW:
        write_modules(collector);
        if (request->outside)
            stand_ins_fill_below(engine, request->outside);
        else
            lagging_write_below(collector->lagging, collector->mirror, request->path);
        break;
    case REQUEST_SYNC:
        collector->modules_lag = !collector->mounted;
        write_modules(collector);
        break;
    case REQUEST_LOOK:
        (request->outside ? reset_moved : look)(collector, request->path);
        break;
    case REQUEST_LOOK_BELOW:
        if (!collector->mounted)
            look_below(collector, request->path);
        break;
    default:
        break;
    }
}

void collector_finish_request(Collector *collector)
{
    g_autofree LibraryRequest *request = g_queue_pop_head(&collector->requests);
    SpoolRing *ring = &collector->spool->header->rings[request->ring];
    ring->answered = MAX(ring->answered, request->end);
    g_free(request->path);
    g_free(request->outside);
}

// Inside the command a store lists as holding only its .gitignore. With that still there, a plain
// directory would not go either.
static bool store_may_go(const Home *home)
{
    struct stat status;
    return faccessat(home->store, ".gitignore", F_OK, 0) < 0 ||
           (fstatat(home->directory, STORE_NAME, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISLNK(status.st_mode));
}

bool collector_answer_request(Collector *collector)
{
    const LibraryRequest *request = g_queue_peek_head(&collector->requests);
    Engine *engine = collector->engine;
    if (engine ? request->kind == REQUEST_REMOVE_STORE && !collector->mounted &&
                     store_may_go(engine_home(engine))
               : request->kind == REQUEST_FIND_DIRECTORY && !collector->has_given_up)
        return false;
    if (request->kind == REQUEST_MORE_NAMES)
        spool_add_names(collector->spool);
    else if (request->kind == REQUEST_BEFORE_KILL)
        collector_prepare_kill(collector, request);
    else if (engine)
        answer(collector, request);
    collector_publish_lag(collector);
    collector_finish_request(collector);
    return true;
}

void collector_write_all(Collector *collector)
{
    write_modules(collector);
    lagging_write_below(collector->lagging, collector->mirror, NULL);
    collector_publish_lag(collector);
}

bool collector_write_when_idle(Collector *collector)
{
    Engine *engine = collector->engine;
    const int64_t time = now();
    if (!engine || collector->mounted || mirror_is_busy(collector->mirror) ||
        llabs(time - collector->last_dump) < IDLE_AFTER ||
        (time < collector->next_idle_write && collector->next_idle_write - time <= RETRY_AFTER))
        return false;
    write_modules(collector);
    if (lagging_any(collector->lagging) &&
        !lagging_write_some(collector->lagging, collector->mirror, IDLE_FILES_AT_ONCE)) {
        collector->next_idle_write = time + RETRY_AFTER;
        return false;
    }
    // A report below DIR needs the notes of what never ran, if the build lies elsewhere.
    if (!lagging_any(collector->lagging) && notes_scan_is_due(engine) &&
        (collector->spool->header->state & SPOOL_DIVERTED))
        mirror_write_notes(collector->mirror);
    return lagging_any(collector->lagging);
}
