/* embstore through libembstore, with its default options. */
#include "embstore/embstore.h"
#include "store.h"

typedef struct library {
    emb_client *client;
    emb_table_handle *table;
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
    require(self, emb_create(self->client, BENCH_TABLE, job->dim, EMB_F32, NULL, &self->table));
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

const bench_store bench_library = {
    .name = "embstore",
    .summary = "embstore through libembstore, over the socket",
    .open = open_unmapped,
    .get = get,
    .mset = mset,
    .merge = merge,
};

const bench_store bench_mapped = {
    .name = "shm",
    .summary = "embstore through libembstore, from shared memory",
    .open = open_mapped,
    .get = get,
};
