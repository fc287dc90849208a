/* A table's memory of its most recent writers, which makes a resend safe. Under the table's lock.
 */
#ifndef EMB_STORE_ONCE_H
#define EMB_STORE_ONCE_H

#include "store/store.h"

enum { EMB_MAX_WRITERS = 65536 };

/* A writer's last write, and what it was answered. Snapshots hold these as they are. */
typedef struct emb_receipt {
    emb_mark mark;
    int64_t result;
} emb_receipt;

enum { EMB_RECEIPT_WORDS = sizeof(emb_receipt) / sizeof(int64_t) };

typedef struct emb_once {
    struct emb_once_writer *by_name;
    struct emb_once_writer *by_age;   /* the one that wrote longest ago comes first */
    struct emb_once_writer *unproven; /* made by a check, and not yet committed */
} emb_once;

/* Sets `repeat` to the earlier receipt if this is a resend, and refuses a mark that is out of
 * order. Otherwise it makes room, and one of the two calls below must follow. */
emb_status emb_once_check(emb_table *table, const emb_mark *mark, const emb_receipt **repeat,
                          emb_error *error);
void emb_once_commit(emb_table *table, const emb_receipt *receipt);
void emb_once_abandon(emb_table *table);

size_t emb_once_count(const emb_table *table);

/* Copies them all, oldest first. */
void emb_once_copy(const emb_table *table, emb_receipt *receipts);
void emb_once_free(emb_table *table);

#endif
