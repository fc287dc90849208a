#include "server/listen.h"

#include <errno.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <unistd.h>

#include "base/socket.h"
#include "server/crew.h"
#include "server/log.h"
#include "server/metrics.h"
#include "server/sockets.h"

static void on_accept(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *peer,
                      int peer_bytes, void *context)
{
    (void)listener;
    static const char too_many[] = "-ERR max number of clients reached\r\n";
    emb_server *server = context;
    if (server->client_count >= server->settings.maxclients) {
        server->connections_rejected++;
        (void)send(fd, too_many, strlen(too_many), MSG_NOSIGNAL);
        close(fd);
        return;
    }
    char address[EMB_ADDRESS_BYTES];
    emb_address_format(peer, (socklen_t)peer_bytes, address, sizeof address);
    emb_socket_tune(fd, peer);
    emb_connection *connection =
        emb_connection_new(server, fd, peer->sa_family == AF_UNIX, address);
    if (connection)
        emb_crew_adopt(server->crew, connection);
}

static void on_rested(evutil_socket_t fd, short what, void *listener)
{
    (void)fd;
    (void)what;
    evconnlistener_enable(listener);
}

/* With no descriptor to be had, the socket stays readable, and trying again at once would spin. */
static void on_accept_error(struct evconnlistener *listener, void *context)
{
    (void)context;
    static const struct timeval rest = {.tv_usec = 250000};
    emb_log(EMB_WARNING, "cannot accept a connection: %m");
    if (event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, on_rested, listener,
                        &rest) == 0)
        evconnlistener_disable(listener);
}

/* With `http`, the connections are its own. */
static emb_status adopt(emb_listeners *listeners, int fd, struct evhttp *http, emb_error *error)
{
    emb_server *server = listeners->server;
    struct evconnlistener *listener =
        evconnlistener_new(server->base, on_accept, server,
                           LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, SOMAXCONN, fd);
    /* It is enabled already, but libevent does not tell if that failed. */
    if (!listener || (http && !evhttp_bind_listener(http, listener)) ||
        evconnlistener_enable(listener) != 0)
        return emb_fail(error, EMB_IO, "cannot listen: %m");
    evconnlistener_set_error_cb(listener, on_accept_error);
    if (!http)
        listeners->all[listeners->count++] = listener;
    return EMB_OK;
}

static void describe(emb_listeners *listeners, const char *kind, const char *where)
{
    size_t used = strlen(listeners->description);
    (void)snprintf(listeners->description + used, sizeof listeners->description - used, "%s%s=%s",
                   used ? " " : "", kind, where);
}

static emb_status open_tcp(emb_listeners *listeners, int64_t *port, struct evhttp *http,
                           emb_error *error)
{
    for (const char *const *host = listeners->server->settings.bind; *host; host++) {
        char address[EMB_ADDRESS_BYTES];
        int fd;
        EMB_TRY(emb_bind_tcp(*host, port, &fd, address, sizeof address, error));
        EMB_TRY(adopt(listeners, fd, http, error));
        describe(listeners, http ? "metrics" : "tcp", address);
    }
    return EMB_OK;
}

emb_status emb_listeners_check(const emb_settings *settings, emb_error *error)
{
    for (const char *const *host = settings->bind; *host; host++) {
        bool is_loopback;
        EMB_TRY(emb_host_is_loopback(*host, &is_loopback, error));
        if (!is_loopback && !settings->requirepass)
            return emb_fail(error, EMB_ERR,
                            "bind %s would let other hosts in without a password; set requirepass",
                            *host);
    }
    return EMB_OK;
}

emb_status emb_listeners_open(emb_listeners *listeners, emb_server *server, emb_error *error)
{
    emb_settings *settings = &server->settings;
    listeners->server = server;
    if (settings->port)
        EMB_TRY(open_tcp(listeners, &settings->port, NULL, error));
    else
        describe(listeners, "tcp", "off");

    if (settings->unixsocket) {
        int fd;
        EMB_TRY(emb_bind_unix(settings->unixsocket, (mode_t)settings->unixsocketperm, &fd, error));
        listeners->made_socket_file = true;
        EMB_TRY(adopt(listeners, fd, NULL, error));
    }
    describe(listeners, "unix", settings->unixsocket ? settings->unixsocket : "off");

    if (!settings->metrics_port)
        return EMB_OK;
    listeners->http = emb_metrics_new(server);
    if (!listeners->http)
        return emb_fail(error, EMB_OOM, "out of memory");
    return open_tcp(listeners, &settings->metrics_port, listeners->http, error);
}

void emb_listeners_close(emb_listeners *listeners)
{
    if (listeners->made_socket_file)
        unlink(listeners->server->settings.unixsocket);
    for (size_t i = 0; i < listeners->count; i++)
        evconnlistener_free(listeners->all[i]);
    if (listeners->http)
        evhttp_free(listeners->http);
}
