/* The benchmark's ids and rows. A row is a run of random floats that its id picks, plus one offset
 * for all its columns. Writes change only the offset, so any process can tell at any time whether
 * a row of two or more columns is whole and its id's. */
#ifndef BENCH_VALUES_H
#define BENCH_VALUES_H

#include "store.h"

enum { BENCH_MAX_DIM = 65536 };

/* What a merge adds to every column. */
#define BENCH_INCREMENT (1.0f / 256)

/* Call it before the rest. */
void bench_values_init(void);

/* Random bits, different in each run. */
uint64_t bench_random(void);

/* The table's ids, which are spread over all of int64 unless the store is numbered. */
int64_t bench_id_of(const bench_store *store, uint64_t row_number);

/* Writes a row for each id. The same id and `version` give the same bits. */
void bench_make_rows(bench_batch batch, size_t dim, uint64_t version);

/* Ends the program unless each row is its id's. */
void bench_verify_rows(bench_batch batch, size_t dim);

#endif
