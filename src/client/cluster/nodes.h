/* The servers of a cluster, and which of them has each slot. The map may be out of date: a server
 * then redirects, or is found to be gone. */
#ifndef EMB_CLIENT_CLUSTER_NODES_H
#define EMB_CLIENT_CLUSTER_NODES_H

#include "client/link.h"

enum { EMB_SLOT_COUNT = 16384 };

/* Connected when it is first needed, and kept as long as the client. */
typedef struct emb_node {
    struct emb_node *next;
    bool is_importing; /* ASK led here, so it has work though it may have no slot yet */
    emb_link link;
} emb_node;

typedef struct emb_nodes {
    const emb_link *seed; /* has the options and the password */
    emb_node *all;
    emb_node *owners[EMB_SLOT_COUNT]; /* never NULL: a node that lacks the slot says so */
} emb_nodes;

unsigned emb_key_slot(emb_bytes key);

/* Learns the map from the seed's address. Free `nodes` after a failure too. */
emb_status emb_nodes_open(emb_nodes *nodes, const emb_link *seed, emb_error *error);
void emb_nodes_free(emb_nodes *nodes);

/* Finds or adds the node at HOST:PORT. An empty host is that of the node which said so. */
emb_status emb_nodes_at(emb_nodes *nodes, const emb_node *speaker, emb_bytes host, int64_t port,
                        emb_node **node, emb_error *error);

/* The first slot that the node has, or EMB_SLOT_COUNT. */
unsigned emb_nodes_slot_of(const emb_nodes *nodes, const emb_node *node);

/* Asks one node after another for the map, until one answers. */
emb_status emb_nodes_refresh(emb_nodes *nodes, emb_deadline *deadline, emb_error *error);

/* Returns once `request`, which is in the node's queue, has reached the goal or ended. If the
 * connection fails, the deadline passes, or the node is silent and has lost its slots, all of its
 * queue ends with the error. Nothing is sent again. */
void emb_nodes_drive(emb_nodes *nodes, emb_node *node, const emb_request *request, emb_goal goal,
                     emb_deadline *deadline);

/* Sends what is queued for any node. With `more_follows`, a little of it may wait. */
void emb_nodes_send(emb_nodes *nodes, bool more_follows, emb_deadline *deadline);

/* Closes every connection, and ends its queue with `cause`. */
void emb_nodes_abandon(emb_nodes *nodes, const emb_error *cause);

#endif
