#include "tools/cli/parallel.h"

#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum { BATCH_MAX = 16, FIRST_SHOWN_US = 500000, SHOWN_EVERY_US = 100000 };

typedef struct {
    Work *work;
    void *context;
    uint32_t count, batch;
    atomic_uint next;
} Job;

typedef struct {
    Job *job;
    uint32_t number;
    Progress progress;
    pthread_t thread;
} WorkerThread;

void progress_show(Progress *progress, uint64_t done, uint64_t count)
{
    const int64_t time = g_get_monotonic_time();
    if (!progress->due)
        progress->due = isatty(STDERR_FILENO) ? time + FIRST_SHOWN_US : INT64_MAX;
    if (time < progress->due)
        return;
    // The cursor goes back to the start, so that a message overwrites the line.
    fprintf(stderr, "\033[K%s: %" PRIu64 " of %" PRIu64 "\r", progress->title, done, count);
    progress->due = time + SHOWN_EVERY_US;
    progress->shown = true;
}

void progress_end(Progress *progress)
{
    if (progress->shown)
        fputs("\033[K", stderr);
    progress->shown = false;
}

static void *take_batches(void *data)
{
    WorkerThread *worker = data;
    Job *job = worker->job;
    for (uint32_t first; (first = atomic_fetch_add(&job->next, job->batch)) < job->count;) {
        if (worker->progress.title)
            progress_show(&worker->progress, first, job->count);
        for (uint32_t i = first; i < MIN(job->count, first + job->batch); i++)
            job->work(i, worker->number, job->context);
    }
    progress_end(&worker->progress);
    return NULL;
}

static uint32_t usable_cores(void)
{
    cpu_set_t cores;
    const bool known = sched_getaffinity(0, sizeof cores, &cores) == 0;
    return known ? (uint32_t)MIN(CPU_COUNT(&cores), WORKERS_MAX) : WORKERS_MAX;
}

void parallel_each(const char *title, uint32_t count, Work *work, void *context)
{
    const uint32_t wanted = MIN(usable_cores(), count);
    Job job = {work, context, count, CLAMP(count / (BATCH_MAX * WORKERS_MAX / 4), 1, BATCH_MAX)};
    WorkerThread workers[WORKERS_MAX] = {{&job, 0, {title}}};
    uint32_t started = 1;
    for (; started < wanted; started++) {
        workers[started] = (WorkerThread){&job, started};
        if (pthread_create(&workers[started].thread, NULL, take_batches, &workers[started]) != 0)
            break; // the others do its share
    }
    take_batches(&workers[0]);
    while (--started > 0)
        pthread_join(workers[started].thread, NULL);
}
