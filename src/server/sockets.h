/* Makes the sockets that the server listens on. They are bound and non-blocking, and not yet
 * listening. */
#ifndef EMB_SERVER_SOCKETS_H
#define EMB_SERVER_SOCKETS_H

#include <sys/socket.h>
#include <sys/types.h>

#include "base/error.h"

/* `HOST:PORT`, or `unix:0`. */
void emb_address_format(const struct sockaddr *address, socklen_t bytes, char *out,
                        size_t out_bytes);

emb_status emb_host_is_loopback(const char *host, bool *is_loopback, emb_error *error);

/* A negative `port` becomes a free one. `address` receives where the socket is. */
emb_status emb_bind_tcp(const char *host, int64_t *port, int *fd, char *address,
                        size_t address_bytes, emb_error *error);

/* The path may be of any length. It replaces a dead server's socket, and nothing else. */
emb_status emb_bind_unix(const char *path, mode_t mode, int *fd, emb_error *error);

#endif
