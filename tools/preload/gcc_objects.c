#include "tools/preload/gcc_objects.h"

#include "tools/preload/environment.h"
#include "tools/preload/preload.h"

enum { OLDEST_MAJOR = 9, NEWEST_MAJOR = 16, FIRST_WITH_CHECKSUM = 12, UNKNOWN_KIND_OF_GCC_9 = 8 };

// The master, which heads the roots of a process, and each object both start like this.
typedef struct {
    uint32_t version;
    uintptr_t next;
} Link;

// In an object, the Link is followed by the stamp and perhaps the checksum, then the path, a merge
// function for each kind, and this.
typedef struct {
    uint32_t count;
    uintptr_t functions;
} FunctionTable;

typedef struct {
    size_t path, kind_count, functions, size;
} Shape;

// 0 if it is not the version word of GCC 7 or later.
static uint32_t major_of(uint32_t version)
{
    const uint32_t tens = (version >> 24) - 'A';
    const uint32_t ones = (version >> 16 & UINT8_MAX) - '0';
    const uint32_t minor = (version >> 8 & UINT8_MAX) - '0';
    const char phase = (char)version;
    return tens < 3 && ones < 10 && minor < 10 && phase && *strchrnul("*Rpe ", phase)
               ? 10 * tens + ones
               : 0;
}

static Shape shape_of(uint32_t major)
{
    const size_t identity = (major < FIRST_WITH_CHECKSUM ? 1 : 2) * sizeof(uint32_t);
    Shape shape = {sizeof(Link) + (identity > sizeof(void *) ? identity : sizeof(void *)),
                   major >= 15                 ? 10
                   : major == 14 || major == 9 ? 9
                                               : 8};
    shape.functions = shape.path + (1 + shape.kind_count) * sizeof(void *);
    shape.size = shape.functions + sizeof(FunctionTable);
    return shape;
}

bool gcc_read_object(const Module *module, uintptr_t address, GccObject *object)
{
    const Link *link = address % sizeof(void *) ? NULL : memory_at(module, address, sizeof *link);
    const uint32_t major = link ? major_of(link->version) : 0;
    const Shape shape = shape_of(major);
    const uint8_t *bytes = memory_at(module, address, shape.size);
    if (major < OLDEST_MAJOR || major > NEWEST_MAJOR || !bytes)
        return false;
    const uint32_t *identity = (const uint32_t *)(link + 1);
    const uintptr_t *pointers = (const uintptr_t *)(bytes + shape.path);
    const FunctionTable *table = (const FunctionTable *)(bytes + shape.functions);
    *object = (GccObject){address,
                          link->next,
                          pointers[0],
                          link->version,
                          major,
                          identity[0],
                          major < FIRST_WITH_CHECKSUM ? 0 : identity[1]};
    for (uint32_t kind = 0; kind < shape.kind_count; kind++) {
        object->kinds |= (uint32_t)(pointers[1 + kind] != 0) << kind;
        object->record_count += pointers[1 + kind] != 0;
    }
    object->function_count = table->count;
    object->functions = memory_at(module, table->functions, table->count * sizeof(uintptr_t));
    return object->functions && table->count > 0 && table->count < INT32_MAX / sizeof(uintptr_t) &&
           (object->kinds & 1) && !(major == 9 && object->kinds >> UNKNOWN_KIND_OF_GCC_9);
}

static bool is_object(const Module *module, uintptr_t address)
{
    GccObject object;
    return gcc_read_object(module, address, &object) && gcc_function(module, &object, 0);
}

// The runtime is linked last, so its master is the last version word that starts no object.
static uintptr_t master_of(Module *module)
{
    uintptr_t at = module->data_end / sizeof(void *) * sizeof(void *) - sizeof(Link);
    for (; !module->was_searched && at >= module->data; at -= sizeof(void *)) {
        const Link *link = memory_at(module, at, sizeof *link);
        const uint32_t major = link ? major_of(link->version) : 0;
        if (!link || (major && !is_object(module, at))) {
            module->master = major >= OLDEST_MAJOR && major <= NEWEST_MAJOR ? at : 0;
            break;
        }
    }
    module->was_searched = true;
    return module->master;
}

static Module *module_of_variable(uintptr_t address, size_t size)
{
    FOR_EACH_MODULE (module)
        if (address >= module->data && address < module->bss_end &&
            size <= module->bss_end - address && address % sizeof(void *) == 0)
            return module;
    return NULL;
}

static void follow_master(Module *holder)
{
    const Link *master =
        master_of(holder) ? memory_at(holder, holder->master, sizeof *master) : NULL;
    uintptr_t address = master ? master->next : 0;
    for (uint32_t left = exposed.module_count; left > 0; left--) {
        Module *module = module_of_variable(address, sizeof(GccRoot));
        const GccRoot *root = module ? memory_at(module, address, sizeof *root) : NULL;
        if (!root)
            return;
        if (!module->root && is_object(module, root->first_object))
            module->root = address;
        address = root->next;
    }
}

// Modules share one master, unless the linker has kept them apart. The layout of the root's flags
// and of the chunks is that of a little-endian machine.
const GccRoot *gcc_root(Module *module)
{
    if (__BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || (!module->root && !master_of(module)))
        return NULL;
    FOR_EACH_MODULE (holder)
        if (!module->root)
            follow_master(holder);
    return memory_at(module, module->root, sizeof(GccRoot));
}

void gcc_set_root_flags(const Module *module, uint8_t flags)
{
    const GccRoot *root = memory_at(module, module->root, sizeof *root);
    flags |= root->flags;
    memory_write(module->root + offsetof(GccRoot, flags), &flags, sizeof flags);
}

static struct {
    char *const *environment;
    const char *prefix;
    size_t prefix_length;
    int strip;
    char joined[PATH_MAX], expanded[PATH_MAX];
} paths LARGE;

static int number_in(const char *text)
{
    while (*text == ' ' || (*text >= '\t' && *text <= '\r'))
        text++;
    int number = 0;
    for (text += *text == '+'; *text >= '0' && *text <= '9' && number < PATH_MAX; text++)
        number = 10 * number + (*text - '0');
    return number;
}

void gcc_begin_paths(char *const *environment)
{
    const char *strip = environment_find(environment, "GCOV_PREFIX_STRIP");
    const char *prefix = environment_find(environment, "GCOV_PREFIX");
    size_t length = prefix ? strlen(prefix) : 0;
    length -= length && prefix[length - 1] == '/';
    paths.environment = environment;
    paths.strip = strip ? number_in(strip) : 0;
    paths.prefix = length ? prefix : ".";
    paths.prefix_length = length ? length : paths.strip > 0;
}

// Gives what %p or %q{NAME} at `*at` stands for, and steps over it. NULL for any other %.
static const char *expansion(char **at, pid_t pid, char digits[static DECIMAL_SIZE])
{
    if (starts_with(*at, "%p")) {
        *at += 2;
        return decimal_text(digits, (uint32_t)pid);
    }
    char *end = strchrnul(*at, '}');
    if (!starts_with(*at, "%q{") || !*end)
        return NULL;
    *end = '\0';
    const char *value = environment_find(paths.environment, *at + 3);
    *at = end + 1;
    return value ? value : "";
}

static const char *expand(char *at, pid_t pid)
{
    char digits[DECIMAL_SIZE];
    size_t length = 0;
    while (*at) {
        const char *text = *at == '%' ? expansion(&at, pid, digits) : NULL;
        const size_t size = text ? strlen(text) : 1;
        if (length + size >= PATH_MAX || (text && *strchrnul(text, '%')))
            return NULL;
        memcpy(paths.expanded + length, text ? text : at++, size);
        length += size;
    }
    paths.expanded[length] = '\0';
    return paths.expanded;
}

// With a prefix before a relative path, the runtime itself goes wrong.
const char *gcc_path(const Module *module, const GccObject *object, pid_t pid)
{
    const char *path = memory_text(module, object->path, &(size_t){0});
    if (!path || (paths.prefix_length && *path != '/'))
        return NULL;
    for (int left = paths.strip; left > 0 && *strchrnul(path + 1, '/'); left--)
        path = strchrnul(path + 1, '/');
    const size_t size = strlen(path) + 1;
    if (paths.prefix_length + size > PATH_MAX)
        return NULL;
    memcpy(mempcpy(paths.joined, paths.prefix, paths.prefix_length), path, size);
    return *strchrnul(paths.joined, '%') ? expand(paths.joined, pid) : paths.joined;
}

static struct {
    Link *link; // NULL while no list is cut
    FunctionTable *table;
    uintptr_t next;
    uint32_t function_count;
    uintptr_t last[8 + GCC_KINDS_MAX]; // an object without functions
} cut FOR_COUNTS;

void gcc_cut_dump_short(const GccObject *first)
{
    const Shape shape = shape_of(first->major);
    memset(cut.last, 0, sizeof cut.last);
    cut.last[shape.path / sizeof(void *)] = (uintptr_t) "/.gcda";
    cut.link = (Link *)first->address;
    cut.table = (FunctionTable *)(first->address + shape.functions);
    cut.next = first->next;
    cut.function_count = first->function_count;
    cut.link->next = (uintptr_t)cut.last;
    cut.table->count = 0;
}

void gcc_mend_list(void)
{
    if (!cut.link)
        return;
    cut.link->next = cut.next;
    cut.table->count = cut.function_count;
    cut.link = NULL;
}
