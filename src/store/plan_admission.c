/* ADMIT's part in a push: the ids that have not occurred often enough are counted, and left out. */
#include "store/plan.h"

static bool take_arrays(emb_plan *self)
{
    emb_applicants *applicants = &self->applicants;
    applicants->keys = emb_plan_take(self, self->missing, sizeof *applicants->keys);
    applicants->counts = emb_plan_take(self, self->batch.ids.count, sizeof *applicants->counts);
    return applicants->keys && applicants->counts;
}

/* Fills in the applicants, with the counts that this push brings them to. */
static emb_status count_applicants(emb_plan *self)
{
    const emb_batch *batch = &self->batch;
    emb_applicants *applicants = &self->applicants;
    int64_t *ids = emb_plan_take(self, self->missing, sizeof *ids);
    if (!ids || !take_arrays(self))
        return EMB_OOM;
    uint32_t *counts = memset(applicants->counts, 0, batch->ids.count * sizeof *counts);
    for (size_t i = 0; i < batch->given; i++)
        counts[batch->entries[i]]++;
    size_t count = 0;
    for (size_t i = 0; i < batch->ids.count; i++) {
        if (self->hits[i].row)
            continue;
        ids[count] = batch->ids.at[i];
        counts[count++] = counts[i];
    }
    emb_admission_keys((emb_ids){ids, count}, applicants->keys);
    for (size_t i = 0; i < count; i++)
        counts[i] += emb_admission_count(self->table, applicants->keys, i, count);
    applicants->count = count;
    return EMB_OK;
}

static emb_status decide(emb_plan *self)
{
    const emb_applicants *applicants = &self->applicants;
    emb_bytes *verdicts = &self->record.parts[EMB_PART_ADMITTED];
    if (verdicts->data && verdicts->size != applicants->count)
        return emb_fail(&self->session->error, EMB_ERR,
                        "a record decides on %zu new ids, but has %zu", verdicts->size,
                        applicants->count);
    if (verdicts->data)
        return EMB_OK;
    char *admitted = emb_plan_take(self, applicants->count, 1);
    if (!admitted)
        return EMB_OOM;
    for (size_t i = 0; i < applicants->count; i++)
        admitted[i] = (char)(applicants->counts[i] >= self->table->spec.limits.admit);
    *verdicts = (emb_bytes){admitted, applicants->count};
    return EMB_OK;
}

/* Returns how many it left out. */
static size_t leave_out_the_rest(emb_plan *self)
{
    emb_batch *batch = &self->batch;
    const char *admitted = self->record.parts[EMB_PART_ADMITTED].data;
    int64_t *ids = (int64_t *)batch->ids.at; /* the batch's own */
    size_t kept = 0;
    for (size_t i = 0; i < batch->ids.count; i++) {
        if (!self->hits[i].row && !*admitted++)
            continue;
        ids[kept] = ids[i];
        batch->hashes[kept] = batch->hashes[i];
        batch->inputs[kept] = batch->inputs[i];
        self->hits[kept++] = self->hits[i];
    }
    size_t left_out = batch->ids.count - kept;
    batch->ids.count = kept;
    self->missing -= left_out;
    return left_out;
}

emb_status emb_plan_admission(emb_plan *self)
{
    EMB_TRY(count_applicants(self));
    EMB_TRY(decide(self));
    return emb_admission_grow(self->table, leave_out_the_rest(self), &self->applicants.grown,
                              &self->session->error);
}

void emb_apply_admission(emb_plan *self)
{
    emb_applicants *applicants = &self->applicants;
    const char *admitted = self->record.parts[EMB_PART_ADMITTED].data;
    emb_admission_adopt(self->table, &applicants->grown);
    for (size_t i = 0; i < applicants->count; i++)
        emb_admission_set(self->table, applicants->keys[i],
                          admitted[i] ? 0
                                      : EMB_MIN(applicants->counts[i], (uint32_t)EMB_MAX_ADMIT));
}
