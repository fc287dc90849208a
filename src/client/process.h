/* What the clients of a process share: one lock, and the list of their sockets.
 *
 * A forked child closes its copies of those sockets at once. So it can never read its parent's
 * replies, nor keep a connection open that the parent has left. */
#ifndef EMB_CLIENT_PROCESS_H
#define EMB_CLIENT_PROCESS_H

#include <stdbool.h>

typedef struct emb_socket {
    int descriptor; /* -1 while closed */
    bool forked;    /* set in a child; the owner clears it */
    struct emb_socket *prev, *next;
} emb_socket;

/* fork() waits for this lock, so a child finds whole whatever it guards. */
void emb_process_lock(void);
void emb_process_unlock(void);

/* The socket starts closed, and must stay at its address until it is unregistered. */
void emb_socket_register(emb_socket *socket);
void emb_socket_unregister(emb_socket *socket);

/* Closes the socket's descriptor, and takes over `descriptor`, which may be -1. */
void emb_socket_replace(emb_socket *socket, int descriptor);

#endif
