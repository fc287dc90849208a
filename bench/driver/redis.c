/* embstore's commands on Redis or Valkey, with the client doing what the server cannot, and taking
 * no care against other writers. A value is a row in the table's dtype, then its optimizer's state.
 * Where rows travel as text and nothing is computed, the value is that text. */
#include "keyspace.h"
#include "tensor/init.h"
#include "trainer.h"
#include "values.h"

typedef struct redis {
    const bench_job *job;
    bench_keyspace keys;
    bench_format format; /* of a stored row */
    size_t state_offset;
    bool is_direct;    /* a value is a row as it travels */
    char *values;      /* room for a call's */
    char *rows, *sums; /* room for a call's rows as f32 or wider, if the job computes */
    uint32_t *missing;
    bench_trainer *trainer;
} redis;

static redis *open_redis(const bench_job *job, bool is_hash)
{
    size_t most = job->batch * bench_parts(job);
    size_t work_bytes = job->computes ? most * job->dim * sizeof(double) : 1;
    bool is_text = job->wire.text && !job->computes && !job->optimizer;
    bench_format format = is_text ? job->wire : (bench_format){job->dtype, job->dim, false};
    size_t row_bytes = bench_format_bytes(format);
    size_t state_offset = job->optimizer ? emb_round_up(row_bytes, sizeof(float)) : row_bytes;
    size_t value_bytes = state_offset + job->optimizer * job->dim * sizeof(float);
    redis *self = bench_allocate(sizeof *self);
    *self = (redis){
        .job = job,
        .keys = bench_keyspace_open(job, is_hash, is_text, value_bytes),
        .format = format,
        .state_offset = state_offset,
        .is_direct = !job->optimizer && bench_same_format(format, job->wire),
        .values = bench_allocate(most * value_bytes),
        .rows = bench_allocate(work_bytes),
        .sums = bench_allocate(work_bytes),
        .missing = bench_allocate(most * sizeof(uint32_t)),
        .trainer = job->optimizer ? bench_trainer_open(job) : NULL,
    };
    return self;
}

static void *open_strings(const bench_job *job)
{
    return open_redis(job, false);
}

static void *open_hashes(const bench_job *job)
{
    return open_redis(job, true);
}

static bench_batch room_for(const redis *self, bench_batch batch)
{
    return (bench_batch){batch.ids, self->values, batch.count};
}

static void make_initial(const redis *self, int64_t id, char *value)
{
    const bench_job *job = self->job;
    bench_format packed = {self->format.dtype, job->dim, false};
    emb_init init = {emb_dtypes[job->dtype].is_float ? EMB_INIT_UNIFORM : EMB_INIT_ZEROS, -0.05,
                     0.05, 0};
    emb_row_recipe recipe = {init, 0, packed.dtype, (uint32_t)job->dim};
    double row[BENCH_MAX_DIM];
    emb_init_row(&recipe, id, self->format.text ? (void *)row : value);
    if (self->format.text)
        bench_convert(packed, row, 1, self->format, value);
    memset(value + self->state_offset, 0, self->keys.value_bytes - self->state_offset);
}

/* A job's ids all have rows or all have none, so creating the missing ones is storing them all. */
static void get_values(const redis *self, bench_batch values, bool creates)
{
    size_t missing = bench_keyspace_get(&self->keys, values, self->missing);
    if (missing && !self->job->misses)
        errx(1, "%zu of %zu rows are missing; was the table filled?", missing, values.count);
    for (const uint32_t *at = self->missing; at < self->missing + missing; at++)
        make_initial(self, values.ids[*at], values.rows + *at * self->keys.value_bytes);
    if (missing && creates)
        bench_keyspace_set(&self->keys, values);
}

/* Gives `rows` in another format: themselves if they have it, else a copy in `room`. */
static void *as(bench_format to, bench_format from, void *rows, size_t count, void *room)
{
    if (bench_same_format(from, to))
        return rows;
    bench_convert(from, rows, count, to, room);
    return room;
}

static void get(const redis *self, bench_batch batch, bool creates)
{
    const bench_job *job = self->job;
    get_values(self, self->is_direct ? batch : room_for(self, batch), creates);
    for (size_t i = 0; !self->is_direct && i < batch.count; i++)
        bench_convert(self->format, self->values + i * self->keys.value_bytes, 1, job->wire,
                      batch.rows + i * job->row_bytes);
}

/* With an optimizer, this is for filling, while the state in `values` is still zeros. */
static void mset(const redis *self, bench_batch batch)
{
    const bench_job *job = self->job;
    for (size_t i = 0; !self->is_direct && i < batch.count; i++)
        bench_convert(job->wire, batch.rows + i * job->row_bytes, 1, self->format,
                      self->values + i * self->keys.value_bytes);
    bench_keyspace_set(&self->keys, self->is_direct ? batch : room_for(self, batch));
}

static void merge(const redis *self, bench_batch batch)
{
    const bench_job *job = self->job;
    bench_format work = {job->wire.dtype, job->dim, false};
    get_values(self, room_for(self, batch), false);
    void *sums = as(work, self->format, self->values, batch.count, self->sums);
    bench_add(work.dtype, sums, as(work, job->wire, batch.rows, batch.count, self->rows),
              batch.count * job->dim);
    batch.rows = as(self->format, work, sums, batch.count, self->values);
    bench_keyspace_set(&self->keys, batch);
}

static void push(const redis *self, bench_batch batch)
{
    const bench_job *job = self->job;
    bench_format floats = bench_floats(job->dim);
    batch.rows = as(floats, job->wire, batch.rows, batch.count, self->rows);
    bench_batch sums = bench_begin_step(self->trainer, batch);
    get_values(self, room_for(self, sums), false);
    for (size_t i = 0; i < sums.count; i++) {
        char *value = self->values + i * self->keys.value_bytes;
        float *row = as(floats, self->format, value, 1, self->sums);
        bench_optimize(self->trainer, i, row, (float *)(value + self->state_offset));
        as(self->format, floats, row, 1, value);
    }
    bench_keyspace_set(&self->keys, room_for(self, sums));
}

static const float *get_floats(const redis *self, bench_batch batch, bool creates)
{
    get_values(self, room_for(self, batch), creates);
    return as(bench_floats(self->job->dim), self->format, self->values, batch.count, self->rows);
}

static void pool(const redis *self, bench_batch batch)
{
    const bench_job *job = self->job;
    const float *rows = get_floats(self, batch, true);
    for (size_t number = 0; number < bench_parts(job); number++) {
        bench_batch part = bench_part(job, batch, number);
        float *sums = (float *)(job->wire.text ? self->sums : part.rows);
        bench_sum_bags(rows + number * part.count * job->dim, part.count, job->dim, sums);
        as(job->wire, bench_floats(job->dim), sums, bench_bag_count(part.count), part.rows);
    }
}

static void eval(const redis *self, bench_batch batch)
{
    const bench_job *job = self->job;
    float *norms = (float *)(job->wire.text ? self->sums : batch.rows);
    bench_square_norms(get_floats(self, batch, false), batch.count, job->dim, norms);
    bench_format vector = {EMB_F32, batch.count, job->wire.text};
    as(vector, bench_floats(batch.count), norms, 1, batch.rows);
}

static size_t run(void *context, bench_command command, bench_batch batch)
{
    redis *self = context;
    switch (command) {
    case BENCH_GET:
    case BENCH_PEEK:
        get(self, batch, command == BENCH_GET);
        break;
    case BENCH_EXISTS:
        return bench_keyspace_exists(&self->keys, batch);
    case BENCH_MSET:
        mset(self, batch);
        break;
    case BENCH_MERGE:
        merge(self, batch);
        break;
    case BENCH_DEL:
        return bench_keyspace_delete(&self->keys, batch);
    case BENCH_POOL:
        pool(self, batch);
        break;
    case BENCH_PUSH:
        push(self, batch);
        break;
    case BENCH_SCAN:
        batch.count =
            bench_keyspace_scan(&self->keys, self->is_direct ? batch : room_for(self, batch));
        if (!self->is_direct)
            bench_convert(self->format, self->values, batch.count, self->job->wire, batch.rows);
        break;
    case BENCH_EVAL:
    case BENCH_RUN:
        eval(self, batch);
        break;
    default:
        bench_unsupported();
    }
    return batch.count;
}

const bench_store bench_strings = {
    .name = "strings",
    .summary = "Redis, by MGET and MSET",
    .open = open_strings,
    .run = run,
};

const bench_store bench_hashes = {
    .name = "hashes",
    .summary = "Redis, by HMGET and HSET",
    .open = open_hashes,
    .run = run,
};
