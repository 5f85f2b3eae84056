#include "tools/preload/modules.h"

#include "tools/preload/exposed.h"
#include "tools/preload/symbols.h"

typedef struct dl_phdr_info Loaded;

static const ElfW(Phdr) * find_segment(const Loaded *module, ElfW(Word) type)
{
    for (int i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == type)
            return &module->dlpi_phdr[i];
    return NULL;
}

static const char *start_of(const Loaded *module, const ElfW(Phdr) * segment)
{
    return segment ? (const char *)(module->dlpi_addr + segment->p_vaddr) : NULL;
}

// Searches backwards, because a runtime is linked last.
static bool holds_text(const char *bytes, size_t size, const char *text)
{
    const size_t length = strlen(text) + 1;
    for (size_t end = size; end >= length; end--)
        if (bytes[end - length] == *text && memcmp(bytes + end - length, text, length) == 0)
            return true;
    return false;
}

static Dynamic dynamic_of(const Loaded *module)
{
    return (Dynamic){(const ElfW(Dyn) *)start_of(module, find_segment(module, PT_DYNAMIC)),
                     module->dlpi_addr};
}

static bool holds_constant(const Loaded *module, const char *text)
{
    const char *unwinding = start_of(module, find_segment(module, PT_GNU_EH_FRAME));
    for (int i = module->dlpi_phnum; i-- > 0;) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        const char *start = start_of(module, segment);
        const char *end = start + segment->p_filesz;
        if (segment->p_type != PT_LOAD || (segment->p_flags & (PF_R | PF_W)) != PF_R)
            continue;
        if (unwinding >= start && unwinding < end) // constants end where these tables begin
            end = unwinding;
        if (holds_text(start, (size_t)(end - start), text))
            return true;
    }
    return false;
}

// A tool that only reads the runtime's variables, as gcdafs does, seldom has all its imports too.
static bool has_runtime(const Loaded *module)
{
    const char *names = dynamic_pointer(dynamic_of(module), DT_STRTAB);
    const size_t size = dynamic_number(dynamic_of(module), DT_STRSZ);
    if (!holds_text(names, size, "fdopen") || !holds_text(names, size, "mkdir") ||
        !holds_text(names, size, "fseek") || !holds_constant(module, "GCOV_PREFIX_STRIP"))
        return false;
    // The runtime for raw profiles has all that too, and these imports besides.
    return !holds_text(names, size, "uname") || !holds_text(names, size, "setenv") ||
           holds_constant(module, "profiling:%s:Cannot open\n") ||
           holds_constant(module, "profiling: %s: cannot open: %s\n");
}

// The first test costs no more than the loader has read already, and rules out nearly every other
// module: a runtime dumps from a destructor, which comes on top of the one that all modules have.
static bool is_instrumented(const Loaded *module)
{
    return dynamic_number(dynamic_of(module), DT_FINI_ARRAYSZ) > sizeof(void *) &&
           has_runtime(module);
}

typedef struct {
    unsigned long long
        loads; // one more than the loader's count at the last look; musl's starts at 0
    bool is_first;
    bool instrumented;
    int64_t linked;
} ModuleSearch;

static bool is_unchanged(ModuleSearch *findings, const Loaded *module)
{
    const bool unchanged = findings->is_first && module->dlpi_adds + 1 == findings->loads;
    findings->is_first = false;
    findings->loads = module->dlpi_adds + 1;
    return unchanged;
}

// Some linkers give what becomes read-only after loading a writable segment of its own.
static void find_extents(const Loaded *loaded, Module *module)
{
    const ElfW(Phdr) *protected = find_segment(loaded, PT_GNU_RELRO);
    module->relocated = (uintptr_t)start_of(loaded, protected);
    module->relocated_end = protected ? module->relocated + protected->p_memsz : 0;
    for (int i = 0; i < loaded->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &loaded->dlpi_phdr[i];
        const uintptr_t start = (uintptr_t)start_of(loaded, segment);
        if (segment->p_type != PT_LOAD)
            continue;
        module->start = module->end ? module->start : start;
        module->end = start + segment->p_memsz;
        if ((segment->p_flags & PF_W) && !module->data &&
            start + segment->p_filesz > module->relocated_end) {
            module->data = start;
            module->data_end = start + segment->p_filesz;
            module->bss_end = module->end;
        }
    }
}

static Module *listed(const Loaded *loaded)
{
    FOR_EACH_MODULE (module)
        if (module->base == loaded->dlpi_addr && module->name == loaded->dlpi_name)
            return module;
    return NULL;
}

// Past the limit, some module would dump unforeseen, so all are left to their runtimes.
static void list(const Loaded *loaded)
{
    Module module = {.base = loaded->dlpi_addr, .name = loaded->dlpi_name};
    find_extents(loaded, &module);
    const Dynamic dynamic = dynamic_of(loaded);
    module.destructors = (uintptr_t)dynamic_pointer(dynamic, DT_FINI_ARRAY);
    module.destructor_count = dynamic_number(dynamic, DT_FINI_ARRAYSZ) / sizeof(void *);
    module.was_searched = !module.data;
    if (exposed.module_count == MODULES_MAX)
        exposed.gcc_has_dumped = true;
    else
        exposed.modules[exposed.module_count++] = module;
}

static int look_for_runtime(Loaded *module, size_t size, void *context)
{
    (void)size;
    ModuleSearch *findings = context;
    if (is_unchanged(findings, module))
        return 1;
    if (!listed(module) && is_instrumented(module)) {
        findings->instrumented = true;
        list(module);
    }
    return 0;
}

static ModuleSearch runtimes;

bool modules_are_instrumented(void)
{
    runtimes.is_first = true;
    LIBC(dl_iterate_phdr)(look_for_runtime, &runtimes);
    return runtimes.instrumented;
}

static int look_for_listed(Loaded *module, size_t size, void *wanted)
{
    (void)size;
    return listed(module) == wanted;
}

void modules_forget_unloaded(void)
{
    for (uint32_t i = exposed.module_count; i-- > 0;)
        if (!LIBC(dl_iterate_phdr)(look_for_listed, &exposed.modules[i]))
            exposed.modules[i] = exposed.modules[--exposed.module_count];
}

// `context` is a Module, whose `base` is the address that it must hold.
static int look_for_holder(Loaded *loaded, size_t size, void *context)
{
    (void)size;
    Module *module = context;
    *module = (Module){.base = module->base};
    find_extents(loaded, module);
    return module_holds(module, module->base);
}

bool modules_find_extent(uintptr_t address, uintptr_t *start, uintptr_t *end)
{
    Module module = {.base = address};
    const bool found = LIBC(dl_iterate_phdr)(look_for_holder, &module);
    *start = module.start;
    *end = module.end;
    return found;
}

static int look_for_name(Loaded *module, size_t size, void *name)
{
    (void)size;
    return has_runtime(module) && holds_constant(module, name);
}

void modules_look_for_owner(const char *path)
{
    const char *name = path + strlen(path);
    while (name > path && name[-1] != '/')
        name--;
    runtimes.instrumented |= LIBC(dl_iterate_phdr)(look_for_name, (void *)name) != 0;
}

static int look_at_time(Loaded *module, size_t size, void *context)
{
    (void)size;
    ModuleSearch *findings = context;
    const char *path = findings->is_first ? "/proc/self/exe" : module->dlpi_name;
    struct stat status;
    if (is_unchanged(findings, module))
        return 1;
    // One that needs no library has no runtime: the loader, the kernel's, and this one.
    if (dynamic_number(dynamic_of(module), DT_NEEDED) &&
        system_stat(AT_FDCWD, path, &status, 0) == 0 &&
        nanoseconds_of(status.st_mtim) > findings->linked)
        findings->linked = nanoseconds_of(status.st_mtim);
    return 0;
}

int64_t modules_link_time(void)
{
    static ModuleSearch findings;
    findings.is_first = true;
    LIBC(dl_iterate_phdr)(look_at_time, &findings);
    return findings.linked;
}

// The first module is the program.
static int look_for_go_note(Loaded *module, size_t size, void *found)
{
    (void)size;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        const char *at = start_of(module, segment);
        const char *end = at + (segment->p_type == PT_NOTE ? segment->p_filesz : 0);
        while (at + sizeof(ElfW(Nhdr)) + sizeof "Go" <= end) {
            const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)at;
            *(bool *)found |= memcmp(note + 1, "Go", sizeof "Go") == 0;
            at += sizeof *note + ((note->n_namesz + 3) & ~3U) + ((note->n_descsz + 3) & ~3U);
        }
    }
    return 1;
}

bool modules_program_is_go(void)
{
    bool found = false;
    LIBC(dl_iterate_phdr)(look_for_go_note, &found);
    return found;
}
