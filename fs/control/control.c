#include "fs/control/control.h"

#include "fs/base/log.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>

struct Control {
    int listener;
    int stop_event;
    bool is_listening;
    atomic_bool is_stopping;
    ControlHandler *handle;
    void *context;
    pthread_t acceptor;
    GPtrArray *connections; // only the acceptor uses it, until it is joined
};

typedef struct {
    Control *control;
    int socket;
    pthread_t thread;
    ControlHangup *at_hangup;
    void *hangup_context;
} Connection;

static _Thread_local Connection *own_connection;

// Through the descriptor: the store's own path may be too long for a socket, or under the mount.
static int socket_for(const Home *home, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    g_snprintf(address->sun_path, sizeof address->sun_path, "/proc/self/fd/%d/" SOCKET_NAME,
               home->store);
    return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
}

int control_listen(const Home *home)
{
    struct sockaddr_un address;
    auto_fd listener = socket_for(home, &address);
    unlinkat(home->store, SOCKET_NAME, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        return fail_errno("cannot make a socket in the store of %s", home->path);
    return steal_fd(&listener);
}

int control_connect(const Home *home)
{
    struct sockaddr_un address;
    auto_fd connection = socket_for(home, &address);
    if (connection < 0 || connect(connection, (struct sockaddr *)&address, sizeof address) < 0)
        return -errno;
    return steal_fd(&connection);
}

int control_send(int socket, const json_t *message)
{
    g_autofree char *text = json_dumps(message, JSON_COMPACT | JSON_ENCODE_ANY);
    if (!text)
        return -EINVAL;
    const size_t size = strlen(text) + 1;
    text[size - 1] = '\n';
    for (size_t done = 0; done < size;) {
        const ssize_t sent =
            TEMP_FAILURE_RETRY(send(socket, text + done, size - done, MSG_NOSIGNAL));
        if (sent < 0)
            return -errno;
        done += (size_t)sent;
    }
    return 0;
}

json_t *control_receive(int socket)
{
    // Each side waits for the other's line, so a read never holds the start of the next.
    g_autoptr(GByteArray) line = g_byte_array_new();
    while (line->len == 0 || line->data[line->len - 1] != '\n') {
        uint8_t piece[16384];
        const ssize_t got = TEMP_FAILURE_RETRY(recv(socket, piece, sizeof piece, 0));
        if (got <= 0 || line->len > MESSAGE_SIZE_MAX)
            return NULL;
        wire_put_raw(line, piece, (size_t)got);
    }
    g_autoptr(json_t) message = json_loadb((const char *)line->data, line->len, 0, NULL);
    return json_is_object(message) ? g_steal_pointer(&message) : NULL;
}

static void *serve_connection(void *context)
{
    Connection *connection = own_connection = context;
    const Control *control = connection->control;
    for (;;) {
        g_autoptr(json_t) request = control_receive(connection->socket);
        g_autoptr(json_t) reply = request ? control->handle(request, control->context) : NULL;
        if (!reply || control_send(connection->socket, reply) < 0)
            break;
    }
    const bool lingers = connection->at_hangup &&
                         connection->at_hangup(connection->hangup_context, control->is_stopping) &&
                         control_send(connection->socket, json_true()) == 0 &&
                         dup(connection->socket) >= 0;
    if (!lingers)
        shutdown(connection->socket, SHUT_RDWR);
    return NULL;
}

bool control_is_serving(void)
{
    return own_connection && !own_connection->at_hangup;
}

void control_at_hangup(ControlHangup *at_hangup, void *context)
{
    own_connection->at_hangup = at_hangup;
    own_connection->hangup_context = context;
}

static void connection_free(void *data)
{
    close(((Connection *)data)->socket);
    g_free(data);
}

// A listening socket names its own maker, and unlike geteuid, does so under fakeroot too.
static bool is_owner_or_root(int socket, int listener)
{
    struct ucred peer;
    struct ucred owner;
    socklen_t size = sizeof peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           getsockopt(listener, SOL_SOCKET, SO_PEERCRED, &owner, &size) == 0 &&
           (peer.uid == 0 || peer.uid == owner.uid);
}

static void accept_one(Control *control)
{
    for (guint i = control->connections->len; i-- > 0;)
        if (pthread_tryjoin_np(((Connection *)control->connections->pdata[i])->thread, NULL) == 0)
            g_ptr_array_remove_index_fast(control->connections, i);

    const int socket = accept4(control->listener, NULL, NULL, SOCK_CLOEXEC);
    if (socket < 0) {
        g_usleep(10000); // out of descriptors, until a connection ends
        return;
    }
    Connection *connection = g_new(Connection, 1);
    *connection = (Connection){.control = control, .socket = socket};
    if (is_owner_or_root(socket, control->listener) &&
        pthread_create(&connection->thread, NULL, serve_connection, connection) == 0)
        g_ptr_array_add(control->connections, connection);
    else
        connection_free(connection);
}

static void *accept_all(void *context)
{
    Control *control = context;
    struct pollfd watched[] = {{control->stop_event, POLLIN, 0}, {control->listener, POLLIN, 0}};
    while (TEMP_FAILURE_RETRY(poll(watched, G_N_ELEMENTS(watched), -1)) > 0 && !watched[0].revents)
        accept_one(control);
    return NULL;
}

Control *control_start(int listener, ControlHandler *handle, void *context)
{
    Control *control = g_new(Control, 1);
    *control = (Control){.listener = listener,
                         .stop_event = eventfd(0, EFD_CLOEXEC),
                         .is_listening = true,
                         .handle = handle,
                         .context = context,
                         .connections = g_ptr_array_new_with_free_func(connection_free)};
    if (control->stop_event < 0 ||
        pthread_create(&control->acceptor, NULL, accept_all, control) != 0)
        g_error("cannot start the thread for commands");
    return control;
}

void control_stop_listening(Control *control)
{
    if (!control->is_listening)
        return;
    control->is_listening = false;
    // A socket left in DIR would trouble tar and the like.
    struct sockaddr_un address = {0};
    if (getsockname(control->listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) ==
        0)
        unlink(address.sun_path);
    eventfd_write(control->stop_event, 1);
    pthread_join(control->acceptor, NULL);
}

void control_stop(Control *control)
{
    control_stop_listening(control);
    control->is_stopping = true;
    FOR_EACH (const Connection, connection, control->connections) {
        shutdown(connection->socket, SHUT_RD);
        pthread_join(connection->thread, NULL);
    }
    g_ptr_array_unref(control->connections);
    close(control->stop_event);
    g_free(control);
}
