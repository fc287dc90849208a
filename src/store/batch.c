#include "store/batch.h"

#include <math.h>

#include "store/table.h"
#include "tensor/convert.h"
#include "tensor/pool.h"
#include "tensor/update.h"

/* A record on its way to becoming a batch. */
typedef struct work {
    emb_session *session;
    const emb_table *table;
    const emb_record *record;
    emb_batch *batch;
} work;

static void *take(const work *self, size_t count, size_t item_bytes)
{
    return emb_scratch_take(&self->session->scratch, count, item_bytes, &self->session->error);
}

static emb_status find_distinct(const work *self, emb_ids given)
{
    enum { AHEAD = 16, ROOMY_UP_TO = 16384 };
    /* While it fits the cache, a sparser table saves more in branches than it costs to clear. */
    size_t wanted = given.count * (given.count <= ROOMY_UP_TO ? 4 : 2);
    size_t mask = (UINT64_MAX >> __builtin_clzll((wanted - !!wanted) | 1));
    uint32_t *seen = take(self, mask + 1, sizeof *seen); /* an entry plus one, or 0 */
    int64_t *ids = take(self, given.count, sizeof *ids);
    uint64_t *hashes = take(self, given.count + AHEAD, sizeof *hashes);
    uint32_t *entries = take(self, given.count, sizeof *entries);
    if (!seen || !ids || !hashes || !entries)
        return EMB_OOM;
    memset(seen, 0, (mask + 1) * sizeof *seen);
    memset(hashes + given.count, 0, AHEAD * sizeof *hashes);
    emb_hash_ids(given, self->table->lens.shape.hash_seed, hashes);

    uint32_t count = 0;
    for (size_t i = 0; i < given.count; i++) {
        __builtin_prefetch(&seen[hashes[i + AHEAD] & mask]);
        int64_t id = given.at[i];
        size_t at = hashes[i] & mask;
        while (seen[at] && ids[seen[at] - 1] != id)
            at = (at + 1) & mask;
        if (!seen[at]) {
            ids[count] = id;
            hashes[count] = hashes[i];
            seen[at] = ++count;
        }
        entries[i] = seen[at] - 1;
    }
    self->batch->ids = (emb_ids){ids, count};
    self->batch->hashes = hashes;
    self->batch->entries = entries;
    return EMB_OK;
}

/* Checks a part that holds a row for each id, and gives it as `to`. */
static emb_status read_rows(const work *self, emb_bytes part, emb_matrix rows, emb_dtype to,
                            const char *what, const char **data)
{
    emb_error *error = &self->session->error;
    size_t bytes = rows.count * emb_row_bytes(rows.dtype, rows.dim);
    if (part.size != bytes)
        return emb_fail(error, EMB_ERR,
                        "expected %zu bytes of %s (%zu %s by %zu %s values), got %zu", bytes, what,
                        rows.count, self->record->parts[EMB_PART_POOL].data ? "bags" : "ids",
                        rows.dim, emb_dtypes[rows.dtype].name, part.size);
    rows.data = *data = part.data;
    if (!bytes || rows.dtype == to)
        return bytes ? emb_matrix_check(rows, error) : EMB_OK;
    char *converted = take(self, rows.count, emb_row_bytes(to, rows.dim));
    *data = converted;
    return converted ? emb_matrix_convert(rows, to, EMB_FRACTIONS_REFUSED, converted, error)
                     : EMB_OOM;
}

static emb_status read_values(const work *self, size_t count, emb_dtype to, const char **data)
{
    emb_matrix rows = {NULL, self->record->dtype, count, self->table->created.recipe.dim};
    return read_rows(self, self->record->parts[EMB_PART_VALUES], rows, to, "rows", data);
}

static const char **last_of_each(const work *self, const char *rows, size_t row_bytes)
{
    const char **last = take(self, self->batch->ids.count, sizeof *last);
    for (size_t i = 0; last && i < self->batch->given; i++)
        last[self->batch->entries[i]] = rows + i * row_bytes;
    return last;
}

static emb_status prepare_state(const work *self, emb_bytes part)
{
    const emb_spec *spec = &self->table->created;
    emb_dtype dtype = emb_dtypes[spec->recipe.dtype].work;
    emb_matrix rows = {NULL, dtype, self->batch->given,
                       emb_optimizer_state_dim(spec->optimizer.kind, spec->recipe.dim)};
    const char *states;
    EMB_TRY(read_rows(self, part, rows, dtype, "state", &states));
    if (rows.dim == 0)
        return EMB_OK;
    EMB_TRY(emb_optimizer_check_state(spec->optimizer.kind, spec->recipe.dtype, spec->recipe.dim,
                                      states, rows.count, &self->session->error));
    self->batch->states = last_of_each(self, states, emb_row_bytes(dtype, rows.dim));
    return self->batch->states ? EMB_OK : EMB_OOM;
}

static emb_status prepare_set(const work *self)
{
    const emb_row_recipe *recipe = &self->table->created.recipe;
    const char *rows;
    EMB_TRY(read_values(self, self->batch->given, recipe->dtype, &rows));
    self->batch->inputs = last_of_each(self, rows, emb_row_bytes(recipe->dtype, recipe->dim));
    if (!self->batch->inputs)
        return EMB_OOM;
    emb_bytes state = self->record->parts[EMB_PART_STATE];
    return state.data ? prepare_state(self, state) : EMB_OK;
}

/* Adds up a term for each id given, in order. An entry borrows its first term for as long as it
 * can: only an id that comes again, or with a factor, gets a vector of its own. */
typedef struct adder {
    emb_batch *batch;
    emb_dtype dtype;
    size_t dim;
    size_t row_bytes;
    char *sums;
    size_t sums_bytes;
    size_t begun; /* how many entries have a term */
} adder;

static emb_status begin_sums(const work *self, emb_dtype dtype, bool has_factors, adder *sum)
{
    const emb_row_recipe *recipe = &self->table->created.recipe;
    emb_batch *batch = self->batch;
    size_t row_bytes = emb_row_bytes(dtype, recipe->dim);
    size_t most = has_factors ? batch->ids.count
                              : EMB_MIN(batch->ids.count, self->batch->given - batch->ids.count);
    batch->inputs = take(self, batch->ids.count, sizeof *batch->inputs);
    *sum = (adder){batch, dtype, recipe->dim, row_bytes, take(self, most, row_bytes), 0, 0};
    return batch->inputs && sum->sums ? EMB_OK : EMB_OOM;
}

static inline void add_term(adder *sum, size_t entry, double factor, const char *vector)
{
    const char **input = &sum->batch->inputs[entry];
    bool is_first = entry == sum->begun;
    sum->begun += is_first;
    if (is_first && factor == 1) {
        *input = vector;
        return;
    }
    if (is_first || (uintptr_t)*input - (uintptr_t)sum->sums >= sum->sums_bytes) {
        char *own = sum->sums + sum->sums_bytes;
        *input = is_first ? memset(own, 0, sum->row_bytes) : memcpy(own, *input, sum->row_bytes);
        sum->sums_bytes += sum->row_bytes;
    }
    sum->batch->overflows += emb_vector_add(sum->dtype, sum->dim, (char *)*input, factor, vector);
}

static emb_status sum_duplicates(const work *self, emb_dtype dtype)
{
    const char *vectors;
    adder sum;
    EMB_TRY(read_values(self, self->batch->given, dtype, &vectors));
    EMB_TRY(begin_sums(self, dtype, false, &sum));
    for (size_t i = 0; i < self->batch->given; i++)
        add_term(&sum, self->batch->entries[i], 1, vectors + i * sum.row_bytes);
    return EMB_OK;
}

static emb_status read_bags(const work *self, emb_bags *bags)
{
    const emb_bytes *parts = self->record->parts;
    emb_error *error = &self->session->error;
    emb_pool_mode mode;
    if (emb_pool_mode_parse(parts[EMB_PART_POOL], &mode, error) != EMB_OK || mode == EMB_POOL_MAX)
        return emb_fail(error, EMB_ERR, "POOL: expected SUM, MEAN or SQRTN, got %s",
                        EMB_QUOTE(parts[EMB_PART_POOL]));
    const emb_bytes *weights = parts[EMB_PART_WEIGHTS].data ? &parts[EMB_PART_WEIGHTS] : NULL;
    return emb_bags_make(mode, self->batch->given, parts[EMB_PART_OFFSETS], weights, bags, error);
}

/* The backward step of pooling: each id gets its share of its bag's gradient. */
static emb_status share_out_bags(const work *self, emb_dtype dtype)
{
    emb_bags bags;
    const char *gradients;
    adder sum;
    EMB_TRY(read_bags(self, &bags));
    EMB_TRY(read_values(self, bags.count, dtype, &gradients));
    EMB_TRY(begin_sums(self, dtype, bags.weights || bags.mode != EMB_POOL_SUM, &sum));
    for (size_t bag = 0, i = 0; bag < bags.count; bag++) {
        double divisor = emb_bags_divisor(&bags, bag);
        for (size_t end = emb_bags_start(&bags, bag + 1); i < end; i++)
            add_term(&sum, self->batch->entries[i], emb_bags_share(&bags, i, divisor),
                     gradients + bag * sum.row_bytes);
    }
    return EMB_OK;
}

/* What a merge and a push both ask of the table and the scale. */
static emb_status check_arithmetic(const work *self)
{
    emb_dtype dtype = self->table->created.recipe.dtype;
    const emb_dtype_info *stored = &emb_dtypes[dtype];
    emb_error *error = &self->session->error;
    if (dtype == EMB_Q8)
        return emb_fail(
            error, EMB_ERR,
            "a q8 table is for serving: train in a float table, and copy the rows over");
    double *scale = &self->batch->scale;
    EMB_TRY(emb_record_read(self->record, EMB_PART_SCALE, scale, sizeof *scale, error));
    if (!stored->is_float && !(fabs(*scale) <= 0x1p53 && *scale == (double)(int64_t)*scale))
        return emb_fail(error, EMB_ERR,
                        "expected a whole SCALE of at most 2^53 for a table of %s, got %g",
                        stored->name, *scale);
    if (!(fabs(*scale) <= (stored->work == EMB_F32 ? __FLT_MAX__ : __DBL_MAX__)))
        return emb_fail(error, EMB_ERR, "expected a SCALE within the range of %s, got %g",
                        emb_dtypes[stored->work].name, *scale);
    return EMB_OK;
}

/* Integers stay as narrow as they came, unless the sum for a duplicate id needs more bits. */
static emb_status sum_integers(const work *self)
{
    emb_batch *batch = self->batch;
    if (self->record->dtype == self->table->created.recipe.dtype) {
        EMB_TRY(sum_duplicates(self, self->record->dtype));
        batch->is_narrow = batch->overflows == 0;
        if (batch->is_narrow)
            return EMB_OK;
        batch->overflows = 0;
    }
    EMB_TRY(sum_duplicates(self, EMB_I64));
    if (batch->overflows)
        return emb_fail(&self->session->error, EMB_ERR,
                        "the vectors of a duplicate id overflow i64 when added up");
    return EMB_OK;
}

static emb_status prepare_merge(const work *self)
{
    const emb_dtype_info *stored = &emb_dtypes[self->table->created.recipe.dtype];
    EMB_TRY(check_arithmetic(self));
    return stored->is_float ? sum_duplicates(self, stored->work) : sum_integers(self);
}

static emb_status prepare_push(const work *self)
{
    const emb_dtype_info *stored = &emb_dtypes[self->table->created.recipe.dtype];
    if (!stored->is_float)
        return emb_fail(&self->session->error, EMB_ERR,
                        "expected a table of floats to push to, got one of %s", stored->name);
    EMB_TRY(check_arithmetic(self));
    return self->record->parts[EMB_PART_POOL].data ? share_out_bags(self, stored->work)
                                                   : sum_duplicates(self, stored->work);
}

emb_status emb_batch_prepare(emb_session *session, const emb_table *table, const emb_record *record,
                             emb_batch *batch)
{
    emb_bytes ids = record->parts[EMB_PART_IDS];
    work self = {session, table, record, batch};
    *batch = (emb_batch){.given = ids.size / sizeof(int64_t),
                         .scale = 1,
                         .has_mark = record->parts[EMB_PART_ONCE].data != NULL};
    if (ids.size % sizeof(int64_t) != 0 || batch->given > INT32_MAX)
        return emb_fail(&session->error, EMB_ERR, "%zu bytes are no batch of ids", ids.size);
    EMB_TRY(
        emb_record_read(record, EMB_PART_ONCE, &batch->mark, sizeof batch->mark, &session->error));
    EMB_TRY(find_distinct(&self, (emb_ids){(const void *)ids.data, batch->given}));
    switch (record->kind) {
    case EMB_RECORD_SET:
        return prepare_set(&self);
    case EMB_RECORD_MERGE:
        return prepare_merge(&self);
    case EMB_RECORD_PUSH:
        return prepare_push(&self);
    case EMB_RECORD_TOUCH:
    case EMB_RECORD_DELETE:
    case EMB_RECORD_SWEEP:
        return EMB_OK;
    default:
        return emb_fail(&session->error, EMB_ERR, "unknown kind of record: %d", record->kind);
    }
}
