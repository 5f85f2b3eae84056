#include "fs/base/environment.h"

#include "fs/base/process.h"

enum {
    // Fields of /proc/PID/stat, counted from the one after the command's name.
    STAT_STACK = 25,
    STAT_DATA_START = 42,
    STAT_DATA_END = 43,

    VARIABLES_MAX = 65536,
    NAME_SIZE_MAX = 256,
    VALUE_SIZE_MAX = 2 * LABEL_SIZE_MAX, // so that a label past its limit is seen to be
    LOWEST_ADDRESS = 4096,
    READS_MAX = 100000, // in the search of one mapping
};
#define SEARCHED_SIZE_MAX (32 * MIB) // of one mapping

// Variables whose names have spaces are rare, and titles that have them are the rule.
static bool is_variable(const char *entry)
{
    const size_t length = strcspn(entry, "= ");
    return length > 0 && entry[length] == '=';
}

EnvironmentState environment_read(pid_t pid, const char *prefix, char **value)
{
    *value = NULL;
    g_autoptr(GBytes) bytes = process_read(pid, "environ");
    if (!bytes)
        return ENVIRONMENT_UNREADABLE;
    const Span all = span_of_bytes(bytes);
    const char *end = (const char *)all.data + all.size;
    const size_t length = strlen(prefix);
    bool intact = true;
    for (const char *entry = (const char *)all.data; entry < end; entry += strlen(entry) + 1) {
        if (strncmp(entry, prefix, length) == 0) {
            *value = g_strdup(entry + length);
            return ENVIRONMENT_KNOWN;
        }
        intact = intact && is_variable(entry);
    }
    return intact ? ENVIRONMENT_KNOWN : ENVIRONMENT_OVERWRITTEN;
}

typedef struct {
    uint64_t start, end;
} Range;

typedef struct {
    int memory;
    size_t word_size;
    size_t reads;
    const char *prefix;
    size_t variables_at_exec;

    char *value;
    bool ambiguous;  // two lists give different values
    bool saw_a_copy; // a list that is long enough to hold all that exec gave
} Search;

static uint64_t word_in(const Search *search, const uint8_t *bytes)
{
    uint32_t narrow;
    uint64_t wide;
    if (search->word_size == sizeof narrow) {
        memcpy(&narrow, bytes, sizeof narrow);
        return narrow;
    }
    memcpy(&wide, bytes, sizeof wide);
    return wide;
}

// What cannot be read comes out as zeros.
static void read_memory(Search *search, uint64_t address, void *out, size_t size)
{
    search->reads++;
    const ssize_t result = pread(search->memory, out, size, (off_t)address);
    const size_t got = result > 0 ? (size_t)result : 0;
    memset((uint8_t *)out + got, 0, size - got);
}

static uint64_t read_word(Search *search, uint64_t list, uint64_t index)
{
    uint8_t bytes[sizeof(uint64_t)];
    read_memory(search, list + index * search->word_size, bytes, search->word_size);
    return word_in(search, bytes);
}

static void take_value(Search *search, uint64_t entry)
{
    char value[VALUE_SIZE_MAX + 1] = {0};
    read_memory(search, entry + strlen(search->prefix), value, VALUE_SIZE_MAX);
    if (search->value)
        search->ambiguous |= !g_str_equal(search->value, value);
    else
        search->value = g_strdup(value);
}

// Reads what may be a list like `environ`, for as long as it looks like one.
static void examine_list(Search *search, uint64_t list)
{
    size_t variables = 0;
    for (size_t i = 0; i < VARIABLES_MAX && i <= 2 * variables; i++) {
        const uint64_t entry = read_word(search, list, i);
        if (entry < LOWEST_ADDRESS)
            break;
        char start[NAME_SIZE_MAX + 1] = {0};
        read_memory(search, entry, start, NAME_SIZE_MAX);
        if (g_str_has_prefix(start, search->prefix)) {
            take_value(search, entry);
            return;
        }
        // Where an address has a byte that reads as '=', a list of addresses would pass too.
        variables += (g_ascii_isalpha(*start) || *start == '_') && is_variable(start);
    }
    search->saw_a_copy |= variables > 0 && variables >= search->variables_at_exec;
}

// Exec leaves on the stack the number of arguments, their list, the list of variables, and then
// pairs that start with a small number. nginx points that list at its copies, and its workers keep
// it when they give `environ` a shorter one.
static void examine_first_list(Search *search, uint64_t stack)
{
    const uint64_t list = stack + (read_word(search, stack, 0) + 2) * search->word_size;
    for (; search->variables_at_exec < VARIABLES_MAX; search->variables_at_exec++) {
        const uint64_t next = read_word(search, list, search->variables_at_exec + 1);
        if (next > 0 && next < LOWEST_ADDRESS)
            break;
    }
    examine_list(search, list);
}

// Lists the writable mappings, and those among them that hold the globals of the program and its
// libc. Globals that start as zero follow the others, in a mapping with no file.
static void list_mappings(const char *maps, Range program_data, GArray *globals, GArray *writable)
{
    g_auto(GStrv) lines = g_strsplit(maps, "\n", -1);
    uint64_t end_of_globals = 0;
    for (char **line = lines; *line; line++) {
        char *rest = *line;
        Range range = {.start = g_ascii_strtoull(rest, &rest, 16)};
        range.end = *rest ? g_ascii_strtoull(rest + 1, &rest, 16) : 0;
        if (!g_str_has_prefix(rest, " rw"))
            continue;
        const char *slash = strrchr(rest, '/');
        if (slash && ((range.start < program_data.end && range.end > program_data.start) ||
                      g_str_has_prefix(slash, "/libc.so") || g_str_has_prefix(slash, "/libc-") ||
                      g_str_has_prefix(slash, "/ld-musl-"))) {
            g_array_append_val(globals, range);
            end_of_globals = range.end;
        } else if (!slash && range.start == end_of_globals) {
            g_array_append_val(globals, range);
        }
        g_array_append_val(writable, range);
    }
}

static int compare_to_range(const void *address, const void *range)
{
    const uint64_t at = *(const uint64_t *)address;
    return at < ((const Range *)range)->start ? -1 : at >= ((const Range *)range)->end;
}

static void examine_pointers_in(Search *search, Range range, const GArray *writable)
{
    uint8_t page[4096];
    const uint64_t end = MIN(range.end, range.start + SEARCHED_SIZE_MAX);
    search->reads = 0;
    for (uint64_t at = range.start; at < end && search->reads < READS_MAX; at += sizeof page) {
        read_memory(search, at, page, sizeof page);
        for (size_t i = 0; i < sizeof page && search->reads < READS_MAX; i += search->word_size) {
            const uint64_t word = word_in(search, page + i);
            if (word >= LOWEST_ADDRESS && word % search->word_size == 0 &&
                bsearch(&word, writable->data, writable->len, sizeof(Range), compare_to_range))
                examine_list(search, word);
        }
    }
}

// Redis makes a new list, which only `environ` points to. A static or stripped program has no
// symbol to find that by, so every global is tried.
static void examine_globals(Search *search, pid_t pid, Range program_data)
{
    g_autoptr(GBytes) maps = process_read(pid, "maps");
    g_autoptr(GArray) globals = g_array_new(FALSE, FALSE, sizeof(Range));
    g_autoptr(GArray) writable = g_array_new(FALSE, FALSE, sizeof(Range));
    if (maps && g_bytes_get_size(maps))
        list_mappings(g_bytes_get_data(maps, NULL), program_data, globals, writable);
    for (guint i = 0; i < globals->len; i++)
        examine_pointers_in(search, g_array_index(globals, Range, i), writable);
}

EnvironmentState environment_search(pid_t pid, const char *prefix, char **value)
{
    *value = NULL;
    auto_fd memory = process_open(pid, "mem");
    g_autoptr(GBytes) status = process_read(pid, "stat");
    const char *name_end =
        status && g_bytes_get_size(status) ? g_strrstr(g_bytes_get_data(status, NULL), ") ") : NULL;
    g_auto(GStrv) fields = g_strsplit(name_end ? name_end + 2 : "", " ", -1);
    if (memory < 0 || g_strv_length(fields) <= STAT_DATA_END)
        return ENVIRONMENT_UNREADABLE;

    const uint64_t stack = g_ascii_strtoull(fields[STAT_STACK], NULL, 10);
    Search search = {memory, stack > UINT32_MAX ? sizeof(uint64_t) : sizeof(uint32_t),
                     .prefix = prefix};
    examine_first_list(&search, stack);
    if (!search.value && !search.saw_a_copy)
        examine_globals(&search, pid,
                        (Range){g_ascii_strtoull(fields[STAT_DATA_START], NULL, 10),
                                g_ascii_strtoull(fields[STAT_DATA_END], NULL, 10)});
    if (search.ambiguous) {
        g_free(search.value);
        return ENVIRONMENT_OVERWRITTEN;
    }
    *value = search.value;
    return search.value || search.saw_a_copy ? ENVIRONMENT_KNOWN : ENVIRONMENT_OVERWRITTEN;
}
