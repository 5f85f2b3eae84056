#include "fs/mount/prerequisites.h"

#include "fs/base/system.h"
#include "fs/mount/fuse_ops.h"

#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#define DEVICE "/dev/fuse"
#define CONFIGURATION "/etc/fuse.conf"
#define START_CONTAINER_WITH "start the container with "
#define PASS_DEVICE START_CONTAINER_WITH "--device " DEVICE
#define LOAD_MODULE "as root, run 'modprobe fuse'"

static bool in_container(void)
{
    return access("/.dockerenv", F_OK) == 0 || access("/run/.containerenv", F_OK) == 0 ||
           getenv("container") || getenv("KUBERNETES_SERVICE_HOST");
}

static bool may_mount_directly(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{0}};
    return syscall(SYS_capget, &header, sets) == 0 &&
           (sets[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective & CAP_TO_MASK(CAP_SYS_ADMIN));
}

static Prerequisite check_container(void)
{
    return (Prerequisite){"container", VERDICT_FINE,
                          in_container() ? "this is a container" : "no sign of one"};
}

static Prerequisite check_device(void)
{
    const char *name = "device";
    const bool contained = in_container();
    auto_fd device = open(DEVICE, O_RDWR | O_CLOEXEC);
    switch (device >= 0 ? 0 : errno) {
    case 0:
        return (Prerequisite){name, VERDICT_FINE, DEVICE " can be opened"};
    case ENOENT:
        return (Prerequisite){name, VERDICT_FAILED, "there is no " DEVICE,
                              contained ? PASS_DEVICE : LOAD_MODULE};
    case EACCES:
        return (Prerequisite){name, VERDICT_FAILED, "this user may not use " DEVICE,
                              "as root, run 'chmod 666 " DEVICE "', which is its usual mode"};
    case EPERM:
        return (Prerequisite){name, VERDICT_FAILED, "the control group forbids " DEVICE,
                              contained ? PASS_DEVICE
                                        : "add 'DeviceAllow=" DEVICE " rw' to this service"};
    default:
        return (Prerequisite){name, VERDICT_FAILED, "the kernel has no driver behind " DEVICE,
                              contained ? "on the host, " LOAD_MODULE : LOAD_MODULE};
    }
}

static Prerequisite check_privilege(void)
{
    const char *name = "permission";
    const bool contained = in_container();
    if (may_mount_directly())
        return (Prerequisite){name, VERDICT_FINE, "this process may mount"};
    if (prctl(PR_CAPBSET_READ, CAP_SYS_ADMIN, 0, 0, 0) == 0)
        return (Prerequisite){name, VERDICT_FAILED, "no process here can get CAP_SYS_ADMIN",
                              contained ? START_CONTAINER_WITH "--cap-add SYS_ADMIN"
                                        : "add CAP_SYS_ADMIN to this service's "
                                          "CapabilityBoundingSet"};
    if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
        return (Prerequisite){name, VERDICT_FAILED,
                              "no_new_privs is set, so fusermount3 cannot become root",
                              contained ? "start the container without no-new-privileges"
                                        : "set NoNewPrivileges=no for this service"};
    return (Prerequisite){name, VERDICT_FINE, "this user mounts through fusermount3"};
}

static Prerequisite check_helper(void)
{
    const char *name = "fusermount3";
    if (may_mount_directly())
        return (Prerequisite){name, VERDICT_FINE, "this user does not need it"};
    g_autofree char *path = g_find_program_in_path(name);
    struct stat status;
    if (!path || stat(path, &status) < 0)
        return (Prerequisite){name, VERDICT_FAILED, "fusermount3 is missing",
                              "install the package fuse3"};
    if (geteuid() != 0 && !(status.st_mode & S_ISUID))
        return (Prerequisite){name, VERDICT_FAILED, "fusermount3 is not setuid",
                              "as root, run 'chmod u+s $(command -v fusermount3)'"};
    struct statvfs filesystem;
    if (geteuid() != 0 && statvfs(path, &filesystem) == 0 && (filesystem.f_flag & ST_NOSUID))
        return (Prerequisite){name, VERDICT_FAILED, "fusermount3 is on a nosuid filesystem",
                              "as root, remount that filesystem with '-o remount,suid'"};
    return (Prerequisite){name, VERDICT_FINE, "it is installed"};
}

static Prerequisite check_allow_other(bool wanted)
{
    const char *name = "user_allow_other";
    g_autofree char *text = NULL;
    if (getuid() == 0 || may_mount_directly() ||
        (g_file_get_contents(CONFIGURATION, &text, NULL, NULL) &&
         g_regex_match_simple("^\\s*user_allow_other\\s*(#.*)?$", text,
                              G_REGEX_MULTILINE | G_REGEX_RAW, 0)))
        return (Prerequisite){name, VERDICT_FINE, "this user may give --allow-other"};
    return (Prerequisite){name, wanted ? VERDICT_FAILED : VERDICT_NOTE,
                          "--allow-other needs user_allow_other in " CONFIGURATION,
                          "as root, run 'echo user_allow_other >>" CONFIGURATION "'"};
}

void prerequisites_check(Prerequisite found[PREREQUISITE_COUNT], bool allow_other)
{
    const Prerequisite all[PREREQUISITE_COUNT] = {check_container(), check_device(),
                                                  check_privilege(), check_helper(),
                                                  check_allow_other(allow_other)};
    memcpy(found, all, sizeof all);
}

static bool mount_briefly(const char *directory)
{
    struct fuse_args arguments = FUSE_ARGS_INIT(1, ((char *[]){(char *)"gcdafs"}));
    struct fuse_session *session = fuse_session_new(&arguments, &fuse_ops, sizeof fuse_ops, NULL);
    fuse_opt_free_args(&arguments);
    const bool mounted = session && fuse_session_mount(session, directory) == 0;
    if (mounted)
        fuse_session_unmount(session);
    if (session)
        fuse_session_destroy(session);
    return mounted;
}

Prerequisite prerequisites_try_mount(char **complaint)
{
    const char *name = "trial mount";
    g_autofree char *directory = g_dir_make_tmp("gcdafs-XXXXXX", NULL);
    // libfuse and fusermount3 tell the cause only to stderr.
    auto_fd messages = memfd_create("messages", MFD_CLOEXEC);
    auto_fd terminal = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    if (!directory)
        return (Prerequisite){name, VERDICT_NOTE, "there is no directory to try it on",
                              "set TMPDIR to a directory that you may write in"};
    dup2(messages, STDERR_FILENO);
    const bool mounted = mount_briefly(directory);
    dup2(terminal, STDERR_FILENO);
    rmdir(directory);
    if (mounted)
        return (Prerequisite){name, VERDICT_FINE, "it worked"};
    g_autoptr(GBytes) said = NULL;
    *complaint = g_strdup(read_all(messages, MIB, &said) == 0 && g_bytes_get_size(said)
                              ? g_bytes_get_data(said, NULL)
                              : "the kernel refused");
    return (Prerequisite){name, VERDICT_FAILED, g_strdelimit(g_strstrip(*complaint), "\n", ' '),
                          in_container()
                              ? START_CONTAINER_WITH "--security-opt apparmor=unconfined"
                              : "see what AppArmor or SELinux denied in 'journalctl -k'"};
}
