/* Pooled lookups without a lock, with the guarantees of view/read.h: each id counts once, with a
 * whole row or its initial value. The bits depend on those rows and their order alone. */
#ifndef EMB_VIEW_POOLING_H
#define EMB_VIEW_POOLING_H

#include "tensor/pool.h"
#include "view/read.h"

typedef struct emb_pooled_read {
    emb_ids ids;
    emb_bags bags;
    void *rows;      /* receives a row per bag, at any address */
    emb_dtype dtype; /* of `rows` */
    uint8_t *found;  /* if not NULL, receives 1 or 0 per id */
    bool needs_all;  /* a missing id ends the read with EMB_READ_BUSY */
    /* Where the read stands. Start at 0; after EMB_READ_BUSY, another call goes on from here. */
    size_t done_bags;
    size_t missing;
} emb_pooled_read;

/* Needs memory for a few rows, however large the bags are. */
emb_read_end emb_view_pool(const emb_view *view, emb_pooled_read *read, emb_scratch *scratch,
                           emb_error *error);

#endif
