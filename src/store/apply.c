/* Carries out a plan. Nothing here can fail. */
#include "store/plan.h"

static inline void change_row(emb_plan *self, size_t i, char *values)
{
    const emb_column *columns = self->table->columns;
    const emb_batch *batch = &self->batch;
    if (self->update.kernel)
        self->batch.overflows +=
            self->update.kernel(&self->update, batch->ids.at[i], values, batch->inputs[i]);
    else if (batch->inputs)
        memcpy(values, batch->inputs[i], columns[EMB_COLUMN_VALUES].bytes);
    if (batch->states)
        memcpy(values + columns[EMB_COLUMN_VALUES].bytes, batch->states[i],
               columns[EMB_COLUMN_STATE].bytes);
}

static void create_row(emb_plan *self, size_t i, bool has_state)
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
    if (self->numbers)
        self->numbers[i] = number;
}

/* As emb_prefetch_rows, and inlined for the same reason. A change writes to the bucket too. */
static inline __attribute__((always_inline)) void
prefetch_to_change(emb_lookahead ahead, const emb_hit *hits, size_t i, size_t count)
{
    emb_prefetch_rows(ahead, hits, i, count);
    if (i + ahead.rows < count)
        __builtin_prefetch(hits[i + ahead.rows].bucket, 1);
}

static void apply_changes(emb_plan *self)
{
    emb_table *table = self->table;
    const size_t count = self->batch.ids.count;
    const bool has_state = emb_table_state_bytes(table) > 0;
    const bool changes_existing = self->record.kind != EMB_RECORD_TOUCH;
    const emb_lookahead ahead = emb_lookahead_for(table->lens.shape.stride_bytes);
    for (size_t i = 0; i < count; i++) {
        prefetch_to_change(ahead, self->hits, i, count);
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
    emb_table_count(table, EMB_COUNT_OVERFLOWS, self->batch.overflows);
}

/* Returns how many there were. */
static size_t remove_rows(emb_table *table, const uint64_t *hashes, const emb_hit *hits,
                          size_t count)
{
    const emb_lookahead ahead = emb_lookahead_for(sizeof(int64_t));
    size_t removed = 0;
    for (size_t i = 0; i < count; i++) {
        prefetch_to_change(ahead, hits, i, count);
        if (!hits[i].row)
            continue;
        uint32_t number = emb_hit_number(&hits[i]);
        if (table->image)
            emb_image_preserve(table->image, number);
        if (emb_keeps_stamps(&table->spec.limits))
            emb_ages_set(table, number, 0, 0);
        emb_index_remove(table, hashes[i], &hits[i]);
        emb_rows_give(table, number);
        removed++;
    }
    emb_table_count(table, EMB_COUNT_ROWS, -removed);
    return removed;
}

/* Call it while the victims still have their rows. */
static void add_to_history(const emb_plan *self)
{
    for (size_t i = 0; i < self->victims.count; i++)
        emb_history_add(self->table, (emb_ids){(const void *)self->victims.hits[i].row, 1});
    emb_ids ids = self->batch.ids;
    bool deletes = self->record.kind == EMB_RECORD_DELETE;
    if (!deletes && self->record.kind != EMB_RECORD_TOUCH) {
        emb_history_add(self->table, ids);
        return;
    }
    for (size_t i = 0; i < ids.count; i++)
        if ((self->hits[i].row != NULL) == deletes)
            emb_history_add(self->table, emb_ids_slice(ids, i, 1));
}

void emb_plan_apply(emb_plan *self)
{
    emb_table *table = self->table;
    const emb_batch *batch = &self->batch;
    const emb_victims *victims = &self->victims;
    if (self->is_idle)
        return;
    table->version++;
    emb_table_count(table, EMB_COUNT_WRITES,
                    self->record.kind != EMB_RECORD_TOUCH && self->record.kind != EMB_RECORD_SWEEP);
    if (table->history.pages)
        add_to_history(self);
    emb_table_count(table, EMB_COUNT_EVICTED,
                    remove_rows(table, victims->hashes, victims->hits, victims->count));
    if (self->record.kind == EMB_RECORD_DELETE)
        emb_table_count(table, EMB_COUNT_DELETED,
                        remove_rows(table, batch->hashes, self->hits, batch->ids.count));
    else
        apply_changes(self);
    if (self->numbers)
        emb_apply_ages(self);
    if (self->applicants.count)
        emb_apply_admission(self);
    if (self->record.kind == EMB_RECORD_PUSH)
        table->spec.step = self->step;
    if (batch->has_mark)
        emb_once_commit(table, &(emb_receipt){batch->mark, self->result});
}
