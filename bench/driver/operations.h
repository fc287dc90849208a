/* The timed loops. */
#ifndef BENCH_OPERATIONS_H
#define BENCH_OPERATIONS_H

#include "store.h"

/* An open store with the driver's buffers. */
typedef struct bench_session {
    const bench_store *store;
    const bench_job *job;
    void *self;
    bench_batch stretch; /* what runs between two readings of the clock: one batch, or many small */
} bench_session;

typedef struct bench_operation {
    const char *name;
    size_t call_offset;                            /* of its bench_call in a bench_store */
    void (*prepare)(const bench_session *session); /* before each stretch, once it has its ids */
    bool reads; /* it gives rows, and some of each turn's are verified */
    /* For a write: turns the values from before it into those that it must leave. */
    void (*predict)(float *values, const float *sent, size_t count);
    /* For the others: does it once more, and checks the result. */
    void (*verify)(const bench_session *session);
} bench_operation;

/* Ends with one whose name is NULL. */
extern const bench_operation bench_operations[];

typedef struct bench_turn {
    uint64_t rows;
    int64_t timed_us;
    int64_t wall_us;    /* with the making of ids and rows */
    int64_t longest_us; /* of a stretch */
} bench_turn;

bench_session bench_open(const bench_store *store, const bench_job *job);

/* Writes every row of the table, with the same values in every store. */
void bench_fill(const bench_session *session);

/* Runs batches of fresh random ids for `seconds`, or if that is infinite, until standard input has
 * something to read. Ends the program on a wrong result. */
bench_turn bench_run(const bench_session *session, const bench_operation *operation,
                     double seconds);

#endif
