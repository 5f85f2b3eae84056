/*
 * Linked into each instrumented module, to record what every process had counted when it dumped.
 * That is the truth about one execution, whatever timing and chance did to it.
 *
 * A process makes an empty file in RECORDS when it starts or is forked. Each dump appends, per
 * object, the path, a NUL, the size and a .gcda image. Link with --wrap=__gcov_init,--wrap=getenv.
 */
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef RECORDS
#define RECORDS "records"
#endif

/* From GCC's <gcov.h>, which clang-tidy does not find. */
struct gcov_info;
void __gcov_info_to_gcda(const struct gcov_info *object, void (*name)(const char *, void *),
                         void (*write)(const void *, unsigned, void *),
                         void *(*allocate)(unsigned, void *), void *argument);

void __real___gcov_init(struct gcov_info *object);
void __wrap___gcov_init(struct gcov_info *object);
char *__real_getenv(const char *name);
/* With code still to run this late, `gcdafs run` lets the runtime begin its dump. */
__attribute__((destructor(101))) static void let_dump_begin(void)
{
    __asm__ volatile("");
}

char *__wrap_getenv(const char *name);

static struct gcov_info *objects[1024];
static size_t object_count;
static char label[NAME_MAX];
static char path[PATH_MAX];
static char buffer[4 << 20];
static size_t used, image_start;

static void append(const void *bytes, unsigned size, void *unused)
{
    (void)unused;
    if (size > sizeof buffer - used)
        abort();
    memcpy(buffer + used, bytes, size);
    used += size;
}

static void begin_object(const char *name, void *unused)
{
    append(name, (unsigned)strlen(name) + 1, unused);
    append(&(uint32_t){0}, sizeof(uint32_t), unused);
    image_start = used;
}

static void record_dump(void)
{
    used = 0;
    for (size_t i = 0; i < object_count; i++) {
        __gcov_info_to_gcda(objects[i], begin_object, append, NULL, NULL);
        uint32_t size = (uint32_t)(used - image_start);
        memcpy(buffer + image_start - sizeof size, &size, sizeof size);
    }
    int file = open(path, O_WRONLY | O_APPEND);
    if (file >= 0 && (write(file, buffer, used) != (ssize_t)used || close(file)))
        abort();
}

static void record_start(void)
{
    /* The kernel's random bytes tell apart the programs that one pid executes. */
    unsigned long execution;
    memcpy(&execution, (void *)getauxval(AT_RANDOM), sizeof execution);
    snprintf(path, sizeof path, RECORDS "/%d-%lx %s", getpid(), execution, label);
    int file = open(path, O_WRONLY | O_CREAT, 0666);
    /* RECORDS is missing during the build. Later the process may become another user. */
    if (file >= 0 && (fchmod(file, 0666) || close(file)))
        abort();
}

static void start(void)
{
    const char *name = __real_getenv("WITNESS_LABEL");
    if (!name)
        name = __real_getenv("GCDAFS_LABEL");
    snprintf(label, sizeof label, "%s", name ? name : "default");
    for (char *slash; (slash = strchr(label, '/'));)
        *slash = '\\';
    record_start();
    pthread_atfork(NULL, NULL, record_start);
}

void __wrap___gcov_init(struct gcov_info *object)
{
    if (object_count == 0)
        start();
    if (object_count == sizeof objects / sizeof *objects)
        abort();
    objects[object_count++] = object;
    __real___gcov_init(object);
}

char *__wrap_getenv(const char *name)
{
    /* The runtime asks for this once per dump, before it adds any file's counts to its own. */
    if (strcmp(name, "GCOV_PREFIX_STRIP") == 0)
        record_dump();
    return __real_getenv(name);
}
