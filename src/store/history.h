/* The ids that a followed table's latest writes changed, in order. Under the table's lock. */
#ifndef EMB_STORE_HISTORY_H
#define EMB_STORE_HISTORY_H

#include "store/store.h"

/* So that a page fits in 32 KiB. */
enum { EMB_HISTORY_PAGE_IDS = 62 * 64 };

typedef struct emb_history_page {
    struct emb_history_page *prev, *next;
    uint64_t first;                                 /* the position of ids[0] */
    uint64_t superseded[EMB_HISTORY_PAGE_IDS / 64]; /* a follower saw that the id comes again */
    int64_t ids[EMB_HISTORY_PAGE_IDS];
} emb_history_page;

/* All zeros keeps nothing. */
typedef struct emb_history {
    emb_history_page *pages; /* oldest first; NULL while nobody follows */
    emb_history_page *last_found;
    uint64_t end;            /* never goes back */
    uint64_t followed_until; /* no cursor is beyond this */
} emb_history;

/* Begins the history unless there is one, and keeps it until all that it has now is too old. */
emb_status emb_history_follow(emb_table *table, emb_error *error);

/* For a table that has a history. Without memory for more, the oldest ids make way. */
void emb_history_add(emb_table *table, emb_ids ids);

/* The page that has `position`, or will have it next; NULL if that is too old or yet to come. */
emb_history_page *emb_history_find(emb_history *history, uint64_t position);

void emb_history_free(emb_table *table);

#endif
