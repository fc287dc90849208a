/* A record of row writes made ready for the table: checked, converted, hashed, and with one entry
 * for each distinct id. This is all done before the table's lock is taken. */
#ifndef EMB_STORE_BATCH_H
#define EMB_STORE_BATCH_H

#include "store/store.h"

typedef struct emb_batch {
    emb_ids ids; /* distinct, in the order that they first came */
    uint64_t *hashes;
    size_t given;      /* ids in the record */
    uint32_t *entries; /* for each of those, its place in `ids` */
    /* By id. To set: the last row given, in the table's dtype. To merge or push: the sum of those
     * given, in its work dtype. These point into the record wherever they can. */
    const char **inputs;
    bool is_narrow;      /* they are integers in the table's dtype instead */
    const char **states; /* NULL unless the record has them */
    double scale;
    size_t overflows; /* in summing duplicates */
    bool has_mark;
    emb_mark mark;
} emb_batch;

/* The batch lives in the session's scratch and in the record. */
emb_status emb_batch_prepare(emb_session *session, const emb_table *table, const emb_record *record,
                             emb_batch *batch);

#endif
