/* Stands between the calls and a Redis or Valkey cluster, as if that were one server. It takes a
 * command's words, splits them among the table's partitions, and joins their replies. */
#ifndef EMB_CLIENT_CLUSTER_CLUSTER_H
#define EMB_CLIENT_CLUSTER_CLUSTER_H

#include "client/link.h"

typedef struct emb_cluster emb_cluster;

/* `seed` is a link to any of its nodes, and must outlive it. Free it after a failure too. */
emb_status emb_cluster_open(const emb_link *seed, emb_cluster **cluster, emb_error *error);

/* Takes NULL. Call it before freeing the requests that were started. */
void emb_cluster_free(emb_cluster *cluster);

/* Sends the command on behalf of `request`, which has its sinks set and is not encoded. Long words
 * must stay until it has ended, which it may do at once. */
void emb_cluster_start(emb_cluster *cluster, emb_request *request, const emb_bytes *words,
                       size_t count);

/* Returns once `request` has ended. */
void emb_cluster_finish(emb_cluster *cluster, emb_request *request);

/* Closes every connection, and ends every request with `cause`. */
void emb_cluster_abandon(emb_cluster *cluster, const emb_error *cause);

#endif
