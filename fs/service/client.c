#include "fs/service/client.h"

#include "fs/base/log.h"
#include "fs/control/control.h"
#include "fs/service/store_copy.h"

#define QUIET_WAIT (3 * NS_PER_SECOND)

int client_reach(Home *home, int *socket)
{
    bool told = false;
    for (const int64_t start = now();; g_usleep(5000)) {
        *socket = MAX(-1, control_connect(home));
        const int locked = *socket < 0 ? home_lock(home) : 0;
        if (locked != -EWOULDBLOCK)
            return locked;
        if (!told && now() - start > QUIET_WAIT) {
            say("waiting for another gcdafs that is using %s", home->path);
            told = true;
        }
    }
}

static int attach(Client *client)
{
    client->socket = MAX(-1, control_connect(&client->home));
    if (client->socket < 0 && client->only_looks && !client->store_copy &&
        !store_is_writable(&client->home))
        TRY(store_copy_make(&client->home, &client->store_copy));
    if (client->socket < 0)
        TRY(client_reach(&client->home, &client->socket));
    if (client->socket >= 0)
        return 0;
    client->service.home = &client->home;
    TRY(service_open(&client->service));
    if (client->only_looks)
        mirror_only_look(client->service.mirror);
    int status = service_take_in(&client->service, MIRROR_COUNTS);
    if (status == 0)
        status = collector_recover(client->service.mirror);
    // `status` and `prune` must get through. What changes counts is refused further on.
    return status == -ENOSPC || status == -EDQUOT ? 0 : status;
}

int client_open(Client *client, const char *directory, HomeOptions options)
{
    *client = CLIENT_INIT;
    TRY(home_open(&client->home, directory, options));
    return attach(client);
}

int client_open_to_look(Client *client, const char *directory)
{
    *client = CLIENT_INIT;
    client->only_looks = true;
    TRY(home_open(&client->home, directory, (HomeOptions){0}));
    return attach(client);
}

static json_t *exchange(Client *client, const json_t *request)
{
    if (client->service.engine)
        return service_answer(&client->service, request);
    return control_send(client->socket, request) == 0 ? control_receive(client->socket) : NULL;
}

int client_call(Client *client, const char *verb, json_t *arguments, json_t **result)
{
    g_autoptr(json_t) request = arguments ? arguments : json_object();
    json_object_update_new(request, json_pack("{ss si}", "verb", verb, "pid", getpid()));
    errno = 0;
    g_autoptr(json_t) reply = exchange(client, request);
    // A daemon that was ending never read the request, so it is safe to ask its successor.
    for (int tries = 0;
         !reply && (errno == ECONNRESET || errno == EPIPE) && tries < CLIENT_TRIES_MAX; tries++) {
        close_fd(&client->socket);
        if (client->home.mount == MOUNT_LIVE)
            break;
        TRY(attach(client));
        errno = 0;
        reply = exchange(client, request);
    }
    if (!reply)
        return fail(EPIPE, "the daemon of %s ended before it answered; try again",
                    client->home.path);

    TRY(reply_report(reply));
    if (result)
        *result = json_incref(json_object_get(reply, "result"));
    return 0;
}

int client_finish(Client *client)
{
    close_fd(&client->socket);
    const int status =
        service_stop(&client->service, client->only_looks ? NULL : mirror_catch_up, NULL);
    close_fd(&client->home.lock);
    return status;
}

void client_clear(Client *client)
{
    close_fd(&client->socket);
    service_close(&client->service, NULL);
    if (client->store_copy)
        store_copy_remove(&client->home, g_steal_pointer(&client->store_copy));
    home_close(&client->home);
}

int client_request(const char *directory, const char *verb, json_t *arguments, json_t **result)
{
    g_autoptr(json_t) owned = arguments;
    g_auto(Client) client = CLIENT_INIT;
    const VerbEffect effect = verb_named(NULL, verb)->effect;
    TRY(effect == VERB_READS ? client_open_to_look(&client, directory)
                             : client_open(&client, directory, (HomeOptions){0}));
    client.only_looks |= effect == VERB_ADDS_TO_STORE;
    TRY(client_call(&client, verb, g_steal_pointer(&owned), result));
    return client_finish(&client);
}
