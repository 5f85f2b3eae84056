#include "tools/preload/environment.h"

#include "tools/preload/preload.h"

enum { ADDITIONS_MAX = 4 };

static char *value_of(char *entry, const char *name)
{
    while (*name && *entry == *name)
        entry++, name++;
    return !*name && *entry == '=' ? entry + 1 : NULL;
}

static char **find_entry(char *const *environment, const char *name)
{
    for (char *const *entry = environment; entry && *entry; entry++)
        if (value_of(*entry, name))
            return (char **)entry;
    return NULL;
}

char *environment_find(char *const *environment, const char *name)
{
    char **entry = find_entry(environment, name);
    return entry ? value_of(*entry, name) : NULL;
}

// Some programs find the auxiliary vector behind the array that the kernel made, so that one must
// keep its end, and an entry is moved out in front. Any other array is libc's, and keeps its start.
// So does the kernel's under musl, which gives that start to main whatever `environ` is.
static void remove_entry(char **entry)
{
    if (!entry)
        return;
    char *removed = *entry;
    if ((void *)environ > __builtin_frame_address(0) && !libc_is_musl()) {
        for (; entry > environ; entry--)
            entry[0] = entry[-1];
        *environ++ = removed;
    } else {
        while ((entry[0] = entry[1]))
            entry++;
    }
}

// The length of a list without its last item, with the colon, or -1 if that is another.
static ptrdiff_t length_before(const char *list, const char *item)
{
    const ptrdiff_t length = (ptrdiff_t)strlen(list) - (ptrdiff_t)strlen(item);
    return length >= 0 && strcmp(list + length, item) == 0 && (!length || list[length - 1] == ':')
               ? length
               : -1;
}

static void remove_item(const char *name, const char *item)
{
    char **entry = find_entry(environ, name);
    const ptrdiff_t length = entry ? length_before(value_of(*entry, name), item) : -1;
    const size_t size = strlen(name) + 1 + (size_t)length;
    char *shorter = length > 0 ? system_keep(size) : NULL;
    if (shorter)
        *entry = memcpy(shorter, *entry, size - 1);
    else if (length == 0)
        remove_entry(entry);
}

void environment_hide_additions(void)
{
    remove_entry(find_entry(environ, SPOOL_VARIABLE));
    if (setting()->flags[FLAG_LABEL_ADDED])
        remove_entry(find_entry(environ, LABEL_VARIABLE));
    remove_item(PRELOAD_VARIABLE, setting()->library);
    remove_item(ASAN_VARIABLE, ASAN_OPTION);
}

void environment_mark_unwatched(void)
{
    char *flags = environment_find(environ, SPOOL_VARIABLE);
    flags[FLAG_LABEL_ADDED] = '-'; // it may set another
    flags[FLAG_UNWATCHED_PARENT] = FLAG_LETTERS[FLAG_UNWATCHED_PARENT];
}

static size_t count_entries(char *const *environment)
{
    size_t count = 0;
    while (environment && environment[count])
        count++;
    return count;
}

static size_t length_of(const char *text)
{
    return text ? strlen(text) : 0;
}

size_t environment_room(char *const *given)
{
    const Setting *own = setting();
    static const char fixed[] = SPOOL_VARIABLE "= " LABEL_VARIABLE "= " PRELOAD_VARIABLE
                                               "=: " ASAN_VARIABLE "=:" ASAN_OPTION;
    return (count_entries(given) + ADDITIONS_MAX + 1) * sizeof(char *) + sizeof fixed +
           strlen(own->variable) + length_of(own->label) + strlen(own->library) +
           length_of(environment_find(given, PRELOAD_VARIABLE)) +
           length_of(environment_find(given, ASAN_VARIABLE));
}

typedef struct {
    char **entries, **end;
    char *text;
} Builder;

// Appends to a list, or makes the variable. Returns where `item` is.
static char *add_item(Builder *builder, const char *name, const char *item)
{
    char **entry = find_entry(builder->entries, name);
    char *start = builder->text;
    char *at = stpcpy(stpcpy(start, entry ? *entry : name), entry ? ":" : "=");
    builder->text = stpcpy(at, item) + 1;
    if (!entry) {
        entry = builder->end++;
        *builder->end = NULL;
    }
    *entry = start;
    return at;
}

// A program may pass on the additions that it started with, as they still are in /proc.
static void add_last_item(Builder *builder, const char *name, const char *item, bool extended)
{
    const char *list = environment_find(builder->entries, name);
    if (!extended || !list || length_before(list, item) < 0)
        add_item(builder, name, item);
}

char **environment_extend(char *const *given, ProgramKind kind, void *room)
{
    const Setting *own = setting();
    const size_t count = count_entries(given);
    Builder builder = {room, mempcpy(room, given, count * sizeof *given),
                       (char *)((char **)room + count + ADDITIONS_MAX + 1)};
    *builder.end = NULL;
    const bool extended = environment_find(given, SPOOL_VARIABLE);
    const bool adds_label = own->label && !environment_find(given, LABEL_VARIABLE);
    if (adds_label)
        add_item(&builder, LABEL_VARIABLE, own->label);
    if (kind == PROGRAM_CANNOT_LOAD) // a mount still reads the label
        return builder.entries;
    if (!extended) {
        char *flags = add_item(&builder, SPOOL_VARIABLE, own->variable);
        const bool hidden = adds_label && kind == PROGRAM_WATCHED;
        flags[FLAG_LABEL_ADDED] = hidden ? FLAG_LETTERS[FLAG_LABEL_ADDED] : '-';
        if (kind == PROGRAM_STATIC)
            flags[FLAG_UNWATCHED_PARENT] = FLAG_LETTERS[FLAG_UNWATCHED_PARENT];
        if (system_confined)
            flags[FLAG_CONFINED] = FLAG_LETTERS[FLAG_CONFINED];
    }
    add_last_item(&builder, PRELOAD_VARIABLE, own->library, extended);
    add_last_item(&builder, ASAN_VARIABLE, ASAN_OPTION, extended);
    return builder.entries;
}
