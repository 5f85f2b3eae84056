#include "tools/preload/clang_tables.h"

#include "tools/preload/memory.h"

// Fewer counters are formatted in less time than it takes to hide their table.
enum { COUNTERS_MIN = 1 << 14, TABLES_MAX = 256 };

// A runtime writes all its files in a row, so only one module's are kept.
static struct {
    uintptr_t start; // of that module
    size_t count;
} listed FOR_COUNTS;
static const ClangTable *large_tables[TABLES_MAX] LARGE;

static struct {
    const ClangTable *table;
    ClangTable copy;
} hidden FOR_COUNTS;

static bool is_large_table(const Module *module, const ClangTable *table)
{
    const size_t count = table->function_count;
    if (count > (module->end - module->start) / sizeof(ClangArcs) ||
        !memory_at(module, (uintptr_t)table->functions, count * sizeof(ClangFunction)) ||
        !memory_at(module, (uintptr_t)table->arcs, count * sizeof(ClangArcs)) ||
        !module_holds(module, (uintptr_t)table->path))
        return false;
    uint64_t counters = 0;
    for (size_t i = 0; i < count && counters < COUNTERS_MIN; i++)
        counters += table->arcs[i].count;
    return counters >= COUNTERS_MIN;
}

static bool has_known_version(const ClangTable *table)
{
    return table->version == CLANG_VERSION_B11 || table->version == CLANG_VERSION_408;
}

static bool lies_in_constants(const Module *module, uintptr_t table)
{
    return table >= module->relocated && table + sizeof(ClangTable) <= module->relocated_end;
}

static void list_tables(const Module *module)
{
    listed.start = module->start;
    listed.count = 0;
    if (module->bss_end - module->data_end < COUNTERS_MIN * sizeof(uint64_t))
        return;
    const uintptr_t first = (module->relocated + sizeof(void *) - 1) & ~(sizeof(void *) - 1);
    for (uintptr_t at = first; lies_in_constants(module, at); at += sizeof(void *)) {
        const ClangTable *table = (const ClangTable *)at;
        if (has_known_version(table) && listed.count < TABLES_MAX && is_large_table(module, table))
            large_tables[listed.count++] = table;
    }
}

// Another library may have been loaded in the place of the one that was listed.
static const ClangTable *find_table(const Module *module, const char *path)
{
    if (listed.start != module->start)
        list_tables(module);
    for (size_t i = 0; i < listed.count; i++) {
        const ClangTable *table = large_tables[i];
        if (lies_in_constants(module, (uintptr_t)table) && has_known_version(table) &&
            module_holds(module, (uintptr_t)table->path) && ends_in(path, table->path) &&
            is_large_table(module, table))
            return table;
    }
    return NULL;
}

// The page is read-only. This way leaves it so, and takes only calls that a runtime makes too. An
// emulator may show another address space, so the stamp must be found first.
static bool set_function_count(const ClangTable *table, uint32_t count)
{
    const int fd = system_open("/proc/self/mem", O_RDWR, 0);
    if (fd < 0)
        return false;
    uint32_t stamp = 0;
    const bool is_set = SYSTEM_CALL(lseek, fd, &table->stamp, SEEK_SET) > 0 &&
                        SYSTEM_CALL(read, fd, &stamp, sizeof stamp) == sizeof stamp &&
                        stamp == table->stamp &&
                        SYSTEM_CALL(write, fd, &count, sizeof count) == sizeof count;
    SYSTEM_CALL(close, fd);
    return is_set;
}

void clang_hide_table(const char *path, uintptr_t caller)
{
    FOR_EACH_MODULE (module) {
        const ClangTable *table =
            module_holds(module, caller) && !system_confined ? find_table(module, path) : NULL;
        if (!table)
            continue;
        hidden.copy = *table;
        hidden.table = table;
        if (!set_function_count(table, 0))
            hidden.table = NULL;
    }
}

const ClangTable *clang_restore_table(void)
{
    if (!hidden.table)
        return NULL;
    set_function_count(hidden.table, hidden.copy.function_count);
    hidden.table = NULL;
    return &hidden.copy;
}
