#include "fs/base/log.h"
#include "fs/base/system.h"
#include "fs/mount/prerequisites.h"
#include "fs/run/spool.h"
#include "tools/cli/output.h"
#include "tools/commands/all.h"
#include "tools/doctor/binary_report.h"
#include "tools/launch/preloading.h"

#include <signal.h>

static const char *const verdict_names[] = {
    [VERDICT_FINE] = "ok", [VERDICT_NOTE] = "note", [VERDICT_FAILED] = "failed"};

// Returns whether it passed.
static bool add_check(json_t *checks, Prerequisite check)
{
    json_array_append_new(checks, json_pack("{ss ss so ss?}", "name", check.name, "verdict",
                                            verdict_names[check.verdict], "finding",
                                            json_text(check.finding), "remedy", check.remedy));
    return check.verdict != VERDICT_FAILED;
}

static int try_library(void)
{
    Preloading library = PRELOADING_INIT;
    const int status = preloading_load(&library);
    if (status == 0)
        say("%s loads", library.name);
    preloading_clear(&library);
    return status;
}

static int try_spool(void)
{
    Spool *spool = NULL;
    TRY(spool_create(&spool));
    spool_destroy(spool);
    say("it can be made");
    return 0;
}

// What the trial says becomes the finding.
static bool add_trial(json_t *checks, const char *name, int (*trial)(void), const char *remedy)
{
    g_autoptr(GPtrArray) said = g_ptr_array_new_with_free_func(g_free);
    GPtrArray *outer = log_capture(said);
    const int status = trial();
    log_capture(outer);
    const char *finding = said->len ? said->pdata[0] : g_strerror(-status);
    return add_check(checks, status == 0 ? (Prerequisite){name, VERDICT_FINE, finding}
                                         : (Prerequisite){name, VERDICT_FAILED, finding, remedy});
}

static json_t *machine_report(void)
{
    json_t *checks = json_array();
    Prerequisite found[PREREQUISITE_COUNT];
    prerequisites_check(found, false);
    bool can_mount = true;
    for (size_t i = 0; i < PREREQUISITE_COUNT; i++)
        can_mount &= add_check(checks, found[i]);
    g_autofree char *complaint = NULL;
    can_mount = can_mount && add_check(checks, prerequisites_try_mount(&complaint));

    signal(SIGXFSZ, SIG_IGN);
    bool can_run = add_trial(checks, "preload library", try_library, NULL);
    can_run &= add_trial(checks, "shared memory", try_spool,
                         "make room in /dev/shm or /tmp, and check 'ulimit -f'");
    return json_pack("{sb sb sb so}", "ok", can_mount && can_run, "can_mount", can_mount, "can_run",
                     can_run, "checks", checks);
}

static void print_machine_report(const json_t *report)
{
    size_t index;
    const json_t *check;
    json_array_foreach (json_object_get(report, "checks"), index, check) {
        print_line("%-8s%-18s%s", json_text_at(check, "verdict"), json_text_at(check, "name"),
                   json_text_at(check, "finding"));
        if (json_text_at(check, "remedy"))
            print_line("%-8s%-18s%s", "", "  remedy:", json_text_at(check, "remedy"));
    }
    static const char *const conclusions[2][2] = {
        {"Neither 'gcdafs mount' nor 'gcdafs run' works here.",
         "A mount does not work here. 'gcdafs run DIR -- COMMAND' needs none, and works."},
        {"'gcdafs mount' works here, but 'gcdafs run' does not.",
         "'gcdafs mount' and 'gcdafs run' both work here."},
    };
    printf("\n%s\n",
           conclusions[json_flag_at(report, "can_mount")][json_flag_at(report, "can_run")]);
}

static int run(const Arguments *arguments)
{
    const char *binary = arguments->operands[0];
    g_autoptr(json_t) report = binary ? binary_report(binary) : machine_report();
    if (!report)
        return EXIT_FAILED;
    if (option_given(arguments, "json"))
        print_json(report);
    else if (binary)
        binary_report_print(report);
    else
        print_machine_report(report);
    return json_flag_at(report, "ok") ? EXIT_FINE : EXIT_FAILED;
}

const Command doctor_command = {
    .name = "doctor",
    .operands = "[BINARY]",
    .most = 1,
    .summary = "say what stops gcdafs here, or where a program writes its counts",
    .details = "Without BINARY, it checks that 'gcdafs mount' and 'gcdafs run' can work here, and "
               "names the remedy for each failure. For mount, it checks /dev/fuse, the right to "
               "mount, fusermount3 and user_allow_other, and tries a mount on a temporary "
               "directory. For run, it loads the library and makes its shared memory. The exit "
               "status is 1 if either cannot work.\n\n"
               "Given a program or shared library, it says whether that was built to count, by "
               "which compiler, and where it would write its counts if started here, with this "
               "GCOV_PREFIX and GCOV_PREFIX_STRIP. BINARY is read, never run. The exit status is 1 "
               "if it writes neither .gcda files nor gmon.out, or if its counts would be lost.",
    .options = (const Option[]){JSON_OPTION, {0}},
    .run = run,
};
