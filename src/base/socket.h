/* What both ends of a connection do alike. */
#ifndef EMB_BASE_SOCKET_H
#define EMB_BASE_SOCKET_H

#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

/* A Unix socket's address. A path too long for one is reached through its folder's descriptor. */
typedef struct emb_unix_address {
    struct sockaddr_un name;
    int folder_fd;
} emb_unix_address;

/* False with errno set. The name is good until the address is closed. */
bool emb_unix_address_open(const char *path, emb_unix_address *address);
void emb_unix_address_close(const emb_unix_address *address);

bool emb_address_is_loopback(const struct sockaddr *address);

/* Sets a connected socket up for large batches, as far as the kernel allows. */
void emb_socket_tune(int fd, const struct sockaddr *peer);

#endif
