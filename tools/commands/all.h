// Every subcommand, in the order of --help. Each is defined in the file of its name.
#pragma once

#include "tools/cli/command.h"

// clang-format off
#define EACH_COMMAND(X) \
    X(mount) \
    X(unmount) \
    X(run) \
    X(flush) \
    X(status) \
    X(set) \
    X(reset) \
    X(snapshot) \
    X(snapshots) \
    X(restore) \
    X(prune) \
    X(verify) \
    X(log) \
    X(report) \
    X(show) \
    X(diff) \
    X(check) \
    X(which) \
    X(stale) \
    X(merge) \
    X(carry) \
    X(export) \
    X(import) \
    X(push) \
    X(pull) \
    X(doctor) \
    /* end */
// clang-format on

#define DECLARE_COMMAND(name) extern const Command name##_command;
EACH_COMMAND(DECLARE_COMMAND)
