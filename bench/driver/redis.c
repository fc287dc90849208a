/* Rows in Redis or Valkey under binary 8-byte ids: a string each, or the fields of a few hundred
 * hashes. Either way a batch is one pipeline of commands, each on a group of its ids. */
#include "link.h"
#include "trainer.h"

enum {
    HASHES = 256,
    /* Several commands let the client parse one reply while the server makes the next. */
    KEYS_PER_COMMAND = 128
};

typedef struct redis {
    const bench_job *job;
    bench_link *link;
    bool hashed;
    uint32_t *order;      /* the batch's positions, group after group */
    uint32_t *group_ends; /* in `order` */
    size_t groups;
    size_t stored_dim;
    float *stored; /* room for what is kept of a batch */
    bench_trainer *trainer;
} redis;

static redis *open_redis(const bench_job *job, bool hashed)
{
    size_t most_groups = HASHES + job->batch / KEYS_PER_COMMAND;
    size_t stored_bytes = bench_stored_dim(job) * sizeof(float);
    size_t id_bytes = sizeof(int64_t) + stored_bytes + 2 * BENCH_FRAME_BYTES;
    redis *self = bench_allocate(sizeof *self);
    *self = (redis){
        .job = job,
        .link = bench_link_open(job->address,
                                job->batch * id_bytes + most_groups * 3 * BENCH_FRAME_BYTES),
        .hashed = hashed,
        .order = bench_allocate(job->batch * sizeof(uint32_t)),
        .group_ends = bench_allocate(most_groups * sizeof(uint32_t)),
        .stored_dim = bench_stored_dim(job),
        .stored = bench_allocate(job->batch * stored_bytes),
        .trainer = bench_trainer_open(job),
    };
    bench_link_command(self->link, 2);
    bench_link_text(self->link, "SELECT");
    bench_link_word(self->link, &"012"[job->optimizer], 1);
    bench_link_exchange(self->link, NULL, 0, NULL, 0);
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

static void group_in_order(redis *self, bench_batch batch)
{
    for (uint32_t i = 0; i < batch.count; i++) {
        self->order[i] = i;
        self->group_ends[i / KEYS_PER_COMMAND] = i + 1;
    }
    self->groups = (batch.count + KEYS_PER_COMMAND - 1) / KEYS_PER_COMMAND;
}

/* A counting sort. */
static void group_by_hash(redis *self, bench_batch batch)
{
    uint32_t counts[HASHES] = {0};
    for (size_t i = 0; i < batch.count; i++)
        counts[(uint64_t)batch.ids[i] % HASHES]++;
    for (uint32_t hash = 0, start = 0; hash < HASHES; start += counts[hash++])
        self->group_ends[hash] = start;
    for (uint32_t i = 0; i < batch.count; i++)
        self->order[self->group_ends[(uint64_t)batch.ids[i] % HASHES]++] = i;
    self->groups = HASHES;
}

/* Adds a command for each group that has ids, with their rows unless `rows` is NULL. */
static void put_commands(redis *self, const char *name, bench_batch batch, const float *rows)
{
    (self->hashed ? group_by_hash : group_in_order)(self, batch);
    uint32_t next = 0;
    for (uint32_t group = 0; group < self->groups; group++) {
        size_t count = self->group_ends[group] - next;
        if (!count)
            continue;
        bench_link_command(self->link, 1 + self->hashed + (rows ? 2 * count : count));
        bench_link_text(self->link, name);
        if (self->hashed)
            bench_link_word(self->link, &group, sizeof group);
        for (; count; count--) {
            size_t i = self->order[next++];
            bench_link_word(self->link, &batch.ids[i], sizeof(int64_t));
            if (rows)
                bench_link_word(self->link, rows + i * self->stored_dim,
                                self->stored_dim * sizeof(float));
        }
    }
}

static void get_stored(redis *self, bench_batch batch)
{
    put_commands(self, self->hashed ? "HMGET" : "MGET", batch, NULL);
    bench_link_exchange(self->link, batch.rows, self->stored_dim * sizeof(float), self->order,
                        batch.count);
}

static void set_stored(redis *self, bench_batch batch)
{
    put_commands(self, self->hashed ? "HSET" : "MSET", batch, batch.rows);
    bench_link_exchange(self->link, NULL, 0, NULL, 0);
}

static bench_batch room_for(const redis *self, bench_batch batch)
{
    return (bench_batch){batch.ids, self->stored, batch.count};
}

static void get(void *context, bench_batch batch)
{
    redis *self = context;
    get_stored(self, self->job->optimizer ? room_for(self, batch) : batch);
    for (size_t i = 0; self->job->optimizer && i < batch.count; i++)
        memcpy(batch.rows + i * self->job->dim, self->stored + i * self->stored_dim,
               bench_row_bytes(self->job));
}

/* With an optimizer, this is for filling, while the state in `stored` is still zeros. */
static void mset(void *context, bench_batch batch)
{
    redis *self = context;
    for (size_t i = 0; self->job->optimizer && i < batch.count; i++)
        memcpy(self->stored + i * self->stored_dim, batch.rows + i * self->job->dim,
               bench_row_bytes(self->job));
    set_stored(self, self->job->optimizer ? room_for(self, batch) : batch);
}

static void push(void *context, bench_batch batch)
{
    redis *self = context;
    bench_batch sums = bench_sum_duplicates(self->trainer, batch);
    get_stored(self, room_for(self, sums));
    bench_optimize(self->trainer, sums, self->stored);
    set_stored(self, room_for(self, sums));
}

static void pool(void *context, bench_batch batch)
{
    redis *self = context;
    get_stored(self, room_for(self, batch));
    bench_sum_bags(room_for(self, batch), self->job->dim, batch.rows);
}

static void merge(void *context, bench_batch batch)
{
    redis *self = context;
    bench_batch sums = room_for(self, batch);
    get(self, sums);
    for (size_t i = 0; i < batch.count * self->job->dim; i++)
        sums.rows[i] += batch.rows[i];
    mset(self, sums);
}

const bench_store bench_strings = {
    .name = "strings",
    .summary = "Redis, by MGET and MSET",
    .open = open_strings,
    .get = get,
    .mset = mset,
    .merge = merge,
    .push = push,
    .pool = pool,
};

const bench_store bench_hashes = {
    .name = "hashes",
    .summary = "Redis, by HMGET and HSET",
    .open = open_hashes,
    .get = get,
    .mset = mset,
    .merge = merge,
    .push = push,
    .pool = pool,
};
