/* Looks rows up without a lock. The server and its same-host clients run this same code.
 *
 * A row is never torn and never another id's, and a read sees every write that ended before it
 * began. Under a busy writer, a read gives up after a few tries rather than spin. */
#ifndef EMB_VIEW_READ_H
#define EMB_VIEW_READ_H

#include "base/scratch.h"
#include "tensor/compute.h"
#include "view/layout.h"

/* A reader's handle on a table: plain data. */
typedef struct emb_view {
    emb_region region;
    const emb_descriptor *descriptor;
    uint64_t binding; /* what the descriptor's must be; or 0, for a caller that pins the table */
} emb_view;

typedef enum emb_read_end {
    EMB_READ_DONE,
    EMB_READ_FAILED, /* see the error */
    EMB_READ_BUSY,   /* a writer kept getting in the way: ask the server, which can take the lock */
    EMB_READ_GONE    /* the name no longer means this table */
} emb_read_end;

/* What a missing id's row is filled with. */
typedef enum emb_fill {
    EMB_FILL_INIT, /* its initial value; an error if the table has no initializer */
    EMB_FILL_ZEROS,
    EMB_FILL_NOTHING /* the caller will; the row's contents are undefined */
} emb_fill;

typedef struct emb_read {
    emb_ids ids;
    void *rows;      /* receives a row per id, at any address; NULL to learn only which exist */
    emb_dtype dtype; /* of `rows`; fractions are rounded on the way to an integer dtype */
    emb_fill fill;
    uint8_t *found; /* if not NULL, receives 1 or 0 per id */
    /* If set, `rows` receives in place of each row its dot product with the next of these. Both are
     * in the work dtype of a table of floats or q8, and `found` is not filled. */
    emb_strided dot_with;
    /* Where the read stands. Start at 0; after EMB_READ_BUSY, another call goes on from here. */
    size_t done;
    size_t missing;
} emb_read;

emb_read_end emb_view_read(const emb_view *view, emb_read *read, emb_scratch *scratch,
                           emb_error *error);

/* Copies the table's dtype, dim, initializer and seed. Never EMB_READ_FAILED. */
emb_read_end emb_view_recipe(const emb_view *view, emb_row_recipe *recipe);

/* The error for a missing id where an initial value is needed and the table has no initializer. */
emb_status emb_no_initial_value(int64_t id, emb_error *error);

#endif
