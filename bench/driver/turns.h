/* The timed loops. Each client is a thread. They all prepare a stretch, and then all run it; the
 * time counts from the first start to the last end. */
#ifndef BENCH_TURNS_H
#define BENCH_TURNS_H

#include "cli/bench_latency.h"
#include "operations.h"

typedef struct bench_turn {
    uint64_t rows;
    int64_t timed_ns;
    int64_t wall_ns;         /* with the making of ids and rows */
    emb_latencies stretches; /* how long each took */
} bench_turn;

/* Writes every row of the job's tables, with the same values in every store. */
void bench_fill(const bench_store *store, const bench_job *job, bench_turn *turn);

/* The job's clients, which last until the program ends. */
typedef struct bench_crew bench_crew;

bench_crew *bench_crew_start(const bench_store *store, const bench_job *job,
                             const bench_operation *operation);

/* Runs calls on fresh ids for `seconds`, or if that is infinite, until standard input has something
 * to read. Ends the program on a wrong result. */
void bench_take_turn(bench_crew *crew, double seconds, bench_turn *turn);

#endif
