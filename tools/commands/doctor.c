#include "fs/mount/prerequisites.h"
#include "tools/cli/output.h"
#include "tools/commands/all.h"
#include "tools/doctor/binary_report.h"
#include "tools/launch/preloading.h"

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

    g_autofree char *library = preloading_library();
    const bool can_run =
        add_check(checks, library ? (Prerequisite){"preload library", VERDICT_FINE, library}
                                  : (Prerequisite){"preload library", VERDICT_FAILED,
                                                   "it cannot be read", "install gcdafs again"});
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
    .summary = "say what stops a mount here, or where a program will dump",
    .details = "Checks /dev/fuse, the right to mount, fusermount3 and user_allow_other, tries a "
               "mount on a temporary directory, and names the remedy for each failure. The exit "
               "status is 1 if mount or run cannot work.\n\n"
               "Given a program or shared library, it says instead whether that is instrumented, "
               "by which compiler, and where it would dump if started here, with this GCOV_PREFIX "
               "and GCOV_PREFIX_STRIP. BINARY is read, never run. The exit status is 1 if it "
               "writes no .gcda files or they would be lost.",
    .options = (const Option[]){JSON_OPTION, {0}},
    .run = run,
};
