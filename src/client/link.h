/* A connection to one server that mends itself: it connects, authenticates and maps when needed,
 * and sends again whatever may safely run twice. */
#ifndef EMB_CLIENT_LINK_H
#define EMB_CLIENT_LINK_H

#include "client/address.h"
#include "client/channel.h"
#include "view/layout.h"

typedef struct emb_link {
    emb_options options; /* with the defaults filled in */
    emb_address address; /* with the password to use, wherever it came from */
    bool was_open;       /* until then, a refused connection is not tried again */
    bool in_transaction; /* the server holds a MULTI, which a new connection would lack */
    bool is_corked;      /* see emb_cork() */

    emb_region region;     /* all zeros unless mapped */
    uint64_t region_epoch; /* changes with `region` */
    emb_error why_unmapped;

    emb_channel channel;
} emb_link;

/* Connects. `link` starts as all zeros, must not move, and must be freed after a failure too. */
emb_status emb_link_open(emb_link *link, const char *address, const emb_options *options,
                         emb_error *error);

/* The two halves of that. The second tries once; close the channel if it fails. */
emb_status emb_link_prepare(emb_link *link, const char *address, const emb_options *options,
                            emb_error *error);
emb_status emb_link_connect(emb_link *link, emb_deadline *deadline, emb_error *error);

void emb_link_free(emb_link *link);

/* Queues an encoded request. It must stay until it has ended. */
void emb_link_add(emb_link *link, emb_request *request);

/* Returns once `request` has reached the goal, or has ended with an error. A timeout ends every
 * request in the queue, and closes the socket, so no late reply can be taken for another's. */
void emb_link_run(emb_link *link, const emb_request *request, emb_goal goal);

/* Closes the socket, and ends every request in the queue with `cause`. */
void emb_link_abandon(emb_link *link, const emb_error *cause);

/* Whether there is a mapping, and its server lives. Lets a dead server's memory go. */
bool emb_link_check_region(emb_link *link);

#endif
