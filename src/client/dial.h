/* Opens a socket to a server. */
#ifndef EMB_CLIENT_DIAL_H
#define EMB_CLIENT_DIAL_H

#include "client/address.h"
#include "client/deadline.h"
#include "client/process.h"

/* The socket is close-on-exec and blocking, but a receive gives up with EAGAIN after a tick.
 * After a failure it may be left open. */
emb_status emb_dial(const emb_address *address, emb_deadline *deadline, emb_socket *socket,
                    emb_error *error);

#endif
