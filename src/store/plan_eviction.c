/* The part of MAXROWS, EVICT and TTL in a write: its time, the rows that must go, and new ages.
 *
 * Victims are chosen by setting aside the write's own rows, and then whichever row is first in
 * line, again and again. Applying the plan or abandoning it puts the line in order. */
#include <inttypes.h>

#include "store/plan.h"

static const emb_limits *limits_of(const emb_plan *self)
{
    return &self->table->spec.limits;
}

static bool is_restore(const emb_plan *self)
{
    return self->record.parts[EMB_PART_STAMPS].data != NULL;
}

/* How many rows are over MAXROWS, if `extra` are added. */
static size_t surplus(const emb_plan *self, size_t extra)
{
    uint64_t most = (uint64_t)limits_of(self)->max_rows;
    uint64_t rows = self->table->rows.count + extra;
    return most && rows > most ? rows - most : 0;
}

emb_status emb_plan_check_limit(const emb_plan *self)
{
    int64_t most = limits_of(self)->max_rows;
    if (most && self->batch.ids.count > (size_t)most && !is_restore(self))
        return emb_fail(&self->session->error, EMB_ERR,
                        "expected at most %" PRId64 " distinct ids, the table's MAXROWS, got %zu",
                        most, self->batch.ids.count);
    return EMB_OK;
}

static emb_status check_restored(const emb_plan *self, emb_part part, bool is_kept,
                                 const char *what)
{
    emb_bytes given = self->record.parts[part];
    size_t count = is_kept ? self->batch.given : 0;
    if (given.size != count * sizeof(int64_t) || self->missing != self->batch.given)
        return emb_fail(&self->session->error, EMB_ERR,
                        "expected %s for %zu new rows, got %zu bytes for %zu", what, count,
                        given.size, self->missing);
    const emb_packed_i64 *values = (const void *)given.data;
    for (size_t i = 0; i < count; i++)
        if (values[i] < 1 || values[i] > EMB_END_OF_TIME_NS)
            return emb_fail(&self->session->error, EMB_ERR,
                            "expected %s from 1 to 2^62, got %" PRId64, what, values[i]);
    return EMB_OK;
}

static emb_status take_victims(emb_plan *self, size_t most)
{
    emb_victims *victims = &self->victims;
    victims->numbers = emb_plan_take(self, most, sizeof *victims->numbers);
    victims->hashes = emb_plan_take(self, most, sizeof *victims->hashes);
    victims->hits = emb_plan_take(self, most, sizeof *victims->hits);
    return victims->numbers && victims->hashes && victims->hits ? EMB_OK : EMB_OOM;
}

static emb_ids victim_ids(const emb_plan *self)
{
    emb_bytes ids = self->record.parts[EMB_PART_EVICTED];
    return (emb_ids){(const void *)ids.data, ids.size / sizeof(int64_t)};
}

void emb_plan_find_victims(emb_plan *self)
{
    emb_victims *victims = &self->victims;
    emb_hash_ids(victim_ids(self), self->table->lens.shape.hash_seed, victims->hashes);
    (void)emb_index_find(self->table, victim_ids(self), victims->hashes, victims->hits);
}

static emb_status take_recorded_victims(emb_plan *self)
{
    emb_victims *victims = &self->victims;
    emb_ids ids = victim_ids(self);
    EMB_TRY(take_victims(self, ids.count));
    emb_plan_find_victims(self);
    for (; victims->count < ids.count; victims->count++) {
        const emb_hit *hit = &victims->hits[victims->count];
        if (!hit->row || !emb_ages_set_aside(self->table, emb_hit_number(hit), true))
            return emb_fail(&self->session->error, EMB_ERR,
                            "a record evicts id %" PRId64 ", which cannot go",
                            ids.at[victims->count]);
        victims->numbers[victims->count] = emb_hit_number(hit);
    }
    return EMB_OK;
}

/* Takes rows from the front of a line until there are `most` victims, or one is too recent. */
static void take_from_line(emb_plan *self, emb_order order, size_t most, int64_t latest_stamp)
{
    emb_victims *victims = &self->victims;
    while (victims->count < most) {
        uint32_t number = emb_ages_first(self->table, order);
        if (number == EMB_NO_ROW || *emb_tally_at(&self->table->ages.stamps, number) > latest_stamp)
            return;
        __builtin_prefetch(emb_row_at(&self->table->lens, number));
        (void)emb_ages_set_aside(self->table, number, true);
        victims->numbers[victims->count++] = number;
    }
}

/* Chooses `evictions` rows by the table's policy, and for a sweep, expired ones after them. */
static emb_status choose_victims(emb_plan *self, size_t evictions)
{
    const emb_limits *limits = limits_of(self);
    emb_victims *victims = &self->victims;
    bool expires = self->record.kind == EMB_RECORD_SWEEP && limits->ttl_s;
    EMB_TRY(take_victims(self, expires ? EMB_SWEEP_ROWS : evictions));
    take_from_line(self, emb_keeps_writes(limits) ? EMB_BY_USE : EMB_BY_AGE, evictions, INT64_MAX);
    if (expires)
        take_from_line(self, EMB_BY_AGE, EMB_SWEEP_ROWS,
                       self->time_ns - limits->ttl_s * 1000000000);
    if (!victims->count)
        return EMB_OK;

    int64_t *ids = emb_plan_take(self, victims->count, sizeof *ids);
    if (!ids)
        return EMB_OOM;
    for (size_t i = 0; i < victims->count; i++)
        ids[i] = emb_row_id(emb_row_at(&self->table->lens, victims->numbers[i]));
    self->record.parts[EMB_PART_EVICTED] =
        (emb_bytes){(const char *)ids, victims->count * sizeof *ids};
    return EMB_OK;
}

static emb_status plan_victims(emb_plan *self, size_t evictions)
{
    bool is_recorded = self->record.parts[EMB_PART_EVICTED].data != NULL;
    if (!evictions && !is_recorded && self->record.kind != EMB_RECORD_SWEEP)
        return EMB_OK;
    for (size_t i = 0; i < self->batch.ids.count; i++)
        if (self->hits[i].row)
            (void)emb_ages_set_aside(self->table, self->numbers[i], true);
    return is_recorded ? take_recorded_victims(self) : choose_victims(self, evictions);
}

emb_status emb_plan_eviction(emb_plan *self)
{
    const emb_limits *limits = limits_of(self);
    emb_error *error = &self->session->error;
    /* A surplus that was there before, since MAXROWS was lowered, is for the sweeps to remove. */
    size_t due = self->record.kind == EMB_RECORD_SWEEP ? EMB_SWEEP_ROWS : self->missing;
    size_t evictions = is_restore(self) ? 0 : EMB_MIN(surplus(self, self->missing), due);
    if (evictions && self->missing && limits->eviction == EMB_EVICT_NONE)
        return emb_fail(error, EMB_OOM,
                        "%zu new rows and %" PRIu64 " stored ones would pass MAXROWS %" PRId64
                        ": raise it, or set EVICT",
                        self->missing, self->table->rows.count, limits->max_rows);
    if (!emb_keeps_stamps(limits))
        return EMB_OK;
    if (is_restore(self)) {
        EMB_TRY(check_restored(self, EMB_PART_STAMPS, true, "stamps"));
        EMB_TRY(
            check_restored(self, EMB_PART_WRITES, emb_keeps_writes(limits), "counts of writes"));
    }
    EMB_TRY(emb_table_time_record(self->table, &self->record, &self->time_ns, error));
    self->numbers = emb_plan_take(self, self->batch.ids.count, sizeof *self->numbers);
    if (!self->numbers)
        return EMB_OOM;
    for (size_t i = 0; i < self->batch.ids.count; i++)
        self->numbers[i] = self->hits[i].row ? emb_hit_number(&self->hits[i]) : EMB_NO_ROW;
    return plan_victims(self, limits->eviction == EMB_EVICT_NONE ? 0 : evictions);
}

void emb_abandon_eviction(emb_plan *self)
{
    for (size_t i = 0; self->numbers && i < self->batch.ids.count; i++)
        if (self->hits[i].row)
            (void)emb_ages_set_aside(self->table, self->numbers[i], false);
    for (size_t i = 0; i < self->victims.count; i++)
        (void)emb_ages_set_aside(self->table, self->victims.numbers[i], false);
}

void emb_apply_ages(emb_plan *self)
{
    enum { AHEAD = 32 };
    emb_table *table = self->table;
    const emb_ages *ages = &table->ages;
    const bool counts = emb_keeps_writes(limits_of(self));
    const emb_packed_i64 *saved_stamps = (const void *)self->record.parts[EMB_PART_STAMPS].data;
    const emb_packed_i64 *saved_writes = (const void *)self->record.parts[EMB_PART_WRITES].data;
    const size_t count = self->batch.ids.count;
    for (size_t i = 0; i < count; i++) {
        if (i + AHEAD < count)
            __builtin_prefetch(emb_tally_at(&ages->stamps, self->numbers[i + AHEAD]));
        if (i + AHEAD < count && counts)
            __builtin_prefetch(emb_tally_at(&ages->writes, self->numbers[i + AHEAD]));
        uint32_t number = self->numbers[i];
        if (saved_stamps)
            emb_ages_set(table, number, saved_stamps[i], counts ? saved_writes[i] : 0);
        else if (self->hits[i].row && self->record.kind == EMB_RECORD_TOUCH)
            (void)emb_ages_set_aside(table, number, false);
        else /* A nanosecond apart, so that the order within a batch settles ties. */
            emb_ages_set(table, number, self->time_ns + (int64_t)i,
                         counts ? *emb_tally_at(&ages->writes, number) + 1 : 0);
    }
    emb_ages_pass(table, self->time_ns);
}
