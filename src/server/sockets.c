#include "server/sockets.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/socket.h"

enum { SOCKET_TYPE = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC };

void emb_address_format(const struct sockaddr *address, socklen_t bytes, char *out,
                        size_t out_bytes)
{
    char host[64] = "unix";
    char port[8] = "0";
    if (address->sa_family != AF_UNIX)
        (void)getnameinfo(address, bytes, host, sizeof host, port, sizeof port,
                          NI_NUMERICHOST | NI_NUMERICSERV);
    (void)snprintf(out, out_bytes, address->sa_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host,
                   port);
}

static emb_status resolve(const char *host, int64_t port, struct addrinfo **found, emb_error *error)
{
    char service[24];
    (void)snprintf(service, sizeof service, "%lld", (long long)EMB_MAX(port, 0));
    struct addrinfo hints = {.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    int code = getaddrinfo(host, service, &hints, found);
    return code ? emb_fail(error, EMB_ERR, "bind %s: %s", host, gai_strerror(code)) : EMB_OK;
}

emb_status emb_host_is_loopback(const char *host, bool *is_loopback, emb_error *error)
{
    struct addrinfo *found;
    EMB_TRY(resolve(host, 0, &found, error));
    *is_loopback = true;
    for (const struct addrinfo *each = found; each; each = each->ai_next)
        *is_loopback &= emb_address_is_loopback(each->ai_addr);
    freeaddrinfo(found);
    return EMB_OK;
}

emb_status emb_bind_tcp(const char *host, int64_t *port, int *fd, char *address,
                        size_t address_bytes, emb_error *error)
{
    const int on = 1;
    struct addrinfo *found;
    EMB_TRY(resolve(host, *port, &found, error));
    union {
        struct sockaddr any;
        struct sockaddr_in6 wide; /* its port is where sockaddr_in's is */
    } bound = {.wide = {0}};
    socklen_t bound_bytes = sizeof bound;
    *fd = socket(found->ai_family, SOCKET_TYPE, 0);
    /* The connections inherit these. Keep-alive probes find clients whose host has vanished. */
    bool done = *fd >= 0 && setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
                setsockopt(*fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on) == 0 &&
                (found->ai_family != AF_INET6 ||
                 setsockopt(*fd, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof on) == 0) &&
                bind(*fd, found->ai_addr, found->ai_addrlen) == 0 &&
                getsockname(*fd, &bound.any, &bound_bytes) == 0;
    if (done) {
        *port = ntohs(bound.wide.sin6_port);
        emb_address_format(&bound.any, bound_bytes, address, address_bytes);
    } else {
        emb_error_set(error, EMB_IO, "cannot listen on %s port %lld: %m", host, (long long)*port);
        close(*fd);
    }
    freeaddrinfo(found);
    return done ? EMB_OK : EMB_IO;
}

static emb_status clear_path(const char *path, const emb_unix_address *address, emb_error *error)
{
    struct stat found;
    if (lstat(path, &found) != 0)
        return EMB_OK;
    if (!S_ISSOCK(found.st_mode))
        return emb_fail(error, EMB_ERR, "unixsocket %s: the file exists, and is no socket", path);
    int probe = socket(AF_UNIX, SOCKET_TYPE, 0);
    bool is_dead =
        probe >= 0 &&
        connect(probe, (const struct sockaddr *)&address->name, sizeof address->name) != 0 &&
        errno == ECONNREFUSED;
    close(probe);
    if (!is_dead)
        return emb_fail(error, EMB_ERR, "unixsocket %s: another server is using it", path);
    unlink(path);
    return EMB_OK;
}

emb_status emb_bind_unix(const char *path, mode_t mode, int *fd, emb_error *error)
{
    emb_unix_address address;
    if (!emb_unix_address_open(path, &address))
        return emb_fail(error, EMB_IO, "unixsocket %s: %m", path);
    emb_status status = clear_path(path, &address, error);
    /* Nobody can connect before it listens, so setting the mode second leaves no gap. */
    if (status == EMB_OK &&
        ((*fd = socket(AF_UNIX, SOCKET_TYPE, 0)) < 0 ||
         bind(*fd, (const struct sockaddr *)&address.name, sizeof address.name) != 0 ||
         chmod(path, mode) != 0)) {
        status = emb_fail(error, EMB_IO, "unixsocket %s: %m", path);
        close(*fd);
    }
    emb_unix_address_close(&address);
    return status;
}
