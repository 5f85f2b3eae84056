#include "tools/preload/write_out.h"

#include "tools/preload/place.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

static uint32_t bell_state(void)
{
    SpoolBell bell;
    const int fd = open_in_store(SPOOL_DIRECTORY "/" SPOOL_BELL, O_RDONLY);
    if (fd < 0)
        return 0;
    const bool whole = pread(fd, &bell, sizeof bell, 0) == sizeof bell;
    close(fd);
    return whole && bell.version == SPOOL_VERSION && (bell.state & BELL_SERVING) ? bell.state : 0;
}

static bool directory_lags(void)
{
    const uint32_t state = bell_state();
    return (state & BELL_PLAIN) && (state & (BELL_NEWS | BELL_UNWRITTEN));
}

// Through /proc, because the socket's own path may be too long for an address.
static bool connect_to_engine(int connection)
{
    const int socket_file = open_in_store("socket", O_PATH);
    if (socket_file < 0)
        return false;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", socket_file);
    const bool connected =
        TEMP_FAILURE_RETRY(connect(connection, (struct sockaddr *)&address, sizeof address)) == 0;
    close(socket_file);

    // An engine that was started inside the command must not wait for itself.
    struct ucred peer;
    return connected &&
           getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.pid != getpid();
}

static bool send_text(int connection, const char *text)
{
    const size_t size = strlen(text);
    return TEMP_FAILURE_RETRY(send(connection, text, size, MSG_NOSIGNAL)) == (ssize_t)size;
}

static bool send_escaped(int connection, const char *text)
{
    char escaped[3 * 64 + 1];
    while (*text) {
        for (size_t used = 0; *text && used + 3 < sizeof escaped; used += 3)
            snprintf(escaped + used, 4, "%%%02X", (unsigned char)*text++);
        if (!send_text(connection, escaped))
            return false;
    }
    return true;
}

// Sends a request that ends in an open string, closes it with `text`, and waits for the answer.
static void ask_engine(const char *request, const char *text)
{
    const int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connection < 0)
        return;
    if (connect_to_engine(connection) && send_text(connection, request) &&
        send_escaped(connection, text) && send_text(connection, "\"}\n")) {
        char answer[256];
        ssize_t size;
        do
            size = TEMP_FAILURE_RETRY(recv(connection, answer, sizeof answer, 0));
        while (size > 0 && answer[size - 1] != '\n');
    }
    close(connection);
}

void write_out_all(void)
{
    const int saved_errno = errno;
    if (directory_lags())
        ask_engine("{\"verb\":\"catch-up", "");
    errno = saved_errno;
}

void write_out_directory(const char *path)
{
    const int saved_errno = errno;
    char physical[PATH_MAX];
    if (directory_lags() && physical_path(path, physical) && below_directory(physical))
        ask_engine("{\"verb\":\"catch-up\",\"listing\":\"", below_directory(physical));
    errno = saved_errno;
}

void take_in_dumps(void)
{
    const int saved_errno = errno;
    if (bell_state() & BELL_NEWS)
        ask_engine("{\"verb\":\"drain", "");
    errno = saved_errno;
}
