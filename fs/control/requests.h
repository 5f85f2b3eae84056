// What commands ask of the engine, the same whether it runs in a daemon or in their own process.
//
// A request is {"verb": ..., "pid": ..., arguments}, with users' text as json_exact. Its reply is
// {"error": errno or 0, "messages": [...], "result": {...}}.
#pragma once

#include "fs/base/json.h"
#include "fs/engine/engine.h"

// Runs with the engine's lock, and fills `result`. It says the cause of any error.
typedef int RequestHandler(Engine *engine, const Writer *writer, const json_t *request,
                           json_t *result);

// Takes the engine's lock.
json_t *requests_answer(Engine *engine, const json_t *request);

// For a daemon's own verbs.
json_t *requests_answer_with(Engine *engine, const json_t *request, RequestHandler *handle);

// Says the messages of a reply, and returns its error.
int requests_report(const json_t *reply);

// Applies a list of [glob or null, key, value] to settings. Says what is wrong, if anything.
int settings_apply_list(Settings *settings, const json_t *list);

// {"all": {key: value}, "globs": {glob: {key: value}}}
json_t *settings_to_json(const Settings *settings);
