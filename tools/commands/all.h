// Every subcommand, by job and in the order of --help. Each is defined in the file of its name.
#pragma once

#include "tools/cli/command.h"

// clang-format off
#define EACH_JOB(JOB, X) \
    JOB("Collect counts",                 X(run) X(mount) X(unmount) X(flush)) \
    JOB("Report coverage and pick tests", X(report) X(which) X(stale)) \
    JOB("Examine and tune a profile",     X(show) X(diff) X(check) X(set) X(carry)) \
    JOB("Add up machines and devices",    X(export) X(import) X(push) X(pull) X(merge)) \
    JOB("Keep and drop counts",           X(snapshot) X(snapshots) X(restore) X(prune) X(reset)) \
    JOB("Find out what is wrong",         X(status) X(log) X(doctor) X(verify)) \
    /* end */
// clang-format on

#define WITHOUT_TITLE(title, ...) __VA_ARGS__
#define DECLARE_COMMAND(name) extern const Command name##_command;
EACH_JOB(WITHOUT_TITLE, DECLARE_COMMAND)
