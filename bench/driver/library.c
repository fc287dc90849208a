/* embstore through libembstore, with its default options. */
#include <stdio.h>

#include "embstore/embstore.h"
#include "store.h"

typedef struct library {
    emb_client *client;
    emb_table_handle *table;
    int64_t *offsets;
} library;

static void require(const library *self, emb_status status)
{
    if (status != EMB_OK)
        errx(1, "%s", emb_message(self->client));
}

static library *open_library(const bench_job *job, emb_mapping mapping)
{
    library *self = bench_allocate(sizeof *self);
    require(self, emb_connect(job->address, &(emb_options){.mapping = mapping}, &self->client));
    const char *name = job->optimizer ? job->optimizer_name : BENCH_TABLE;
    char options[32];
    snprintf(options, sizeof options, "OPTIMIZER %s", job->optimizer ? name : "SGD");
    require(self, emb_create(self->client, name, job->dim, EMB_F32, options, &self->table));
    self->offsets = bench_allocate(bench_bag_count(job->batch) * sizeof *self->offsets);
    for (size_t bag = 0; bag < bench_bag_count(job->batch); bag++)
        self->offsets[bag] = (int64_t)bag * BENCH_BAG_IDS;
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

static void get(void *context, bench_batch batch)
{
    const library *self = context;
    require(self, emb_get(self->table, batch.ids, batch.count, batch.rows, EMB_F32));
}

static void mset(void *context, bench_batch batch)
{
    const library *self = context;
    require(self, emb_mset(self->table, batch.ids, batch.count, batch.rows, EMB_F32));
}

static void merge(void *context, bench_batch batch)
{
    const library *self = context;
    require(self, emb_merge(self->table, batch.ids, batch.count, batch.rows, EMB_F32, 1));
}

static void push(void *context, bench_batch batch)
{
    const library *self = context;
    require(self, emb_push(self->table, batch.ids, batch.count, batch.rows, EMB_F32, NULL, NULL));
}

static void pool(void *context, bench_batch batch)
{
    const library *self = context;
    emb_pooling bags = {.offsets = self->offsets, .bag_count = bench_bag_count(batch.count)};
    require(self, emb_pool(self->table, batch.ids, batch.count, &bags, batch.rows, EMB_F32));
}

const bench_store bench_library = {
    .name = "embstore",
    .summary = "embstore through libembstore, over the socket",
    .open = open_unmapped,
    .get = get,
    .mset = mset,
    .merge = merge,
    .push = push,
    .pool = pool,
};

const bench_store bench_mapped = {
    .name = "shm",
    .summary = "embstore through libembstore, from shared memory",
    .open = open_mapped,
    .get = get,
    .pool = pool,
};
