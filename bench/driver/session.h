/* One client: an open store with the driver's buffers. */
#ifndef BENCH_SESSION_H
#define BENCH_SESSION_H

#include "store.h"

typedef struct bench_session {
    const bench_store *store;
    const bench_job *job;
    void *self;
    bench_batch stretch; /* what runs between two readings of the clock: one call, or many small */
    emb_row_picker picker; /* within a table */
    uint64_t next_missing;
} bench_session;

bench_session bench_open(const bench_store *store, const bench_job *job, size_t client_number);

/* Runs the command on `all`, in calls of the job's size. Gives the sum of their results. */
size_t bench_run(const bench_session *session, bench_command command, bench_batch all);

/* Gives the stretch fresh ids, by the job's pattern. */
void bench_take_ids(bench_session *session);

/* Gives part of the stretch, with at most `most` ids or one for each request. They are those of
 * each table's rows from `first`, and distinct, as reading, adding and writing back needs. They
 * start again at 0 after the last row, unless `first` is beyond it. */
bench_batch bench_take_consecutive(const bench_session *session, uint64_t first, size_t most);

#endif
