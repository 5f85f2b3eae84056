#include "fs/run/takers.h"

#include <inttypes.h>
#include <pthread.h>
#include <sys/mman.h>

void takers_run(TakerMode mode, const char *label, GArray *processes)
{
    LiveProcess *each = (LiveProcess *)processes->data;
    g_autoptr(GPtrArray) arguments = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(arguments, g_strdup("/proc/self/exe"));
    g_ptr_array_add(arguments, g_strdup(TAKER_COMMAND));
    g_ptr_array_add(arguments, g_strdup_printf("%d", mode));
    g_ptr_array_add(arguments, g_strdup(label ? label : ""));
    for (guint i = 0; i < processes->len; i++)
        g_ptr_array_add(arguments,
                        g_strdup_printf("%x:%" PRIx64 ":%" PRIx64, (unsigned)each[i].here.pid,
                                        each[i].run, each[i].address));
    g_ptr_array_add(arguments, NULL);
    g_autofree char *digits = NULL;
    g_spawn_sync(NULL, (char **)arguments->pdata, (char *[]){NULL}, G_SPAWN_STDERR_TO_DEV_NULL,
                 NULL, NULL, &digits, NULL, NULL, NULL);
    const size_t answered = digits ? strlen(digits) : 0;
    for (guint i = 0; i < processes->len; i++) {
        const int digit = i < answered ? g_ascii_digit_value(digits[i]) : -1;
        each[i].result = digit >= 0 && digit < TAKER_RESULTS ? (TakerResult)digit : TAKER_FAILED;
    }
}

typedef struct {
    SpoolHeader *header; // a mapping of its own, which outlasts the spool
    uint32_t ticket;
    GArray *processes;
} Kill;

static void *take_before_kill(void *context)
{
    g_autofree Kill *kill = context;
    takers_run(TAKER_BEFORE_KILL, NULL, kill->processes);
    spool_finish_ticket(kill->header, kill->ticket);
    munmap(kill->header, SPOOL_HEADER_SIZE);
    g_array_unref(kill->processes);
    return NULL;
}

void takers_start_for_kill(Spool *spool, uint32_t ticket, GArray *processes)
{
    void *header = processes->len ? mmap(NULL, SPOOL_HEADER_SIZE, PROT_READ | PROT_WRITE,
                                         MAP_SHARED, spool->fd, 0)
                                  : MAP_FAILED;
    if (header != MAP_FAILED) {
        Kill *kill = g_memdup2(&(Kill){header, ticket, processes}, sizeof *kill);
        pthread_t thread;
        if (pthread_create(&thread, NULL, take_before_kill, kill) == 0) {
            pthread_detach(thread);
            return;
        }
        munmap(header, SPOOL_HEADER_SIZE);
        g_free(kill);
    }
    spool_finish_ticket(spool->header, ticket);
    g_array_unref(processes);
}
