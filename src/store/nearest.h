/* The rows nearest to some queries, by an exact scan of the slabs in place.
 *
 * The scan goes piece by piece, and holds the table's lock for at most one piece at a time. It
 * never scores a torn row, and a row that exists throughout is scored exactly once. */
#ifndef EMB_STORE_NEAREST_H
#define EMB_STORE_NEAREST_H

#include "store/store.h"

enum { EMB_MAX_QUERIES = 4096, EMB_MAX_NEIGHBOURS = 1 << 24 };

typedef struct emb_neighbour {
    int64_t id;
    double score; /* a finite value of the table's work dtype */
} emb_neighbour;

typedef struct emb_search {
    const void *queries; /* finite, in the table's work dtype, at any address */
    size_t query_count;
    emb_metric metric;
    size_t k;
    const int64_t *excluded; /* an id to leave out, or NULL */
    /* The result, in the session's scratch: `found` for each query, the best first and of equals
     * the lower id. The next query's begin `room` further on. */
    emb_neighbour *neighbours;
    size_t found, room;
} emb_search;

/* For a table of floats or q8. A vector of zeros has a cosine of 0 with any other. */
emb_status emb_table_nearest(emb_session *session, emb_table *table, emb_search *search);

#endif
