/* What a client must do by itself to train on a store that only keeps bytes. */
#ifndef BENCH_TRAINER_H
#define BENCH_TRAINER_H

#include "store.h"

typedef struct bench_trainer bench_trainer;

/* The values that the store keeps for an id: its row, then the state of the job's optimizer. */
size_t bench_stored_dim(const bench_job *job);

bench_trainer *bench_trainer_open(const bench_job *job);

/* Gives each id once, with the sum of its gradients. The result lasts until the next call. */
bench_batch bench_sum_duplicates(bench_trainer *self, bench_batch gradients);

/* Takes the optimizer's step on what the store keeps for those ids. */
void bench_optimize(bench_trainer *self, bench_batch gradients, float *stored);

/* Sums each BENCH_BAG_IDS of `rows` into a row of `sums`. */
void bench_sum_bags(bench_batch rows, size_t dim, float *sums);

#endif
