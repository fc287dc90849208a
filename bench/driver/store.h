/* What the driver measures: something that reads and writes batches of f32 rows, or a hardware
 * limit that moves the same bytes. Every function here ends the program if it fails. */
#ifndef BENCH_STORE_H
#define BENCH_STORE_H

#include <err.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"

#define BENCH_TABLE "bench"

enum { BENCH_BAG_IDS = 32 };

/* Each number is how many vectors of state a row has. */
typedef enum bench_optimizer { BENCH_NO_OPTIMIZER, BENCH_ADAGRAD, BENCH_ADAM } bench_optimizer;

typedef struct bench_job {
    const char *address;
    size_t rows; /* in the table */
    size_t dim;
    size_t batch; /* no call has more ids */
    bool zipf;
    bench_optimizer optimizer; /* each has a table of its own */
    const char *optimizer_name;
} bench_job;

typedef struct bench_batch {
    int64_t *ids;
    float *rows;
    size_t count;
} bench_batch;

typedef void bench_call(void *self, bench_batch batch);

/* A call is NULL where the store has no such thing. */
typedef struct bench_store {
    const char *name;
    const char *summary;
    bool numbered; /* its ids are row numbers */
    bool hollow;   /* it keeps no rows, so there is nothing to verify */
    /* The result lasts until the program ends, and may keep `job`. */
    void *(*open)(const bench_job *job);
    bench_call *get;
    bench_call *mset;
    bench_call *merge;
    bench_call *push;
    bench_call *pool;           /* the sums go to the first of the rows */
    void (*finish)(void *self); /* ends each turn, and is timed */
} bench_store;

extern const bench_store bench_library, bench_mapped, bench_plain, bench_strings, bench_hashes,
    bench_sharded, bench_socket, bench_busy_socket, bench_dense, bench_disk;

static inline size_t bench_row_bytes(const bench_job *job)
{
    return job->dim * sizeof(float);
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

#endif
