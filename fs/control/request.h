// What commands ask of the engine, the same whether it runs in a daemon or in their own process.
//
// A request is {"verb": ..., "pid": ..., arguments}, with users' text as json_exact. Its reply is
// {"error": errno or 0, "messages": [...], "result": {...}}.
#pragma once

#include "fs/base/json.h"
#include "fs/engine/engine.h"

typedef struct {
    Engine *engine;
    const Writer *writer;
    const json_t *arguments;
    json_t *result; // for the handler to fill
    void *context;
} Request;

// Runs with the engine's lock. It says the cause of any error.
typedef int RequestHandler(const Request *request);

// Takes the engine's lock, and returns the reply.
json_t *request_answer(Engine *engine, const json_t *arguments, RequestHandler *handle,
                       void *context);

// Says the messages of a reply, and returns its error.
int reply_report(const json_t *reply);
