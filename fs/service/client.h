// A command's way to the engine of DIR: through the socket if one runs, otherwise by running it in
// this process, which then also keeps the plain directory in step.
#pragma once

#include "fs/base/json.h"
#include "fs/service/service.h"

// Each further try means that yet another engine was ending just then.
enum { CLIENT_TRIES_MAX = 1000 };

typedef struct {
    Home home;
    int socket;       // -1 if the engine is ours
    Service service;  // closed unless the engine is ours
    bool only_looks;  // no file outside the store is changed
    char *store_copy; // where the engine runs instead, if the store cannot be written
} Client;

#define CLIENT_INIT ((Client){.home = HOME_INIT, .socket = -1})

// Connects to whoever serves an open home, or else takes its lock and gives -1 in `socket`. Waits
// while another command holds the store.
int client_reach(Home *home, int *socket);

// Clear `client` afterwards, whatever the result.
int client_open(Client *client, const char *directory, HomeOptions options);

// The same for a command that only reads. It works on a read-only DIR.
int client_open_to_look(Client *client, const char *directory);

// Takes `arguments`, which may be NULL, and says the engine's messages. `result` may be NULL.
int client_call(Client *client, const char *verb, json_t *arguments, json_t **result);

// If the engine is ours: writes out what changed, saves, and lets others have the store. The home
// stays open.
int client_finish(Client *client);

void client_clear(Client *client);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Client, client_clear)

// Open, call, finish.
int client_request(const char *directory, const char *verb, json_t *arguments, json_t **result);
