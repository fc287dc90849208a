/* Writes to rows: plan, which makes every check and reserves all memory; journal; then apply, which
 * cannot fail. Live writes and replayed ones take this same path. */
#include <inttypes.h>

#include "store/batch.h"
#include "store/table.h"
#include "tensor/update.h"

typedef struct plan {
    emb_session *session;
    emb_table *table;
    emb_record record;
    emb_batch batch;
    emb_hit *hits;
    size_t missing;
    emb_update update; /* has a kernel if the record does arithmetic */
    size_t overflows;
} plan;

static void find_rows(plan *self)
{
    self->missing = emb_index_find(self->table, self->batch.ids, self->batch.hashes, self->hits);
}

static emb_status check_initializer(const plan *self)
{
    if (self->record.kind == EMB_RECORD_SET || self->table->spec.recipe.init.kind != EMB_INIT_NONE)
        return EMB_OK;
    size_t first = 0;
    while (self->hits[first].row)
        first++;
    return emb_no_initial_value(self->batch.ids.at[first], &self->session->error);
}

static emb_status check_integer_sums(const plan *self)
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

static emb_status plan_merge(plan *self)
{
    const emb_row_recipe *recipe = &self->table->spec.recipe;
    self->update = (emb_update){.dtype = recipe->dtype,
                                .dim = recipe->dim,
                                .scale = self->batch.scale,
                                .seed = recipe->seed,
                                .writes = self->table->updates};
    emb_update_as_merge(&self->update);
    return emb_dtypes[recipe->dtype].is_float ? EMB_OK : check_integer_sums(self);
}

static emb_status reserve_rows(plan *self)
{
    emb_table *table = self->table;
    emb_error *error = &self->session->error;
    uint64_t generation = table->descriptor->generation;
    if (emb_index_has_long_work(table, self->missing))
        emb_session_will_block(self->session);
    EMB_TRY(emb_rows_reserve(table, self->missing, error));
    EMB_TRY(emb_index_reserve(table, self->missing, error));
    if (table->descriptor->generation != generation)
        find_rows(self);
    return emb_index_check_room(table, self->batch.hashes, self->hits, self->batch.ids.count,
                                error);
}

static emb_status make_plan(plan *self)
{
    find_rows(self);
    bool creates = self->missing && self->record.kind != EMB_RECORD_DELETE;
    if (creates)
        EMB_TRY(check_initializer(self));
    if (self->record.kind == EMB_RECORD_MERGE)
        EMB_TRY(plan_merge(self));
    return creates ? reserve_rows(self) : EMB_OK;
}

static bool changes_nothing(const plan *self)
{
    size_t changed = self->batch.ids.count;
    if (self->record.kind == EMB_RECORD_TOUCH)
        changed = self->missing;
    else if (self->record.kind == EMB_RECORD_DELETE)
        changed -= self->missing;
    return changed == 0 && !self->batch.has_mark;
}

static inline void change_row(plan *self, size_t i, char *values)
{
    const emb_column *columns = self->table->columns;
    const emb_batch *batch = &self->batch;
    if (self->update.kernel)
        self->overflows +=
            self->update.kernel(&self->update, batch->ids.at[i], values, batch->inputs[i]);
    else if (batch->inputs)
        memcpy(values, batch->inputs[i], columns[EMB_COLUMN_VALUES].bytes);
    if (batch->states)
        memcpy(values + columns[EMB_COLUMN_VALUES].bytes, batch->states[i],
               columns[EMB_COLUMN_STATE].bytes);
}

static void create_row(plan *self, size_t i, bool has_state)
{
    emb_table *table = self->table;
    const emb_spec *spec = &table->spec;
    int64_t id = self->batch.ids.at[i];
    uint32_t number = emb_rows_take(table);
    char *row = emb_row_at(&table->lens, number);
    char *values = emb_row_values(row);
    *(emb_packed_i64 *)row = id;
    if (self->record.kind != EMB_RECORD_SET)
        emb_init_row(&spec->recipe, id, values);
    if (has_state && !self->batch.states)
        emb_optimizer_init_state(&spec->optimizer, spec->recipe.dtype, spec->recipe.dim,
                                 values + table->columns[EMB_COLUMN_VALUES].bytes);
    change_row(self, i, values);
    emb_index_insert(table, self->batch.hashes[i], number);
}

static void apply_changes(plan *self)
{
    emb_table *table = self->table;
    const size_t count = self->batch.ids.count;
    const bool has_state = emb_table_state_bytes(table) > 0;
    const bool changes_existing = self->record.kind != EMB_RECORD_TOUCH;
    const emb_lookahead ahead = emb_lookahead_for(table->lens.shape.stride_bytes);
    for (size_t i = 0; i < count; i++) {
        emb_prefetch_rows(ahead, self->hits, i, count);
        if (i + ahead.rows < count)
            __builtin_prefetch(self->hits[i + ahead.rows].bucket, 1);
        const emb_hit *hit = &self->hits[i];
        if (!hit->row) {
            create_row(self, i, has_state);
        } else if (changes_existing) {
            if (table->image)
                emb_image_preserve(table->image, emb_hit_number(hit));
            emb_bucket_open(hit->bucket);
            change_row(self, i, emb_row_values(hit->row));
            emb_bucket_close(table->descriptor, hit->bucket);
        }
    }
    table->updates += self->update.kernel != NULL;
    emb_table_count(table, EMB_COUNT_ROWS, self->missing);
    emb_table_count(table, EMB_COUNT_CREATED, self->missing);
    emb_table_count(table, EMB_COUNT_OVERFLOWS, self->overflows + self->batch.overflows);
}

static size_t apply_deletes(const plan *self)
{
    emb_table *table = self->table;
    for (size_t i = 0; i < self->batch.ids.count; i++) {
        const emb_hit *hit = &self->hits[i];
        if (!hit->row)
            continue;
        uint32_t number = emb_hit_number(hit);
        if (table->image)
            emb_image_preserve(table->image, number);
        emb_index_remove(table, self->batch.hashes[i], hit);
        emb_rows_give(table, number);
    }
    size_t deleted = self->batch.ids.count - self->missing;
    emb_table_count(table, EMB_COUNT_ROWS, -deleted);
    emb_table_count(table, EMB_COUNT_DELETED, deleted);
    return deleted;
}

static emb_status write_locked(plan *self, int64_t *result)
{
    emb_table *table = self->table;
    emb_receipt receipt = {.mark = self->batch.mark};
    const emb_receipt *repeat = NULL;
    if (self->batch.has_mark)
        EMB_TRY(emb_once_check(table, &receipt.mark, &repeat, &self->session->error));
    *result = repeat ? repeat->result : 0;
    if (!repeat)
        EMB_TRY(make_plan(self));
    if (repeat || changes_nothing(self)) {
        self->session->journal_position = EMB_JOURNAL_END;
        return EMB_OK;
    }

    bool is_draft = table->name[0] == '\0';
    if (!is_draft)
        EMB_TRY(emb_store_journal(self->session, &self->record));
    if (self->record.kind == EMB_RECORD_DELETE)
        receipt.result = (int64_t)apply_deletes(self);
    else
        apply_changes(self);
    if (self->batch.has_mark)
        emb_once_commit(table, &receipt);
    *result = receipt.result;
    return EMB_OK;
}

emb_status emb_table_write(emb_session *session, emb_table *table, const emb_record *record,
                           int64_t *result)
{
    plan self = {.session = session, .table = table, .record = *record};
    self.record.table = table->number;
    EMB_TRY(emb_batch_prepare(session, table, record, &self.batch));
    self.hits = emb_scratch_take(&session->scratch, self.batch.ids.count, sizeof *self.hits,
                                 &session->error);
    if (!self.hits)
        return EMB_OOM;

    EMB_TRY(emb_table_enter(session, table));
    emb_status status = write_locked(&self, result);
    if (status != EMB_OK) {
        emb_once_abandon(table);
        emb_rows_trim(table);
    }
    emb_table_leave(session, table);
    return status;
}

emb_status emb_table_expect(emb_session *session, emb_table *table, size_t rows)
{
    emb_table_lock(session, table);
    emb_status status = emb_index_reserve(table, EMB_MIN(rows, EMB_NO_ROW), &session->error);
    emb_table_unlock(table);
    return status;
}
