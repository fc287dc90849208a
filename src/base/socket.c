#include "base/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool emb_unix_address_open(const char *path, emb_unix_address *address)
{
    *address = (emb_unix_address){.name.sun_family = AF_UNIX, .folder_fd = -1};
    char *name = address->name.sun_path;
    const int room = sizeof address->name.sun_path;
    if (snprintf(name, room, "%s", path) < room)
        return true;
    const char *slash = strrchr(path, '/');
    char folder[PATH_MAX];
    errno = ENAMETOOLONG;
    if (!slash || snprintf(folder, sizeof folder, "%.*s/", (int)(slash - path), path) >= PATH_MAX ||
        (address->folder_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
        return false;
    if (snprintf(name, room, "/proc/self/fd/%d%s", address->folder_fd, slash) < room)
        return true;
    emb_unix_address_close(address);
    errno = ENAMETOOLONG;
    return false;
}

void emb_unix_address_close(const emb_unix_address *address)
{
    if (address->folder_fd >= 0)
        close(address->folder_fd);
}

bool emb_address_is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return address->sa_family == AF_INET &&
           ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

void emb_socket_tune(int fd, const struct sockaddr *peer)
{
    const int on = 1;
    const int buffer_bytes = 4 << 20;
    if (peer->sa_family == AF_UNIX) {
        /* Unlike TCP's, this buffer does not grow by itself. */
        (void)setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &buffer_bytes, sizeof buffer_bytes);
        return;
    }
    (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    /* BBR paces its sends, and on loopback there is no congestion to avoid. */
    if (emb_address_is_loopback(peer))
        (void)setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
}
