/* A write to rows, on its way: plan, which makes every check and decision and reserves all memory;
 * journal; then apply, which cannot fail. Live writes and replayed ones take this same path. */
#ifndef EMB_STORE_PLAN_H
#define EMB_STORE_PLAN_H

#include "store/batch.h"
#include "store/table.h"
#include "tensor/update.h"

/* The ids of a push that have no row, in a table with ADMIT. */
typedef struct emb_applicants {
    uint64_t *keys;
    uint32_t *counts;
    size_t count;
    emb_admission grown;
} emb_applicants;

/* The rows that a write evicts. */
typedef struct emb_victims {
    uint32_t *numbers;
    uint64_t *hashes;
    emb_hit *hits;
    size_t count;
} emb_victims;

typedef struct emb_plan {
    emb_session *session;
    emb_table *table;
    emb_record record; /* planning adds its decisions */
    emb_batch batch;
    emb_hit *hits;
    size_t missing;
    emb_update update; /* has a kernel if the record does arithmetic */
    emb_applicants applicants;
    emb_victims victims;
    uint32_t *numbers; /* of the batch's rows; NULL unless the table keeps ages */
    int64_t time_ns;
    int64_t step; /* the table's, after a push */
    int64_t result;
    bool is_idle; /* it is a resend, or changes nothing: there is nothing to journal or apply */
} emb_plan;

/* All under the table's lock. After the first, failed or not, call one of the others. */
emb_status emb_plan_make(emb_plan *self);
void emb_plan_apply(emb_plan *self);
void emb_plan_abandon(emb_plan *self);

static inline void *emb_plan_take(const emb_plan *plan, size_t count, size_t item_bytes)
{
    return emb_scratch_take(&plan->session->scratch, count, item_bytes, &plan->session->error);
}

/* The stages that only a table with limits has. */

/* Takes the ids that are not admitted yet out of the batch. */
emb_status emb_plan_admission(emb_plan *self);
void emb_apply_admission(emb_plan *self);

/* Refuses a batch that could never fit. */
emb_status emb_plan_check_limit(const emb_plan *self);

/* Gives the record its time, and finds room for the missing rows under MAXROWS. */
emb_status emb_plan_eviction(emb_plan *self);

/* Call it once nothing will move any more. */
void emb_plan_find_victims(emb_plan *self);
void emb_abandon_eviction(emb_plan *self);

/* Call it when the rows are written, and all have their numbers. */
void emb_apply_ages(emb_plan *self);

#endif
