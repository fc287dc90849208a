/* The benchmark's rows. A row is a run of random values that its id picks, plus one offset for all
 * its columns. Writes change only the offset, so any process can tell whether a row of two or more
 * columns is whole and its id's: at any time in f32, and in other dtypes until the first merge. */
#ifndef BENCH_VALUES_H
#define BENCH_VALUES_H

#include "store.h"

/* What a merge adds to every column of floats. */
#define BENCH_INCREMENT (1.0f / 256)

/* Call it before the rest. */
void bench_values_init(const bench_job *job);

/* Random bits, different in each run and each thread. */
uint64_t bench_random(void);

size_t bench_format_bytes(bench_format format);

static inline bench_format bench_floats(size_t dim)
{
    return (bench_format){.dtype = EMB_F32, .dim = dim};
}

static inline bool bench_same_format(bench_format left, bench_format right)
{
    return left.dtype == right.dtype && left.text == right.text;
}

void bench_convert(bench_format from, const void *rows, size_t count, bench_format to, void *out);

/* Gives a batch's rows as floats, for the caller to free. */
float *bench_decode(const bench_job *job, bench_batch batch);

/* Writes a row for each id. The same id and `version` give the same bits. */
void bench_make_rows(const bench_job *job, bench_batch batch, uint64_t version);

/* Gives every value of every row. */
void bench_make_constant(const bench_job *job, bench_batch batch, float value);

/* How far the table's dtype may move a value of that size in a rounding or two. */
float bench_tolerance(const bench_job *job, float size);

/* Ends the program unless each row is its id's. */
void bench_verify_rows(const bench_job *job, bench_batch batch);

#endif
