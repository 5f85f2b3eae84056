// The socket in the store through which commands reach a running engine. A request is one line of
// JSON, and so is its reply.
#pragma once

#include "fs/base/json.h"
#include "fs/engine/engine.h"

#define SOCKET_NAME "socket"
#define MESSAGE_SIZE_MAX (64 * MIB)

// Both return the descriptor or -errno. Only the holder of the home's lock listens.
int control_listen(const Home *home);
int control_connect(const Home *home);

int control_send(int socket, const json_t *message);
// NULL at the end, and for anything that is not a JSON object.
json_t *control_receive(int socket);

// Answers one request, on the connection's own thread.
typedef json_t *ControlHandler(const json_t *request, void *context);

typedef struct Control Control;

// Serves the owner and root.
Control *control_start(int listener, ControlHandler *handle, void *context);

// Removes the socket. Those who are connected are still served.
void control_stop_listening(Control *control);

// The same, but returns when the requests under way are answered, and frees it.
void control_stop(Control *control);

// Called on a connection's thread when it ends, by the client's doing or, with `stopping`, by
// control_stop. Returning true sends a last line and keeps the socket open until this process ends.
typedef bool ControlHangup(void *context, bool stopping);

// For a handler. The first tells whether it may call the second: it serves a connection that has no
// such function yet.
bool control_is_serving(void);
void control_at_hangup(ControlHangup *at_hangup, void *context);
