#include "store/plan.h"

#include <inttypes.h>

static void find_rows(emb_plan *self)
{
    self->missing = emb_index_find(self->table, self->batch.ids, self->batch.hashes, self->hits);
}

static emb_status check_initializer(const emb_plan *self)
{
    if (self->record.kind == EMB_RECORD_SET || self->table->spec.recipe.init.kind != EMB_INIT_NONE)
        return EMB_OK;
    size_t first = 0;
    while (self->hits[first].row)
        first++;
    return emb_no_initial_value(self->batch.ids.at[first], &self->session->error);
}

static emb_status check_integer_sums(const emb_plan *self)
{
    const emb_row_recipe *recipe = &self->table->spec.recipe;
    emb_error *error = &self->session->error;
    char *fresh = emb_scratch_take(&self->session->scratch, recipe->dim, sizeof(int64_t), error);
    if (!fresh)
        return EMB_OOM;
    const emb_lookahead ahead = emb_lookahead_for(self->table->lens.shape.stride_bytes);
    for (size_t i = 0; i < self->batch.ids.count; i++) {
        emb_prefetch_rows(ahead, self->hits, i, self->batch.ids.count);
        char *row = self->hits[i].row;
        int64_t id = self->batch.ids.at[i];
        if (!row)
            emb_init_row(recipe, id, fresh);
        if (!emb_update_fits(&self->update, row ? emb_row_values(row) : fresh,
                             self->batch.inputs[i]))
            return emb_fail(error, EMB_ERR, "the sum for id %" PRId64 " would overflow %s", id,
                            emb_dtypes[recipe->dtype].name);
    }
    return EMB_OK;
}

static void begin_update(emb_plan *self)
{
    const emb_row_recipe *recipe = &self->table->spec.recipe;
    self->update = (emb_update){.dtype = recipe->dtype,
                                .dim = recipe->dim,
                                .scale = self->batch.scale,
                                .seed = recipe->seed,
                                .writes = self->table->updates,
                                .is_narrow = self->batch.is_narrow};
}

static emb_status plan_merge(emb_plan *self)
{
    begin_update(self);
    emb_update_as_merge(&self->update);
    return emb_dtypes[self->update.dtype].is_float ? EMB_OK : check_integer_sums(self);
}

static emb_status plan_push(emb_plan *self)
{
    const emb_spec *spec = &self->table->spec;
    emb_error *error = &self->session->error;
    emb_optimizer optimizer = spec->optimizer;
    EMB_TRY(emb_record_read(&self->record, EMB_PART_LR, &optimizer.knobs[EMB_KNOB_LR],
                            sizeof(double), error));
    EMB_TRY(emb_optimizer_check(&optimizer, error));
    int64_t step = spec->step < INT64_MAX ? spec->step + 1 : 0;
    EMB_TRY(emb_record_read(&self->record, EMB_PART_STEP, &step, sizeof step, error));
    if (step < 1)
        return emb_fail(error, EMB_ERR,
                        "expected a step from 1 to 2^63-1; the table is at %" PRId64, spec->step);
    begin_update(self);
    emb_update_as_push(&self->update, &optimizer, step);
    self->result = self->step = EMB_MAX(step, spec->step);
    return emb_record_read(&self->record, EMB_PART_RESULT, &self->result, sizeof self->result,
                           error);
}

static emb_status reserve_rows(emb_plan *self)
{
    emb_table *table = self->table;
    emb_error *error = &self->session->error;
    uint64_t generation = table->descriptor->generation;
    /* New rows take the slots of victims, but not their places in the index. */
    size_t extra = self->missing - EMB_MIN(self->victims.count, self->missing);
    if (emb_index_has_long_work(table, self->missing))
        emb_session_will_block(self->session);
    EMB_TRY(emb_rows_reserve(table, extra, error));
    EMB_TRY(emb_ages_reserve(table, &table->spec.limits, extra, error));
    EMB_TRY(emb_index_reserve(table, self->missing, error));
    if (table->descriptor->generation != generation)
        find_rows(self);
    return emb_index_check_room(table, self->batch.hashes, self->hits, self->batch.ids.count,
                                error);
}

static bool changes_nothing(const emb_plan *self)
{
    switch (self->record.kind) {
    case EMB_RECORD_PUSH:
        return false; /* even an empty one is a step */
    case EMB_RECORD_TOUCH:
        return self->missing == 0;
    case EMB_RECORD_SWEEP:
        return self->victims.count == 0;
    case EMB_RECORD_DELETE:
        return self->missing == self->batch.ids.count;
    default:
        return self->batch.ids.count == 0;
    }
}

static emb_status plan_changes(emb_plan *self)
{
    bool admits = self->table->spec.limits.admit != 0;
    if (admits && self->record.kind == EMB_RECORD_TOUCH)
        self->batch.ids.count = self->missing = 0;
    if (self->missing) {
        EMB_TRY(check_initializer(self));
        EMB_TRY(emb_plan_check_limit(self));
    }
    if (self->record.kind == EMB_RECORD_MERGE)
        EMB_TRY(plan_merge(self));
    if (self->record.kind == EMB_RECORD_PUSH)
        EMB_TRY(plan_push(self));
    if (admits && self->missing && self->record.kind == EMB_RECORD_PUSH)
        EMB_TRY(emb_plan_admission(self));
    EMB_TRY(emb_plan_eviction(self));
    if (self->missing)
        EMB_TRY(reserve_rows(self));
    if (self->victims.count)
        emb_plan_find_victims(self);
    if (self->record.kind == EMB_RECORD_SWEEP)
        self->result = (int64_t)self->victims.count;
    return EMB_OK;
}

emb_status emb_plan_make(emb_plan *self)
{
    self->table->rows.write_count++;
    const emb_receipt *repeat = NULL;
    if (self->batch.has_mark)
        EMB_TRY(emb_once_check(self->table, &self->batch.mark, &repeat, &self->session->error));
    if (repeat) {
        self->result = repeat->result;
        self->is_idle = true;
        return EMB_OK;
    }
    int64_t sent_us = self->session->first_sent_us;
    if (self->batch.has_mark && sent_us && sent_us <= self->table->swapped_us)
        return emb_fail(&self->session->error, EMB_ERR,
                        "this write was first sent before the table was restored or swapped");
    find_rows(self);
    if (self->record.kind == EMB_RECORD_DELETE)
        self->result = (int64_t)(self->batch.ids.count - self->missing);
    else
        EMB_TRY(plan_changes(self));
    self->is_idle = changes_nothing(self) && !self->batch.has_mark;
    return EMB_OK;
}

void emb_plan_abandon(emb_plan *self)
{
    emb_abandon_eviction(self);
    emb_admission_free(self->table, &self->applicants.grown);
    emb_once_abandon(self->table);
    emb_rows_trim(self->table);
}
