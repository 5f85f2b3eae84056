// Settings as people type them: --config, --policy, --set and KEY=VALUE operands.
#pragma once

#include "fs/base/json.h"
#include "merge/model/settings.h"
#include "tools/cli/command.h"

// clang-format off
#define CONFIG_OPTION \
    {"config", 0, "FILE", "read settings from an INI file, a section per glob", ADDS_UP}
#define SETTINGS_OPTIONS \
    {"policy", 0, "POLICY", "sum, balanced or peak; short for --set policy=POLICY"}, \
    {"set", 0, "KEY=VALUE", "change a setting; 'gcdafs set --help' lists them", ADDS_UP}, \
    CONFIG_OPTION
// clang-format on

// What was typed, checked, as settings_apply_list takes it; the command line comes after the file.
// `pairs` are further KEY=VALUE strings, for `glob`; both may be NULL. Says what is wrong and gives
// NULL if anything is.
json_t *settings_typed(const Arguments *arguments, const char *glob, char *const *pairs);
