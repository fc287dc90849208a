/* What the driver measures: something that runs commands on batches of rows, or a hardware limit
 * that moves the same bytes. Every function here ends the program if it fails. */
#ifndef BENCH_STORE_H
#define BENCH_STORE_H

#include <err.h>
#include <stdlib.h>

#include "cli/bench_ids.h"
#include "tensor/dtype.h"

enum { BENCH_BAG_IDS = 32, BENCH_NEAREST = 10, BENCH_MAX_DIM = 8192 };

/* Each number is how many vectors of state a row has. */
typedef enum bench_optimizer { BENCH_NO_OPTIMIZER, BENCH_ADAGRAD, BENCH_ADAM } bench_optimizer;

/* How rows lie in memory. As text, each is a string with a NUL, in room for the longest. */
typedef struct bench_format {
    emb_dtype dtype;
    size_t dim;
    bool text;
} bench_format;

typedef struct bench_job {
    const char *address;
    size_t rows; /* in all its tables together */
    size_t dim;
    emb_dtype dtype;
    bench_optimizer optimizer; /* each has tables of its own */
    const char *table;         /* the first one's name; the others add a number */
    size_t tables;
    size_t batch;    /* no request has more ids */
    size_t pipeline; /* requests to each table before any reply is read */
    size_t clients;
    emb_id_pattern pattern;
    bool misses;     /* no id has a row */
    bool times_each; /* the clock is read for every call, however short */
    size_t pause_us; /* between stretches */

    /* These follow from the operation. */
    bench_format wire;
    size_t row_bytes; /* on the wire */
    bool computes;    /* a peer's client has to do arithmetic on the rows */
} bench_job;

/* A call's batch is bench_parts() equal parts, one for each request, to the tables in rotation. */
typedef struct bench_batch {
    int64_t *ids;
    char *rows;
    size_t count;
} bench_batch;

typedef enum bench_command {
    BENCH_GET,
    BENCH_PEEK,
    BENCH_EXISTS, /* gives how many of the ids have a row */
    BENCH_MSET,
    BENCH_MERGE,
    BENCH_DEL,  /* gives how many had one */
    BENCH_POOL, /* the sums go to the first rows of each part */
    BENCH_PUSH,
    /* The others take one part. */
    BENCH_SCAN,    /* writes the next ids and rows, as many as it gives; goes round for ever */
    BENCH_CHANGES, /* the same, for those written since the last call */
    BENCH_TOPK,    /* the rows are queries, and each id becomes that of the nearest by L2 */
    BENCH_EVAL,    /* the rows become one vector: the squared norm of each id's */
    BENCH_RUN,     /* the same, by a predictor */
    BENCH_TRAIN    /* a step on the sum of the rows' values */
} bench_command;

typedef struct bench_store {
    const char *name;
    const char *summary;
    bool numbered; /* its ids are row numbers */
    bool hollow;   /* it keeps no rows, so there is nothing to verify */
    /* The result belongs to one client, lasts until the program ends, and may keep `job`. */
    void *(*open)(const bench_job *job);
    /* Gives the batch's count, unless the command says otherwise. */
    size_t (*run)(void *self, bench_command command, bench_batch batch);
    void (*finish)(void *self); /* ends each turn, and is timed; may be NULL */
} bench_store;

extern const bench_store bench_library, bench_mapped, bench_plain, bench_strings, bench_hashes,
    bench_sharded, bench_socket, bench_busy_socket, bench_dense, bench_disk;

static inline _Noreturn void bench_unsupported(void)
{
    errx(2, "that store has no such operation");
}

static inline size_t bench_parts(const bench_job *job)
{
    return job->tables * job->pipeline;
}

static inline bench_batch bench_slice(const bench_job *job, bench_batch all, size_t first,
                                      size_t most)
{
    return (bench_batch){all.ids + first, all.rows + first * job->row_bytes,
                         EMB_MIN(most, all.count - first)};
}

static inline bench_batch bench_part(const bench_job *job, bench_batch all, size_t number)
{
    size_t each = all.count / bench_parts(job);
    return bench_slice(job, all, number * each, each);
}

static inline size_t bench_bag_count(size_t ids)
{
    return (ids + BENCH_BAG_IDS - 1) / BENCH_BAG_IDS;
}

/* Zeroed, and aligned to a cache line. */
static inline void *bench_allocate(size_t size_bytes)
{
    void *memory = aligned_alloc(64, emb_round_up(size_bytes, 64));
    if (!memory)
        err(1, "cannot allocate %zu bytes", size_bytes);
    return memset(memory, 0, size_bytes);
}

static inline bench_batch bench_batch_allocate(size_t count, size_t row_bytes)
{
    return (bench_batch){bench_allocate(count * sizeof(int64_t)), bench_allocate(count * row_bytes),
                         count};
}

#endif
