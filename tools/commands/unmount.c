#include "fs/control/control.h"
#include "fs/service/client.h"
#include "tools/cli/output.h"
#include "tools/cli/status_text.h"
#include "tools/commands/all.h"

#include <inttypes.h>

// Programs that are dumping keep the mount busy for moments only.
#define BUSY_PATIENCE NS_PER_SECOND

// The daemon ends by itself unless a copy of the mount is left. So no reply is a good one.
static void end_other_copies(const Client *client)
{
    g_autoptr(json_t) request = json_pack("{ss si}", "verb", "unmount", "pid", getpid());
    g_autoptr(json_t) reply =
        control_send(client->socket, request) == 0 ? control_receive(client->socket) : NULL;
    if (json_flag_at(json_object_get(reply, "result"), "connected"))
        say("%s was also mounted in another place or mount namespace, such as a container's; "
            "dumps that go there will fail",
            client->home.path);
}

static int detach(Client *client, bool force)
{
    Home *home = &client->home;
    close_fd(&home->directory); // it would keep the mount busy
    if (force)
        return client_call(client, "unmount", NULL, NULL);
    int status;
    for (const int64_t start = now();
         (status = home_unmount(home, false)) == -EBUSY && now() - start < BUSY_PATIENCE;)
        g_usleep(2000);
    if (status == -EBUSY)
        return fail(EBUSY,
                    "%s is busy: a program has a file open in it, or works there; end that "
                    "program, or use --force",
                    home->path);
    if (status < 0)
        return fail(-status, "cannot unmount %s: %s", home->path, g_strerror(-status));
    end_other_copies(client);
    return 0;
}

// `before` gets the daemon's last status, if it was alive.
static int end_daemon(const char *directory, bool force, json_t **before)
{
    g_auto(Client) client = CLIENT_INIT;
    TRY(home_open(&client.home, directory, (HomeOptions){.clear_dead = true}));
    if (client.home.mount == MOUNT_NONE)
        return fail(EINVAL, "%s is not mounted", client.home.path);
    if (client.home.mount == MOUNT_LIVE) {
        TRY(client_reach(&client.home, &client.socket));
        TRY(client_call(&client, "status", json_pack("{sb}", "quick", true), before));
        TRY(detach(&client, force));
        close_fd(&client.socket);
    }
    return home_await_release(&client.home);
}

// Opening the store again finishes whatever the daemon could not, and says what stands in the way.
static int confirm_saved(const char *directory, const json_t *before)
{
    g_auto(Client) client = CLIENT_INIT;
    g_autoptr(json_t) status = NULL;
    TRY(client_open(&client, directory, (HomeOptions){0}));
    TRY(client_call(&client, "status", json_pack("{sb}", "quick", true), &status));
    TRY(client_finish(&client));
    g_autofree char *counts = status_counts_text(status);
    print_line("Unmounted %s: %s.", client.home.path, counts);
    if (before && json_count_at(status, "rejected") > json_count_at(before, "rejected"))
        say("some dumps were lost as the mount ended; 'gcdafs log --kind reject' names them");
    const uint64_t unknown = json_count_at(before, "unknown_labels");
    if (unknown)
        say("%" PRIu64 " dump%s went under 'default' because the label could not be read; "
            "%s/" STORE_NAME "/daemon.log says why",
            unknown, plural(unknown), client.home.path);
    const uint64_t left_out = json_count_at(status, "long_names");
    if (left_out)
        say("%" PRIu64 " object%s stayed in the store, with a name too long for the disk; mount %s "
            "to read them",
            left_out, plural(left_out), client.home.path);
    return 0;
}

static int run(const Arguments *arguments)
{
    const char *directory = arguments->operands[0];
    g_autoptr(json_t) before = NULL;
    if (end_daemon(directory, option_given(arguments, "force"), &before) < 0)
        return EXIT_FAILED;
    return exit_status(confirm_saved(directory, before));
}

const Command unmount_command = {
    "unmount",
    "DIR",
    1,
    1,
    "end a mount, and leave the merged files in DIR",
    "Returns once everything is on disk. DIR is then an ordinary directory that any tool can read. "
    "Labels and snapshots stay in DIR/.gcdafs. SIGTERM, SIGINT, umount and 'fusermount3 -u' save "
    "too, but do not wait for that.\n\n"
    "Copies of the mount in bind mounts and containers end with it. Programs that use them get two "
    "seconds to finish, and then the error ENOTCONN.",
    (const Option[]){
        {"force", 0, NULL, "even if it is busy; open files get two seconds to finish"},
        {0},
    },
    run,
};
