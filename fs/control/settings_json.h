// Settings as requests and replies carry them.
#pragma once

#include "fs/base/json.h"
#include "merge/model/settings.h"

// Applies a list of [glob or null, key, value] to settings. Says what is wrong, if anything.
int settings_apply_list(Settings *settings, const json_t *list);

// {"all": {key: value}, "globs": {glob: {key: value}}}
json_t *settings_to_json(const Settings *settings);
