/* One table of `embstore sync`. It is first copied to a staged table on the target; once that has
 * been swapped in, changes go straight to it. */
#ifndef EMB_CLI_MIRROR_H
#define EMB_CLI_MIRROR_H

#include "cli/remote.h"

typedef struct emb_route {
    emb_remote source, target;
    const emb_dtype *wanted; /* what float tables are converted to, or NULL */
    emb_scratch memory;      /* for one page */
    uint64_t sent;           /* rows and deletions */
} emb_route;

typedef enum emb_phase {
    EMB_PHASE_NEW,     /* nothing is copied, or what was is of no use */
    EMB_PHASE_COPYING, /* the staged table is incomplete */
    EMB_PHASE_COPIED,  /* it is ready to be swapped in */
    EMB_PHASE_LIVE
} emb_phase;

/* Starts as zeros, with `name` and `current_at_us` set. */
typedef struct emb_mirror {
    struct emb_mirror *next;
    char name[EMB_MAX_NAME_BYTES + 1];
    char staged[EMB_MAX_NAME_BYTES + 1];
    emb_phase phase;
    bool is_current;       /* the last page was up to date */
    bool is_missing;       /* the source has no such table */
    bool lacks_room;       /* its last turn ended as the target had no memory or disk for it */
    int64_t rest_us;       /* the pause after its last copy that did not fit; 0 once one has */
    int64_t rest_ends_us;  /* it gets no turn before this time */
    int64_t read_at_us;    /* the copy has all that the source had at this time */
    int64_t current_at_us; /* and the target's readers see all that it had at this one */
    int64_t instance;      /* of the live table on the target */
    emb_table_handle *from, *to;
    emb_cursor cursor;
} emb_mirror;

/* Begins the copy, or sends a bounded amount of it or of the changes. EMB_RESYNC means that the
 * mirror is new again; EMB_NOTABLE, that the source has no such table. */
emb_status emb_mirror_advance(emb_mirror *self, emb_route *route);

/* Swaps in the list's `count` complete copies together. They are then live, or else new. */
emb_status emb_mirrors_swap_in(emb_mirror *mirrors, size_t count, emb_route *route);

#endif
