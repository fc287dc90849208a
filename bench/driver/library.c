/* embstore through libembstore, with its default options. */
#include "embstore/embstore.h"
#include "names.h"

typedef struct library {
    const bench_job *job;
    emb_client *client;
    emb_table_handle **tables;
    const int64_t *offsets;
    uint8_t *found;
    struct request {
        emb_pending *pending;
        size_t deleted;
    } * requests;
    bool is_prepared;
    uint64_t scan_cursor;
    emb_cursor feed_cursor;
    int64_t *other_ids; /* the nearest, or the deleted */
    double *scores;
} library;

static void require(const library *self, emb_status status)
{
    if (status != EMB_OK)
        errx(1, "%s", emb_message(self->client));
}

static library *open_library(const bench_job *job, emb_mapping mapping)
{
    library *self = bench_allocate(sizeof *self);
    *self = (library){
        .job = job,
        .tables = (emb_table_handle **)bench_allocate(job->tables * sizeof(void *)),
        .offsets = bench_bag_offsets(job),
        .found = bench_allocate(job->batch * bench_parts(job)),
        .requests = bench_allocate(bench_parts(job) * sizeof *self->requests),
        .other_ids = bench_allocate(job->batch * BENCH_NEAREST * sizeof(int64_t)),
        .scores = bench_allocate(job->batch * BENCH_NEAREST * sizeof(double)),
    };
    require(self, emb_connect(job->address, &(emb_options){.mapping = mapping}, &self->client));
    char options[32] = "";
    if (job->optimizer)
        snprintf(options, sizeof options, "OPTIMIZER %s", job->table);
    for (size_t i = 0; i < job->tables; i++)
        require(self, emb_create(self->client, bench_table_name(job, i).text, job->dim, job->dtype,
                                 options, &self->tables[i]));
    return self;
}

static void *open_unmapped(const bench_job *job)
{
    return open_library(job, EMB_MAPPING_OFF);
}

static void *open_mapped(const bench_job *job)
{
    return open_library(job, EMB_MAPPING_REQUIRED);
}

/* A call of one request waits for its reply at once. */
#define CALL(name, ...)                                                                            \
    (bench_parts(self->job) == 1                                                                   \
         ? emb_##name(table, part.ids, part.count, __VA_ARGS__)                                    \
         : emb_submit_##name(table, part.ids, part.count, __VA_ARGS__, &request->pending))

static emb_status start(const library *self, bench_command command, bench_batch part, size_t number)
{
    emb_table_handle *table = self->tables[number % self->job->tables];
    struct request *request = &self->requests[number];
    emb_dtype dtype = self->job->wire.dtype;
    emb_pooling bags = {.offsets = self->offsets, .bag_count = bench_bag_count(part.count)};
    switch (command) {
    case BENCH_GET:
        return CALL(get, part.rows, dtype);
    case BENCH_PEEK:
        return CALL(peek, part.rows, dtype, EMB_MISSING_INIT);
    case BENCH_EXISTS:
        return CALL(exists, self->found + number * part.count);
    case BENCH_MSET:
        return CALL(mset, part.rows, dtype);
    case BENCH_MERGE:
        return CALL(merge, part.rows, dtype, 1);
    case BENCH_DEL:
        return CALL(del, &request->deleted);
    case BENCH_POOL:
        return CALL(pool, &bags, part.rows, dtype);
    default:
        return CALL(push, part.rows, dtype, NULL, NULL);
    }
}

static size_t run_parts(const library *self, bench_command command, bench_batch batch)
{
    size_t parts = bench_parts(self->job), existed = 0;
    if (parts > 1)
        emb_cork(self->client);
    for (size_t i = 0; i < parts; i++)
        require(self, start(self, command, bench_part(self->job, batch, i), i));
    for (size_t i = 0; parts > 1 && i < parts; i++)
        require(self, emb_wait(self->requests[i].pending));
    for (size_t i = 0; command == BENCH_EXISTS && i < batch.count; i++)
        existed += self->found[i];
    for (size_t i = 0; command == BENCH_DEL && i < parts; i++)
        existed += self->requests[i].deleted;
    return command == BENCH_EXISTS || command == BENCH_DEL ? existed : batch.count;
}

static emb_status run_program(library *self, bench_command command, bench_batch batch)
{
    const bench_job *job = self->job;
    emb_array ids = {"i", batch.ids, EMB_I64, {1, {batch.count}}, 0};
    emb_array norms = {.name = "norms", .data = batch.rows, .capacity = batch.count};
    emb_predictor predictor = {job->table, &ids, 1, &norms, 1};
    if (command == BENCH_EVAL)
        return emb_eval(self->client, BENCH_NORMS, &ids, 1, &norms);
    if (!self->is_prepared)
        require(self, emb_prepare(self->client, job->table, bench_program(job).text));
    self->is_prepared = true;
    return command == BENCH_RUN ? emb_run(self->client, &predictor)
                                : emb_train(self->client, &predictor, NULL);
}

static size_t run(void *context, bench_command command, bench_batch batch)
{
    library *self = context;
    emb_table_handle *table = self->tables[0];
    emb_dtype dtype = self->job->wire.dtype;
    size_t count;
    switch (command) {
    case BENCH_SCAN:
        require(self, emb_scan(table, &self->scan_cursor, batch.count, batch.ids, batch.rows, dtype,
                               &count));
        return count;
    case BENCH_CHANGES: {
        emb_change_page page = {batch.count, batch.ids, batch.rows, dtype,
                                .deleted = self->other_ids};
        do
            require(self, emb_changes(table, &self->feed_cursor, &page));
        while (!page.count && !page.is_current);
        return page.count;
    }
    case BENCH_TOPK:
        require(self, emb_topk(table, batch.rows, batch.count, dtype, BENCH_NEAREST, EMB_METRIC_L2,
                               self->other_ids, self->scores, &count));
        for (size_t i = 0; i < batch.count; i++)
            batch.ids[i] = self->other_ids[i * BENCH_NEAREST];
        return batch.count;
    case BENCH_EVAL:
    case BENCH_RUN:
    case BENCH_TRAIN:
        require(self, run_program(self, command, batch));
        return batch.count;
    default:
        return run_parts(self, command, batch);
    }
}

const bench_store bench_library = {
    .name = "embstore",
    .summary = "embstore through libembstore, over the socket",
    .open = open_unmapped,
    .run = run,
};

const bench_store bench_mapped = {
    .name = "shm",
    .summary = "embstore through libembstore, from shared memory",
    .open = open_mapped,
    .run = run,
};
