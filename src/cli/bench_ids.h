/* The ids of a benchmark, for `embstore bench` and for bench/driver. A table's rows are numbered
 * from 0. A pattern says which id each number has, and in what order the numbers come. */
#ifndef EMB_CLI_BENCH_IDS_H
#define EMB_CLI_BENCH_IDS_H

#include "base/error.h"

typedef enum emb_id_pattern {
    EMB_IDS_UNIFORM,    /* spread over all of int64, and drawn at random */
    EMB_IDS_ZIPF,       /* the same, but row k comes about 1 / (k + 1) times as often as row 0 */
    EMB_IDS_SEQUENTIAL, /* 0, 1, 2 and so on, in order */
    EMB_IDS_STRIDED     /* the multiples of 2^20, in order */
} emb_id_pattern;

/* The error lists the names. */
emb_status emb_id_pattern_parse(const char *name, emb_id_pattern *pattern, emb_error *error);

/* Numbers below 2^44 all have different ids. */
int64_t emb_id_of_row(emb_id_pattern pattern, uint64_t row_number);

/* One thread's source of row numbers. */
typedef struct emb_row_picker {
    emb_id_pattern pattern;
    uint64_t rows; /* 1 or more */
    uint64_t seed;
    uint64_t picked;
} emb_row_picker;

uint64_t emb_pick_row(emb_row_picker *picker);

#endif
