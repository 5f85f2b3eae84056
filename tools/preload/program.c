#include "tools/preload/program.h"

#include "tools/preload/environment.h"
#include "tools/preload/modules.h"
#include "tools/preload/preload.h"

// The kernel reads as much of a script. PT_INTERP is among the first segments.
enum { START_SIZE = 256, INTERPRETERS_MAX = 4 };

typedef union {
    char text[START_SIZE + 1];
    ElfW(Ehdr) elf;
    ElfW(Phdr) segments[START_SIZE / sizeof(ElfW(Phdr))];
} Start;

// The loader then ignores LD_PRELOAD.
static bool changes_user(const struct stat *status)
{
    return ((status->st_mode & S_ISUID) && status->st_uid != (uid_t)SYSTEM_CALL(getuid)) ||
           ((status->st_mode & S_ISGID) && status->st_gid != (gid_t)SYSTEM_CALL(getgid));
}

static long read_at(int fd, Start *start, uint64_t offset)
{
    memset(start, 0, sizeof *start);
#if __SIZEOF_LONG__ == 8
    return SYSTEM_CALL(pread64, fd, start, START_SIZE, offset);
#else
    return SYSTEM_CALL(lseek, fd, offset, SEEK_SET) < 0 ? -1
                                                        : SYSTEM_CALL(read, fd, start, START_SIZE);
#endif
}

static bool has_interpreter(const ElfW(Phdr) * segments, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (segments[i].p_type == PT_INTERP)
            return true;
    return false;
}

static ProgramKind kind_of_elf(int fd, Start *start)
{
    enum { AT_ONCE = sizeof start->segments / sizeof *start->segments };
    const ElfW(Ehdr) elf = start->elf;
    if (memcmp(elf.e_ident, __ehdr_start.e_ident, EI_DATA + 1) != 0 ||
        elf.e_machine != __ehdr_start.e_machine)
        return PROGRAM_CANNOT_LOAD;
    const size_t at_hand = (START_SIZE - sizeof elf) / sizeof(ElfW(Phdr));
    if (elf.e_phoff == sizeof elf && has_interpreter((const ElfW(Phdr) *)(&start->elf + 1),
                                                     elf.e_phnum < at_hand ? elf.e_phnum : at_hand))
        return PROGRAM_WATCHED;
    for (size_t done = 0; done < elf.e_phnum; done += AT_ONCE)
        if (read_at(fd, start, elf.e_phoff + done * sizeof(ElfW(Phdr))) > 0 &&
            has_interpreter(start->segments,
                            elf.e_phnum - done < AT_ONCE ? elf.e_phnum - done : AT_ONCE))
            return PROGRAM_WATCHED;
    return PROGRAM_STATIC;
}

static const char *interpreter_of(char *line)
{
    while (*line == ' ' || *line == '\t')
        line++;
    char *end = line;
    while (*end && *end != ' ' && *end != '\t' && *end != '\n')
        end++;
    *end = '\0';
    return line;
}

static ProgramKind kind_of_file(int at, const char *path)
{
    Start start;
    for (int depth = 0; depth < INTERPRETERS_MAX; depth++) {
        struct stat status;
        if (system_stat(at, path, &status, AT_EMPTY_PATH) < 0 || !S_ISREG(status.st_mode))
            return PROGRAM_MISSING;
        const int fd = *path ? (int)SYSTEM_CALL(openat, at, path, O_RDONLY | O_CLOEXEC) : at;
        const bool opened = *path && fd >= 0;
        read_at(fd, &start, 0);
        const bool is_script = starts_with(start.text, "#!");
        const ProgramKind kind =
            starts_with(start.text, ELFMAG) ? kind_of_elf(fd, &start) : PROGRAM_WATCHED;
        if (opened)
            SYSTEM_CALL(close, fd);
        if (!is_script)
            return changes_user(&status) ? PROGRAM_CANNOT_LOAD : kind;
        at = AT_FDCWD;
        path = interpreter_of(start.text + 2);
    }
    return PROGRAM_WATCHED;
}

ProgramKind program_kind(int at, const char *path)
{
    const ProgramKind kind = system_confined ? PROGRAM_WATCHED : kind_of_file(at, path);
    // After a change of user or root, the loader would complain on the program's stderr.
    return kind == PROGRAM_MISSING || system_access(setting()->library, R_OK) == 0
               ? kind
               : PROGRAM_CANNOT_LOAD;
}

static const char *search_path(void)
{
    const char *path = environment_find(environ, "PATH");
    return path ? path : "/bin:/usr/bin";
}

size_t program_search_room(const char *name)
{
    return strlen(search_path()) + sizeof "/" + strlen(name);
}

const char *program_search(const char *name, char *room)
{
    if (*strchrnul(name, '/'))
        return name;
    for (const char *at = search_path(), *end;; at = end + 1) {
        end = strchrnul(at, ':');
        stpcpy(stpcpy(mempcpy(room, at, (size_t)(end - at)), end > at ? "/" : ""), name);
        struct stat status;
        if (system_access(room, X_OK) == 0 && system_stat(AT_FDCWD, room, &status, 0) == 0 &&
            S_ISREG(status.st_mode))
            return room;
        if (!*end)
            return NULL;
    }
}
