#include "fs/control/client.h"
#include "fs/run/host.h"
#include "fs/run/spool_format.h"
#include "tools/commands/all.h"
#include "tools/launch/child.h"
#include "tools/launch/preloading.h"

#include <inttypes.h>

enum { EXIT_RUN_FAILED = 125 };

typedef struct {
    const Arguments *arguments;
    Home home;
    Lease lease;
    uint64_t session;
    bool guest; // DIR is the mount of another user, whose daemon takes only plain writes from us
} Run;

static json_t *session_arguments(const Run *run)
{
    char session[17];
    g_snprintf(session, sizeof session, "%" PRIx64, run->session);
    return json_pack("{ss so}", "session", session, "parent", json_exact(getenv(SPOOL_VARIABLE)));
}

static int open_directory(Run *run)
{
    g_autoptr(GPtrArray) said = g_ptr_array_new_with_free_func(g_free);
    log_capture(said);
    const int status = home_open(&run->home, run->arguments->operands[0],
                                 (HomeOptions){.create = true, .clear_dead = true});
    log_capture(NULL);
    run->guest = status < 0 && run->home.mount == MOUNT_LIVE && run->home.directory >= 0 &&
                 !option_given(run->arguments, "fresh") && !option_given(run->arguments, "strict");
    if (run->guest) {
        say("%s is another user's mount, so dumps take the slower way through it, uncounted",
            run->home.path);
        return 0;
    }
    FOR_EACH (const char, message, said)
        say("%s", message);
    return status;
}

static int begin_session(Run *run)
{
    TRY(lease_take(&run->lease, &run->home));
    if (option_given(run->arguments, "fresh"))
        TRY(client_request(run->home.path, "reset", NULL, NULL));
    g_autoptr(json_t) result = NULL;
    TRY(client_request(run->home.path, "run-begin", session_arguments(run), &result));
    if (!json_flag_at(result, "mounted"))
        say("%s is not mounted; it will be brought up to date when the command ends",
            run->home.path);
    return 0;
}

static void catch_up(void *context)
{
    const Run *run = context;
    if (run->lease.fd >= 0)
        client_request(run->home.path, "catch-up", NULL, NULL);
}

// Returns whether --strict is satisfied.
static bool summarize(const Run *run, const json_t *counts)
{
    const uint64_t runs = json_count_at(counts, "runs");
    const uint64_t objects = json_count_at(counts, "objects");
    const uint64_t rejected = json_count_at(counts, "rejected");
    const uint64_t without_notes = json_count_at(counts, "without_notes");
    const uint64_t direct = json_count_at(counts, "direct");
    if (objects + rejected == 0)
        say("no dump arrived. If programs ran, perhaps they were built without --coverage or "
            "-fprofile-generate, ended by _exit or a signal, are statically linked or setuid, or "
            "were started with LD_PRELOAD cleared");
    if (direct)
        say("%" PRIu64 " file%s written by programs that missed the library; their counts are "
            "kept, but they are not among the runs below",
            direct, direct == 1 ? " was" : "s were");
    if (rejected)
        say("'gcdafs log %s' tells why dumps were rejected", run->home.path);
    say("%" PRIu64 " run%s, %" PRIu64 " object%s, %" PRIu64 " rejected dump%s, %" PRIu64
        " object%s without notes",
        runs, plural(runs), objects, plural(objects), rejected, plural(rejected), without_notes,
        plural(without_notes));
    return objects > 0 && rejected == 0;
}

static int end_session(const Run *run)
{
    g_autoptr(json_t) counts = NULL;
    TRY(client_request(run->home.path, "run-end", session_arguments(run), &counts));
    const bool strict = option_given(run->arguments, "strict");
    if (json_object_get(counts, "runs"))
        return summarize(run, counts) || !strict ? 0 : -ENODATA;
    if (json_flag_at(counts, "mounted")) {
        say("the daemon of %s was restarted meanwhile, so this command's dumps were not counted",
            run->home.path);
        return strict ? -ENODATA : 0;
    }
    return fail(EPIPE,
                "the engine of %s ended before the command did; it kept the dumps until then, and "
                "later ones went where they would without gcdafs",
                run->home.path);
}

static int run_command_in(Run *run, ChildEnd *end)
{
    TRY(open_directory(run));
    auto_fd library = -1;
    g_auto(GStrv) environment = preloading_environment(
        run->home.path, run->session, option_value(run->arguments, "label"), &library);
    if (!environment)
        return -ENOENT;
    if (!run->guest)
        TRY(begin_session(run));
    // Or nothing could unmount DIR while the command runs.
    close_fd(&run->home.directory);
    const ChildPlan plan = {run->arguments->operands + 1, environment, run->lease.fd, catch_up,
                            run};
    TRY(child_run(&plan, end));
    return run->guest || !end->started ? 0 : end_session(run);
}

static int run_main(const Arguments *arguments)
{
    const char *label = option_value(arguments, "label");
    if (label && strlen(label) > LABEL_SIZE_MAX)
        return usage_error(arguments->command, "a label can have at most %u bytes", LABEL_SIZE_MAX);
    Run run = {arguments, HOME_INIT, LEASE_INIT, random_id() | 1, false};
    ChildEnd end = {0};
    const int status = run_command_in(&run, &end);
    lease_return(&run.lease, &run.home);
    home_close(&run.home);
    return status < 0 && end.status == 0 ? EXIT_RUN_FAILED : child_pass_on_status(&end);
}

const Command run_command = {
    .name = "run",
    .operands = "DIR -- COMMAND...",
    .fewest = 2,
    .most = ANY_NUMBER,
    .summary = "run a command and collect its profiles, with no mount or rebuild",
    .details =
        "Preloads a library that hands the dumps of COMMAND and its children straight to the "
        "engine, which is faster than a mount and, for short processes, than a plain directory. A "
        "dump aimed below DIR keeps its path; any other goes to its absolute path below DIR.\n\n"
        "DIR may be a mount, a build tree or any other directory. If it is not mounted, its .gcda "
        "files are brought up to date when COMMAND ends, and before anything inside COMMAND reads "
        "them.\n\n"
        "The exit status is that of COMMAND, or 125 if COMMAND succeeded or never started and run "
        "itself failed.",
    .options = (const Option[]){{"label", 0, "LABEL", "collect under this label"},
                                {"fresh", 0, NULL, "reset DIR first"},
                                {"strict", 0, NULL, "fail if no dump arrived or one was rejected"},
                                {0}},
    .run = run_main,
};
