#include "fs/base/daemon.h"
#include "fs/control/control.h"
#include "fs/mirror/mirror.h"
#include "fs/mount/supervisor.h"
#include "fs/service/client.h"
#include "tools/cli/output.h"
#include "tools/cli/settings_options.h"
#include "tools/cli/status_text.h"
#include "tools/commands/all.h"
#include "tools/launch/service.h"

// A daemon that has just been unmounted may answer a moment longer.
#define PREDECESSOR_PATIENCE (5 * NS_PER_SECOND)

static int refuse_if_mounted(const Home *home)
{
    if (home->mount == MOUNT_LIVE)
        return fail(EBUSY, "%s is mounted already; 'gcdafs status %s' describes it", home->path,
                    shell_word(home->path).text);
    return 0;
}

// Before a store is made, so that a refusal leaves the directory as it was.
static int accept_directory(const Home *home)
{
    TRY(refuse_if_mounted(home));
    const bool has_store = faccessat(home->directory, STORE_NAME, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
    return has_store ? 0 : mirror_check_mountable(home);
}

static int take_store(Home *home)
{
    for (const int64_t start = now();; g_usleep(5000)) {
        auto_fd socket = -1;
        TRY(client_reach(home, &socket));
        if (socket < 0)
            return 0;
        g_autoptr(json_t) request = json_pack("{ss sb}", "verb", "status", "quick", true);
        g_autoptr(json_t) reply =
            control_send(socket, request) == 0 ? control_receive(socket) : NULL;
        const json_t *status = json_object_get(reply, "result");
        const char *directory = json_text_at(status, "directory");
        if (directory &&
            (!g_str_equal(directory, home->path) || now() - start > PREDECESSOR_PATIENCE))
            return fail(
                EBUSY, "the store is in use by %s %s; %s",
                json_flag_at(status, "mounted") ? "the mount on" : "'gcdafs run' in", directory,
                json_flag_at(status, "mounted") ? "unmount that first" : "wait for it to end");
    }
}

static int announce(const char *directory)
{
    g_autoptr(json_t) status = NULL;
    TRY(client_request(directory, "status", json_pack("{sb}", "quick", true), &status));
    g_autofree char *counts = status_counts_text(status);
    print_line("Mounted %s: %s.", directory, counts);
    return fflush(stdout) == 0 ? 0 : -errno;
}

static void announce_in_foreground(void *home)
{
    announce(((const Home *)home)->path);
    service_notify_ready();
}

static void tell_launcher(void *ready)
{
    daemon_announce(ready);
}

static int supervise(Home *home, int *ready, void *context)
{
    MountOptions *options = context;
    options->on_ready = tell_launcher;
    options->context = ready;
    return supervisor_run(home, options);
}

static int mount_home(Home *home, MountOptions options)
{
    int status = take_store(home);
    if (status == 0)
        status = mirror_check_mountable(home);
    if (status < 0 && home->newly_linked)
        unlinkat(home->directory, STORE_NAME, 0);
    TRY(status);
    if (!options.foreground) {
        TRY(daemon_start(home, supervise, &options));
        return announce(home->path);
    }
    options.on_ready = announce_in_foreground;
    options.context = home;
    return supervisor_run(home, &options);
}

static int run(const Arguments *arguments)
{
    g_autoptr(json_t) settings = settings_typed(arguments, NULL, NULL);
    if (!settings)
        return EXIT_USAGE;
    g_autoptr(GPtrArray) lists = option_values(arguments, "options");
    g_ptr_array_add(lists, NULL);
    g_autofree char *fuse_options = g_strjoinv(",", (char **)lists->pdata);

    const char *store = option_value(arguments, "store");
    g_auto(Home) home = HOME_INIT;
    if (home_open(&home, arguments->operands[0],
                  (HomeOptions){.create = true,
                                .clear_dead = true,
                                .store = store,
                                .accept = store ? refuse_if_mounted : accept_directory}) < 0)
        return EXIT_FAILED;
    return exit_status(mount_home(&home, (MountOptions){
                                             .settings = settings,
                                             .fuse_options = *fuse_options ? fuse_options : NULL,
                                             .allow_other = option_given(arguments, "allow-other"),
                                             .foreground = option_given(arguments, "foreground"),
                                         }));
}

const Command mount_command = {
    "mount",
    "DIR",
    1,
    1,
    "mount a filesystem that merges all counts written under DIR",
    "Send programs' counts to DIR with -fprofile-dir=DIR at compile time, or with GCOV_PREFIX=DIR "
    "when they run. DIR is created if it is missing. Profile files that it already holds are taken "
    "in. A DIR with other files is refused, since the mount would hide them.\n\n"
    "The command returns once the mount answers. After a crash, run it again: it recovers every "
    "dump that was finished.\n\n"
    "'mount -t gcdafs' and /etc/fstab take the options store=, policy=, set=, config= and "
    "allow_other, those of FUSE, and generic ones such as relatime. With sloppy, or 'mount -s', an "
    "unknown option is named and ignored. There is also a systemd service, for the system and for "
    "--user, which counts as started once the mount answers. A line for fstab, and the service:\n\n"
    "  gcdafs /srv/prof gcdafs allow_other,set=snapshot-every=1h 0 0\n"
    "  systemctl enable --now gcdafs@$(systemd-escape --path /srv/prof)",
    (const Option[]){
        {"store", 0, "PATH", "keep the store in PATH, not in DIR/.gcdafs"},
        SETTINGS_OPTIONS,
        {"allow-other", 0, NULL, "let other users in, as far as the permissions of DIR allow"},
        {"foreground", 'f', NULL, "stay in the foreground, and log to stderr"},
        {"options", 'o', "LIST", "FUSE mount options", ADDS_UP},
        {0},
    },
    run,
};
