/* The arithmetic that a client must do by itself on a store that only keeps bytes. */
#ifndef BENCH_TRAINER_H
#define BENCH_TRAINER_H

#include "store.h"

typedef struct bench_trainer bench_trainer;

bench_trainer *bench_trainer_open(const bench_job *job);

/* Gives each id once, with the sum of its f32 gradients. The result lasts until the next call. */
bench_batch bench_begin_step(bench_trainer *self, bench_batch gradients);

/* Takes the optimizer's step for the id at that position of the result. */
void bench_optimize(const bench_trainer *self, size_t position, float *row, float *state);

/* Adds `count` values to `sums`. The dtype is f32, f64 or an integer. */
void bench_add(emb_dtype dtype, void *sums, const void *values, size_t count);

/* Sums each BENCH_BAG_IDS of `rows` into a row of `sums`. */
void bench_sum_bags(const float *rows, size_t count, size_t dim, float *sums);

void bench_square_norms(const float *rows, size_t count, size_t dim, float *norms);

#endif
