/* Answers lookups from shared memory, as far as that goes. */
#ifndef EMB_CLIENT_LOCAL_H
#define EMB_CLIENT_LOCAL_H

#include "client/client.h"

/* What is left for the server: the ids from `done` on, and the `missing` ones before it. */
typedef struct emb_local_progress {
    size_t done;
    size_t missing;
    const uint8_t *found; /* 0 for each missing id; valid until the client's next local read */
} emb_local_progress;

/* Leaves it all to the server if there is no mapping. The same goes while the client has a write
 * to the table in flight, unless the caller `may_wait` for that. */
emb_status emb_local_read(const emb_lookup *lookup, bool may_wait, emb_local_progress *progress);

/* Gives the handle a view and its epoch, if one can be had now. A dim of 0 accepts any. */
emb_status emb_local_locate(emb_table_handle *table);

/* Whether the table that `view` was located for, in the link's region of `epoch`, still has its
 * name on a live server. */
bool emb_local_view_holds(emb_client *client, const emb_view *view, uint64_t epoch);

#endif
