#include "tools/report/sink.h"

#include "fs/base/log.h"
#include "tools/cli/parallel.h"

#include <pthread.h>

// A part that is ready waits for those before it. This bounds the memory that such parts take.
#define WAITING_MAX (2 * MIB)
enum { SPARE_MAX = 3 };

int sink_open(Sink *sink, const char *path)
{
    sink->path = path;
    struct stat status;
    if (g_str_equal(path, "-")) {
        sink->stream = stdout;
    } else if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        sink->stream = fopen(path, "we"); // A pipe, device or link must stay what it is.
    } else {
        const int fd = staged_file_open(&sink->staged, AT_FDCWD, path, 0666);
        errno = -fd;
        sink->stream = fd < 0 ? NULL : fdopen(fd, "w");
    }
    return sink->stream ? 0 : fail_errno("cannot write %s", path);
}

static void close_stream(Sink *sink)
{
    FILE *stream = g_steal_pointer(&sink->stream);
    if (stream && stream != stdout && fclose(stream) != 0 && !sink->error)
        sink->error = errno;
}

int sink_close(Sink *sink)
{
    close_stream(sink);
    if (!sink->error && sink->staged.staged)
        sink->error = -staged_file_commit(&sink->staged);
    return sink->error
               ? fail(sink->error, "cannot write %s: %s", sink->path, g_strerror(sink->error))
               : 0;
}

void sink_clear(Sink *sink)
{
    close_stream(sink);
    staged_file_clear(&sink->staged);
}

void sink_write(Sink *sink, GString *text)
{
    if (!sink->error && fwrite(text->str, 1, text->len, sink->stream) != text->len)
        sink->error = errno;
    g_string_truncate(text, 0);
}

typedef struct {
    Sink *sink;
    uint32_t count;
    PartRenderer *render;
    const void *context;

    pthread_mutex_t lock; // It guards the rest.
    pthread_cond_t wrote;
    GString **ready;  // for each part
    GPtrArray *spare; // of GString, since fresh memory is slow
    size_t waiting;
    uint32_t next, written;
    Progress progress;
} Parts;

// Whoever finds the next part ready takes it out, so only one thread writes at a time.
static void write_ready_parts(Parts *parts)
{
    for (GString *text; (text = g_steal_pointer(&parts->ready[parts->written]));) {
        const size_t size = text->len;
        pthread_mutex_unlock(&parts->lock);
        sink_write(parts->sink, text);
        pthread_mutex_lock(&parts->lock);
        if (parts->spare->len < SPARE_MAX)
            g_ptr_array_add(parts->spare, text);
        else
            g_string_free(text, TRUE);
        parts->waiting -= size;
        parts->written++;
        if (parts->sink->stream != stdout || !isatty(STDOUT_FILENO))
            progress_show(&parts->progress, parts->written, parts->count);
        pthread_cond_broadcast(&parts->wrote);
    }
}

static void render_parts(uint32_t index, uint32_t worker, void *context)
{
    (void)index, (void)worker;
    Parts *parts = context;
    pthread_mutex_lock(&parts->lock);
    for (uint32_t part; (part = parts->next++) < parts->count;) {
        GString *text = parts->spare->len
                            ? g_ptr_array_steal_index_fast(parts->spare, parts->spare->len - 1)
                            : g_string_new(NULL);
        pthread_mutex_unlock(&parts->lock);
        parts->render(part, text, parts->context);
        pthread_mutex_lock(&parts->lock);
        parts->ready[part] = text;
        parts->waiting += text->len;
        write_ready_parts(parts);
        while (parts->waiting > WAITING_MAX && parts->written < part)
            pthread_cond_wait(&parts->wrote, &parts->lock);
    }
    pthread_mutex_unlock(&parts->lock);
}

void sink_write_parts(Sink *sink, uint32_t count, PartRenderer *render, const void *context)
{
    g_autofree GString **ready = g_new0(GString *, count + 1);
    g_autoptr(GPtrArray) spare = g_ptr_array_new();
    Parts parts = {sink,
                   count,
                   render,
                   context,
                   PTHREAD_MUTEX_INITIALIZER,
                   PTHREAD_COND_INITIALIZER,
                   ready,
                   spare,
                   .progress = {"writing"}};
    parallel_each(NULL, MIN(count, WORKERS_MAX), render_parts, &parts);
    progress_end(&parts.progress);
    FOR_EACH (GString, text, spare)
        g_string_free(text, TRUE);
}
