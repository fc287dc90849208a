#include "client/dial.h"

#include <errno.h>
#include <fcntl.h>
#include <hiredis.h>
#include <poll.h>

#include "base/socket.h"

static emb_status cannot_connect(emb_error *error, const char *cause)
{
    return emb_fail(error, EMB_IO, "cannot connect: %s", cause);
}

static emb_status adopt(redisContext *context, emb_socket *socket, emb_error *error)
{
    if (!context)
        return emb_fail(error, EMB_OOM, "no memory for a connection");
    if (context->err) {
        emb_status status = cannot_connect(error, context->errstr);
        redisFree(context);
        return status;
    }
    (void)fcntl(context->fd, F_SETFD, FD_CLOEXEC);
    if (context->connection_type == REDIS_CONN_TCP)
        (void)redisEnableKeepAlive(context);
    emb_socket_replace(socket, redisFreeKeepFd(context));
    return EMB_OK;
}

static emb_status dial_unix(const char *path, emb_socket *socket, emb_error *error)
{
    emb_unix_address address;
    if (!emb_unix_address_open(path, &address))
        return cannot_connect(error, strerror(errno));
    emb_status status = adopt(redisConnectUnixNonBlock(address.name.sun_path), socket, error);
    emb_unix_address_close(&address);
    return status;
}

static emb_status dial_tcp(const emb_address *address, emb_deadline *deadline, emb_socket *socket,
                           emb_error *error)
{
    short ready;
    int cause = 0;
    EMB_TRY(adopt(redisConnectNonBlock(address->place, address->port), socket, error));
    EMB_TRY(emb_deadline_poll(deadline, socket->descriptor, POLLOUT, &ready, error));
    (void)getsockopt(socket->descriptor, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof cause});
    return cause ? cannot_connect(error, strerror(cause)) : EMB_OK;
}

emb_status emb_dial(const emb_address *address, emb_deadline *deadline, emb_socket *socket,
                    emb_error *error)
{
    if (!address->place)
        return emb_fail(error, EMB_ERR, "the client was given no valid address");
    EMB_TRY(address->port ? dial_tcp(address, deadline, socket, error)
                          : dial_unix(address->place, socket, error));
    struct sockaddr_storage peer = {0};
    (void)getpeername(socket->descriptor, (struct sockaddr *)&peer, &(socklen_t){sizeof peer});
    emb_socket_tune(socket->descriptor, (struct sockaddr *)&peer);

    /* Blocking in the receive itself spares each reply a poll. */
    int timeout_ms = deadline->options->timeout_ms;
    int tick_ms = timeout_ms < 0 ? EMB_TICK_MS : EMB_MIN(timeout_ms, EMB_TICK_MS);
    struct timeval tick = {.tv_usec = tick_ms * 1000};
    if (setsockopt(socket->descriptor, SOL_SOCKET, SO_RCVTIMEO, &tick, sizeof tick) != 0 ||
        fcntl(socket->descriptor, F_SETFL, 0) != 0)
        return cannot_connect(error, strerror(errno));
    return EMB_OK;
}
