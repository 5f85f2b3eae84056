#include "fs/run/live_processes.h"

#include <sys/stat.h>
#include <unistd.h>

static uint32_t namespace_of(const char *process)
{
    g_autofree char *path = g_strdup_printf("/proc/%s/ns/pid", process);
    struct stat status;
    return stat(path, &status) == 0 ? (uint32_t)status.st_ino : 0;
}

uint32_t own_pid_namespace(void)
{
    return namespace_of("self");
}

// Such a line of /proc/PID/status has an id for each namespace, from the outermost on.
static pid_t innermost(const char *status, const char *name)
{
    const char *line = strstr(status, name);
    const char *at = line ? strchrnul(line + 1, '\n') : NULL;
    while (at && g_ascii_isdigit(at[-1]))
        at--;
    return at ? (pid_t)g_ascii_strtoll(at, NULL, 10) : 0;
}

static void locate_in_other_namespaces(LiveProcess *processes, guint count)
{
    const uint32_t here = own_pid_namespace();
    g_autoptr(GDir) listing = g_dir_open("/proc", 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        const uint32_t namespace = g_ascii_isdigit(*name) ? namespace_of(name) : 0;
        g_autofree char *path = g_strdup_printf("/proc/%s/status", name);
        g_autofree char *status = NULL;
        if (!namespace || namespace == here || !g_file_get_contents(path, &status, NULL, NULL))
            continue;
        const ProcessId id = {namespace, innermost(status, "\nNSpid:"),
                              innermost(status, "\nNSpgid:")};
        for (LiveProcess *process = processes; process < processes + count; process++) {
            if (process->own.namespace == id.namespace && process->own.pid == id.pid) {
                process->own = id;
                process->here.pid = (pid_t)g_ascii_strtoll(name, NULL, 10);
            }
        }
    }
}

void live_processes_locate(GArray *processes)
{
    const uint32_t here = own_pid_namespace();
    bool has_others = false;
    for (guint i = 0; i < processes->len; i++) {
        LiveProcess *process = &g_array_index(processes, LiveProcess, i);
        const bool is_here = !process->own.namespace || process->own.namespace == here;
        process->here = (ProcessId){here, is_here ? process->own.pid : 0};
        has_others |= !is_here;
    }
    if (has_others)
        locate_in_other_namespaces((LiveProcess *)processes->data, processes->len);
    for (guint i = processes->len; i-- > 0;) {
        ProcessId *id = &g_array_index(processes, LiveProcess, i).here;
        id->group = id->pid > 0 ? getpgid(id->pid) : -1;
        if (id->group < 0)
            g_array_remove_index_fast(processes, i);
    }
}

bool live_process_is_target(const LiveProcess *process, ProcessId sender, pid_t target)
{
    const bool is_here = !sender.namespace || sender.namespace == process->here.namespace;
    const ProcessId id = is_here ? process->here : process->own;
    if ((!is_here && sender.namespace != id.namespace) || id.pid == sender.pid)
        return false;
    return target > 0 ? id.pid == target : target == -1 || id.group == -(int64_t)target;
}
