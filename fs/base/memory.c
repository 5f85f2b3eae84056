#include "fs/base/memory.h"

#include "fs/base/system.h"

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>

// Use is measured again once this much has been asked for.
#define CREDIT_MAX ((int64_t)(32 * MIB))
#define TRIM_INTERVAL (NS_PER_SECOND / 10)

typedef enum { MAPPED, WRITABLE, RESIDENT, MEASURES } Measure;

typedef struct {
    unsigned eighths; // of the cap
    _Atomic int64_t credit;
} Purpose;

static uint64_t caps[MEASURES];
static pthread_once_t caps_found = PTHREAD_ONCE_INIT;

static char **read_words(const char *path, const char *separator)
{
    g_autoptr(GBytes) bytes = NULL;
    const bool read = read_file_at(AT_FDCWD, path, MIB, &bytes) == 0;
    return g_strsplit(read ? g_bytes_get_data(bytes, NULL) : "", separator, -1);
}

// A container sees its own group at the top, so every level counts.
static void lower_to_group(const char *top, const char *group, const char *file)
{
    g_autofree char *level = g_strdup(group);
    for (char *end = level + strlen(level); end; end = strrchr(level, '/')) {
        *end = '\0';
        g_autofree char *path = g_strconcat(top, level, file, NULL);
        g_auto(GStrv) lines = read_words(path, "\n");
        guint64 limit;
        if (lines[0] && g_ascii_string_to_unsigned(lines[0], 10, 1, G_MAXUINT64, &limit, NULL))
            caps[RESIDENT] = MIN(caps[RESIDENT], limit);
    }
}

static void find_caps(void)
{
    struct rlimit limits[MEASURES];
    getrlimit(RLIMIT_AS, &limits[MAPPED]);
    getrlimit(RLIMIT_DATA, &limits[WRITABLE]);
    getrlimit(RLIMIT_RSS, &limits[RESIDENT]);
    for (Measure measure = 0; measure < MEASURES; measure++)
        caps[measure] = MIN(limits[measure].rlim_cur, (uint64_t)INT64_MAX);
    caps[RESIDENT] =
        MIN(caps[RESIDENT], (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize());
    g_auto(GStrv) groups = read_words("/proc/self/cgroup", "\n");
    for (char **line = groups; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
        if (g_strv_length(fields) == 3 && !*fields[1])
            lower_to_group("/sys/fs/cgroup", fields[2], "/memory.max");
        else if (g_strv_length(fields) == 3 && g_str_equal(fields[1], "memory"))
            lower_to_group("/sys/fs/cgroup/memory", fields[2], "/memory.limit_in_bytes");
    }
}

uint64_t memory_cap(void)
{
    pthread_once(&caps_found, find_caps);
    return MIN(MIN(caps[MAPPED], caps[WRITABLE]), caps[RESIDENT]);
}

static int64_t room_within(unsigned eighths)
{
    static const guint columns[MEASURES] = {[MAPPED] = 0, [WRITABLE] = 5, [RESIDENT] = 1};
    pthread_once(&caps_found, find_caps);
    g_auto(GStrv) pages = read_words("/proc/self/statm", " ");
    int64_t room = INT64_MAX;
    for (Measure measure = 0; measure < MEASURES; measure++) {
        const char *used = columns[measure] < g_strv_length(pages) ? pages[columns[measure]] : "0";
        room = MIN(room, (int64_t)(caps[measure] / 8 * eighths) -
                             g_ascii_strtoll(used, NULL, 10) * getpagesize());
    }
    return room;
}

static int ask(Purpose *purpose, size_t size)
{
    static _Atomic int64_t last_trim;
    const int64_t wanted = (int64_t)size;
    if (atomic_fetch_sub(&purpose->credit, wanted) >= wanted)
        return 0;
    int64_t room = room_within(purpose->eighths);
    if (room < wanted && llabs(now() - last_trim) > TRIM_INTERVAL) {
        malloc_trim(0);
        last_trim = now();
        room = room_within(purpose->eighths);
    }
    purpose->credit = CLAMP((room - wanted) / 2, 0, CREDIT_MAX);
    return room < wanted ? -ENOMEM : 0;
}

int memory_for_new_data(size_t size)
{
    static Purpose purpose = {.eighths = 4};
    return ask(&purpose, size);
}

int memory_for_reading(size_t size)
{
    static Purpose purpose = {.eighths = 7};
    return ask(&purpose, size);
}

void memory_tune_for_daemon(void)
{
    enum { LARGE_BLOCK = 4 << 20 };
    // Left alone, glibc raises both after one large file, and then holds on to tens of megabytes.
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK);
    mallopt(M_TRIM_THRESHOLD, LARGE_BLOCK);
    // Threads take turns anyway. Each further arena would keep what it frees, and map 64 MiB.
    mallopt(M_ARENA_MAX, 1);
}
