#include "fs/base/system.h"
#include "fs/run/takers.h"
#include "tools/capture/taker.h"
#include "tools/cli/help.h"
#include "tools/launch/preloading.h"

static const Command *find_command(const char *name)
{
    for (const Command *const *command = commands; *command; command++)
        if (g_str_equal((*command)->name, name))
            return *command;
    say("unknown command '%s'; 'gcdafs --help' lists them", name);
    return NULL;
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        help_print_overview(stderr);
        return EXIT_USAGE;
    }
    if (g_str_equal(argv[1], "--version")) {
        puts("gcdafs " GCDAFS_VERSION);
        return EXIT_FINE;
    }
    if (g_str_equal(argv[1], TAKER_COMMAND))
        return taker_main(argc - 2, argv + 2);
    const bool wants_help =
        g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, argv[1]);
    if (wants_help && argc == 2) {
        help_print_overview(stdout);
        return EXIT_FINE;
    }
    const Command *command = find_command(argv[wants_help ? 2 : 1]);
    if (!command)
        return EXIT_USAGE;
    if (!wants_help)
        return command_main(command, argc - 1, argv + 1);
    help_print_command(command);
    return EXIT_FINE;
}

// Or a file of ours would take the place of a closed stream. What `run` starts still finds it
// closed.
static void fill_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR | O_CLOEXEC);
}

int main(int argc, char **argv)
{
    fill_closed_streams();
    preloading_leave();
    const int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout))
        return exit_status(fail_errno("cannot write the output"));
    return status;
}
