#include "fs/base/process.h"

#include "fs/base/gcov_tool.h"
#include "fs/base/outside.h"

// The child of a vfork keeps its parent's memory alive past its own exec, so even one that seems
// alive is looked at again after this long.
#define TRUSTED_FOR (NS_PER_SECOND / 50)
// No program starts and ends this fast, so between two files of one dump there is no need to check.
#define SHORTER_THAN_EXEC (NS_PER_SECOND / 20000)
#define PROC_FILE_MAX (64 * MIB)
#define DELETED " (deleted)"

static void process_clear(void *data)
{
    Process *process = data;
    close_fd(&process->memory);
    g_free((char *)process->writer.command);
    g_free((char *)process->writer.label);
    g_free((char *)process->writer.program);
}

void process_unref(Process *process)
{
    g_rc_box_release_full(process, process_clear);
}

Process *process_ref(Process *process)
{
    return g_rc_box_acquire(process);
}

int process_open(pid_t pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

GBytes *process_read(pid_t pid, const char *name)
{
    auto_fd fd = process_open(pid, name);
    GBytes *bytes = NULL;
    return read_all(fd, PROC_FILE_MAX, &bytes) == 0 ? bytes : NULL;
}

char *process_link(pid_t pid, const char *link)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, link);
    char *target = g_file_read_link(path, NULL);
    if (target && g_str_has_suffix(target, DELETED))
        target[strlen(target) - strlen(DELETED)] = '\0';
    return target;
}

char *process_command(pid_t pid)
{
    g_autofree char *program = process_link(pid, "exe");
    if (program)
        return g_strdup(last_component(program));
    g_autoptr(GBytes) name = process_read(pid, "comm");
    return name ? g_strchomp(g_strdup(g_bytes_get_data(name, NULL))) : NULL;
}

// Once the memory is gone, a read finds the end. Until then one that is not of whole entries is
// refused, before the kernel takes any lock.
bool process_is_alive(const Process *process)
{
    return pread(process->memory, &(char){0}, 1, 0) != 0;
}

bool process_is_current(const Process *process)
{
    const int64_t time = now();
    const bool in_mid_dump = time >= process->dumped && time - process->dumped < SHORTER_THAN_EXEC;
    return time - process->seen < TRUSTED_FOR &&
           (in_mid_dump || (process->memory >= 0 && process_is_alive(process)));
}

Process *process_look(pid_t pid, uid_t uid, gid_t gid, const Process *known)
{
    char *label = NULL;
    Process *process = g_rc_box_new(Process);
    *process =
        (Process){.writer = {.pid = pid, .uid = uid, .gid = gid, .command = process_command(pid)},
                  .environment = environment_read(pid, LABEL_VARIABLE "=", &label),
                  .memory = process_open(pid, "pagemap"),
                  .seen = now()};
    const bool overwritten = process->environment == ENVIRONMENT_OVERWRITTEN;
    if (known && process_is_alive(known) && (known->memory < 0) == (process->memory < 0) &&
        g_strcmp0(known->writer.command, process->writer.command) == 0 &&
        (overwritten || g_strcmp0(known->writer.label, label) == 0)) {
        process->writer.run = known->writer.run;
        process->environment = known->environment;
        process->is_gcov_tool = known->is_gcov_tool;
        process->logged = known->logged;
        if (overwritten)
            label = g_strdup(known->writer.label);
    } else {
        process->writer.run = random_id();
        process->is_gcov_tool = gcov_tool_has_arguments(pid);
        process->needs_closer_look = overwritten || process->is_gcov_tool;
    }
    process->writer.label = label;
    return process;
}

void process_look_closer(Process *process)
{
    Writer *writer = &process->writer;
    if (process->is_gcov_tool)
        process->is_gcov_tool = gcov_tool_is_program(writer->pid, writer->command);
    if (process->environment == ENVIRONMENT_OVERWRITTEN) {
        char *label = NULL;
        process->environment = environment_search(writer->pid, LABEL_VARIABLE "=", &label);
        writer->label = label;
    }
}

GPtrArray *process_code_files(pid_t pid)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GBytes) maps = pid == getpid() ? NULL : process_read(pid, "maps");
    g_auto(GStrv) lines = g_strsplit(maps ? g_bytes_get_data(maps, NULL) : "", "\n", -1);
    for (char **line = lines; *line; line++) {
        const char *path = strstr(*line, " r-xp ") ? strchr(*line, '/') : NULL;
        if (path)
            g_ptr_array_add(paths, g_strdup(path));
    }
    return paths;
}

GPtrArray *process_mapped_code(pid_t pid)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GBytes) maps = pid == getpid() ? NULL : process_read(pid, "maps");
    g_auto(GStrv) lines = g_strsplit(maps ? g_bytes_get_data(maps, NULL) : "", "\n", -1);
    for (char **line = lines; *line; line++) {
        const char *path = strstr(*line, " r-xp ") ? strchr(*line, '/') : NULL;
        if (path && !g_str_has_suffix(path, DELETED))
            g_ptr_array_add(paths, g_strdup(path));
    }
    return paths;
}

int64_t process_linked(const Home *home, const Writer *writer)
{
    g_autoptr(GPtrArray) paths = process_mapped_code(writer->pid);
    g_autofree char *program = g_strdup_printf("/proc/%d/exe", writer->pid);
    struct statx own;
    if (writer->pid == getpid() ||
        statx(AT_FDCWD, program, AT_STATX_DONT_SYNC, STATX_MTIME, &own) < 0)
        return INT64_MAX;
    int64_t newest = time_of((struct timespec){own.stx_mtime.tv_sec, own.stx_mtime.tv_nsec});
    FOR_EACH (const char, path, paths) {
        struct stat status;
        auto_fd fd = outside_open(home, (User){writer->uid, writer->gid}, path, &status, NULL);
        if (fd >= 0)
            newest = MAX(newest, time_of(status.st_mtim));
    }
    return MAX(newest, 1);
}
