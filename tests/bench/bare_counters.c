// Preloaded, it does the least that collecting from memory takes: at the end of a program it adds
// the words of its zero-filled data, where GCC keeps the counters, to a file that all processes
// share. It knows no objects, labels or builds, and ends the program as no_dumps.c does.
#include <fcntl.h>
#include <link.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void __gmon_start__(void);

static void add_words(const uint64_t *words, size_t count)
{
    const char *path = getenv("BARE_COUNTERS");
    const int fd = path ? open(path, O_RDWR) : -1;
    uint64_t *sums = mmap(NULL, count * sizeof *words, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (sums == MAP_FAILED)
        _exit(EXIT_FAILURE);
    for (size_t i = 0; i < count; i++)
        if (words[i])
            sums[i] += words[i];
}

// The first module is the program.
static int add_program(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        const uintptr_t start = module->dlpi_addr + segment->p_vaddr + segment->p_filesz;
        if (segment->p_type == PT_LOAD && segment->p_memsz > segment->p_filesz)
            add_words((const uint64_t *)(start - start % sizeof(uint64_t)),
                      (segment->p_memsz - segment->p_filesz) / sizeof(uint64_t));
    }
    return 1;
}

static void end_at_once(int status, void *unused)
{
    dl_iterate_phdr(add_program, unused);
    _exit(status);
}

void __gmon_start__(void)
{
    on_exit(end_at_once, NULL);
}
