#include "fs/base/process.h"
#include "fs/control/control.h"
#include "fs/control/request.h"
#include "fs/service/client.h"
#include "fs/service/host.h"
#include "merge/base/names.h"
#include "tools/cli/settings_options.h"
#include "tools/commands/all.h"
#include "tools/launch/child.h"
#include "tools/launch/outcome.h"
#include "tools/launch/preloading.h"

#include <inttypes.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum { EXIT_RUN_FAILED = 125 };

typedef struct {
    const Arguments *arguments;
    const json_t *settings;
    uint64_t session;
    Home home;       // DIR, or the mount that it lies in
    char *directory; // DIR, without symlinks
    bool guest; // it is the mount of another user, whose daemon takes only plain writes from us
    int socket; // the session lasts until every copy of it is closed
    pid_t host; // 0 unless this process started it
    Preloading library;
    json_t *begun; // the engine's answer; NULL for a guest
} Run;

static json_t *id_text(uint64_t id)
{
    return json_sprintf("%" PRIx64, id);
}

// Takes `arguments`. NULL if the engine has gone.
static json_t *ask(const Run *run, const char *verb, json_t *arguments)
{
    g_autoptr(json_t) request = arguments;
    json_object_update_new(request, json_pack("{ss si}", "verb", verb, "pid", getpid()));
    return control_send(run->socket, request) == 0 ? control_receive(run->socket) : NULL;
}

static bool needs_engine(const Run *run)
{
    return option_given(run->arguments, "fresh") || option_given(run->arguments, "strict") ||
           option_given(run->arguments, "replace") || option_given(run->arguments, "store") ||
           json_array_size(run->settings) > 0;
}

static int open_directory(Run *run)
{
    const char *typed = run->arguments->operands[0];
    g_autofree char *mount = home_mount_above(typed);
    if (mount && g_mkdir_with_parents(typed, 0777) < 0)
        return fail_errno("cannot create %s", typed);
    g_autoptr(GPtrArray) said = g_ptr_array_new_with_free_func(g_free);
    log_capture(said);
    const int status = home_open(&run->home, mount ? mount : typed,
                                 (HomeOptions){.create = true,
                                               .clear_dead = true,
                                               .store = option_value(run->arguments, "store")});
    log_capture(NULL);
    run->guest = status < 0 && run->home.mount == MOUNT_LIVE && run->home.directory >= 0 &&
                 !needs_engine(run);
    if (run->guest) {
        say("%s is another user's mount, so dumps take the slower way through it, uncounted",
            run->home.path);
    } else {
        FOR_EACH (const char, message, said)
            say("%s", message);
        TRY(status);
    }
    run->directory = realpath(typed, NULL);
    return run->directory ? 0 : fail_errno("%s", typed);
}

// An engine that is just ending turns a session away, and then the next one takes it.
static int begin_session(Run *run, json_t **result)
{
    g_autoptr(json_t) reply = NULL;
    for (int tries = 0; !reply || json_count_at(reply, "error") == EAGAIN; tries++) {
        if (tries == CLIENT_TRIES_MAX)
            return fail(EPIPE, "the engine of %s keeps turning this command away", run->home.path);
        close_fd(&run->socket);
        run->socket = host_connect(&run->home, &run->host);
        TRY(run->socket);
        json_decref(reply);
        reply = ask(run, "run-begin",
                    json_pack("{so so sb sb so}", "session", id_text(run->session), "parent",
                              id_text(preloading_leave()), "fresh",
                              option_given(run->arguments, "fresh"), "replace",
                              option_given(run->arguments, "replace"), "below",
                              json_exact(path_below(run->directory, run->home.path))));
    }
    TRY(reply_report(reply));
    *result = json_incref(json_object_get(reply, "result"));
    if (option_given(run->arguments, "replace") && !json_flag_at(*result, "replaces"))
        return fail(ENOSYS, "the gcdafs that serves %s is too old for --replace", run->home.path);
    if (json_array_size(run->settings) == 0)
        return 0;
    g_autoptr(json_t) changed = ask(run, "set", json_pack("{sO}", "settings", run->settings));
    return changed ? reply_report(changed)
                   : fail(EPIPE, "the engine of %s has ended; try again", run->home.path);
}

static int end_session(const Run *run, const ChildEnd *end)
{
    g_autoptr(json_t) arguments = json_pack(
        "{so si si sb}", "session", id_text(run->session), "command", end->pid, "signal",
        WIFSIGNALED(end->status) ? WTERMSIG(end->status) : 0, "orphans", end->left_orphans);
    g_autoptr(json_t) reply = ask(run, "run-end", json_incref(arguments));
    g_autoptr(json_t) result = json_incref(json_object_get(reply, "result"));
    const int status =
        reply ? reply_report(reply)
              : client_request(run->home.path, "run-end", json_incref(arguments), &result);
    const bool strict = option_given(run->arguments, "strict");
    if (json_object_get(result, "runs")) {
        const bool complete = outcome_report(result, &run->home);
        return status == 0 && strict && !complete ? -ENODATA : status;
    }
    TRY(status);
    if (json_flag_at(result, "mounted")) {
        say("the daemon of %s was restarted meanwhile, so this command's dumps were not counted",
            run->home.path);
        return strict ? -ENODATA : 0;
    }
    return fail(EPIPE,
                "the engine of %s ended before the command did; it kept the dumps until then, and "
                "later ones went where they would without gcdafs",
                run->home.path);
}

// After the last session the host sends a line, and then the socket closes as it ends.
static void leave_engine(const Run *run)
{
    if (run->socket < 0 || shutdown(run->socket, SHUT_WR) < 0)
        return;
    bool host_ends = false;
    while (TEMP_FAILURE_RETRY(recv(run->socket, &(char){0}, 1, 0)) > 0)
        host_ends = true;
    if (host_ends && run->host > 0)
        waitpid(run->host, NULL, 0);
}

static void execute(char **command, void *context)
{
    const Run *run = context;
    const char *label = option_value(run->arguments, "label");
    g_autofree char *spool = json_exact_at(run->begun, "spool");
    g_autofree char *variable =
        preloading_variable(run->directory, strlen(run->home.path),
                            run->guest || json_flag_at(run->begun, "mounted"), run->session, spool);
    if (!label || setenv(LABEL_VARIABLE, label, true) == 0)
        run->library.execute(run->library.name, variable, command);
}

static int run_command_in(Run *run, ChildEnd *end)
{
    TRY(open_directory(run));
    if (!run->guest)
        TRY(begin_session(run, &run->begun));
    TRY(preloading_load(&run->library));
    // Or nothing could unmount DIR while the command runs.
    close_fd(&run->home.directory);

    TRY(child_run(&(ChildPlan){run->arguments->operands + 1, execute, run, run->socket}, end));
    return run->guest || !end->started ? 0 : end_session(run, end);
}

static int run_main(const Arguments *arguments)
{
    const char *label = option_value(arguments, "label");
    if (label && strlen(label) > LABEL_SIZE_MAX)
        return usage_error(arguments->command, "a label can have at most %u bytes", LABEL_SIZE_MAX);
    g_autoptr(json_t) settings = settings_typed(arguments, NULL, NULL);
    if (!settings)
        return EXIT_USAGE;
    Run run = {arguments, settings,     random_id() | 1,
               HOME_INIT, .socket = -1, .library = PRELOADING_INIT};
    ChildEnd end = {0};
    const int status = run_command_in(&run, &end);
    if (!end.left_orphans)
        leave_engine(&run);
    close_fd(&run.socket);
    home_close(&run.home);
    preloading_clear(&run.library);
    free(run.directory);
    json_decref(run.begun);
    return status < 0 && end.status == 0 ? EXIT_RUN_FAILED : child_pass_on_status(&end);
}

const Command run_command = {
    .name = "run",
    .operands = "DIR -- COMMAND...",
    .fewest = 2,
    .most = ANY_NUMBER,
    .summary = "run a command and collect its counts, with no mount or rebuild",
    .details = "Collects the counts of COMMAND and of every process that it starts. It preloads a "
               "library that hands them over in memory, which is faster than a mount and, for "
               "short processes, than writing .gcda files. The library and the label stay with "
               "every child, even one whose environment is cleared.\n\n"
               "DIR is usually the build tree, but may be any directory, mounted or not. A file "
               "that a program would write below DIR keeps its path. Any other is kept at its "
               "absolute path below DIR. The files are up to date whenever a process of COMMAND "
               "uses them, and when COMMAND has ended.\n\n"
               "Use --replace to rerun the tests that 'gcdafs stale' lists. Each label loses its "
               "earlier counts once, so the processes of one test still add up. 'gcdafs restore "
               "DIR --undo' undoes the whole run.\n\n"
               "Processes whose counts are missing are named at the end. The exit status is that "
               "of COMMAND. It is 125 if gcdafs itself failed, unless COMMAND failed too.",
    .options =
        (const Option[]){
            {"label", 0, "LABEL", "collect under this label"},
            {"fresh", 0, NULL, "first drop all counts that DIR has"},
            {"replace", 0, NULL, "each label that runs loses its earlier counts"},
            {"strict", 0, NULL, "fail if no counts arrived, or some are missing or were rejected"},
            {"store", 0, "PATH", "keep the store in PATH, not in DIR/.gcdafs"},
            SETTINGS_OPTIONS,
            {0},
        },
    .run = run_main,
};
