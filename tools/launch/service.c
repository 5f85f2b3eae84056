#include "tools/launch/service.h"

#include "fs/base/log.h"
#include "fs/base/system.h"

#include <sys/socket.h>
#include <sys/un.h>

void service_notify_ready(void)
{
    static const char message[] = "READY=1";
    const char *name = getenv("NOTIFY_SOCKET");
    if (!name || !*name)
        return;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const size_t length = strlen(name);
    if (!strchr("/@", *name) || length >= sizeof address.sun_path) {
        say("cannot report readiness: NOTIFY_SOCKET=%s is not the name of a local socket", name);
        return;
    }
    memcpy(address.sun_path, name, length);
    if (*name == '@') // an abstract name
        address.sun_path[0] = '\0';
    auto_fd manager = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (sendto(manager, message, strlen(message), 0, (struct sockaddr *)&address,
               (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length)) < 0)
        fail_errno("cannot report readiness to %s", name);
}
