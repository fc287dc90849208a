/* Following a table: which rows have changed since a cursor, and whether a name still means the
 * same table.
 *
 * A table keeps a history only while somebody follows it: the ids of its latest writes, as many as
 * it has rows and a million at least. Writers only append to that, and followers do the rest. */
#ifndef EMB_STORE_CHANGES_H
#define EMB_STORE_CHANGES_H

#include "store/store.h"
#include "tensor/convert.h"

/* All zeros is the start, from which every row counts as changed. */
typedef struct emb_bookmark {
    uint64_t table;     /* whose history it is in */
    uint64_t position;  /* in that history */
    uint64_t round_end; /* up to here, ids that come again later are already marked */
    uint64_t scan;      /* not 0 while the first copy is under way */
} emb_bookmark;

typedef struct emb_delta {
    emb_ids ids;
    emb_matrix rows; /* as they are stored */
    emb_ids deleted;
    bool is_current; /* no write that ended before the call is still to come */
} emb_delta;

/* Gives up to `most` distinct ids in the session's scratch, and moves the bookmark on. They are
 * none only if `is_current`. Fails with EMB_RESYNC rather than leave a gap. */
emb_status emb_table_changes(emb_session *session, emb_table *table, emb_bookmark *bookmark,
                             size_t most, emb_delta *delta);

typedef struct emb_version {
    uint64_t instance; /* see emb_instance_of */
    uint64_t writes;   /* moves with every change to that instance */
} emb_version;

/* The instances are those of one moment. */
emb_status emb_store_versions(emb_session *session, const emb_bytes *names, size_t count,
                              emb_version *versions);

#endif
