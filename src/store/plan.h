/* A write to rows, on its way: plan, which makes every check and decision and reserves all memory;
 * journal; then apply, which cannot fail. Live writes and replayed ones take this same path. */
#ifndef EMB_STORE_PLAN_H
#define EMB_STORE_PLAN_H

#include "store/batch.h"
#include "store/table.h"
#include "tensor/update.h"

typedef struct emb_plan {
    emb_session *session;
    emb_table *table;
    emb_record record; /* planning adds its decisions */
    emb_batch batch;
    emb_hit *hits;
    size_t missing;
    emb_update update; /* has a kernel if the record does arithmetic */
    int64_t result;
    bool is_idle; /* it is a resend, or changes nothing: there is nothing to journal or apply */
} emb_plan;

/* All under the table's lock. After the first, failed or not, call one of the others. */
emb_status emb_plan_make(emb_plan *plan);
void emb_plan_apply(emb_plan *plan);
void emb_plan_abandon(emb_plan *plan);

#endif
