/* The table that `embstore bench` works on, and the ids that it asks for. */
#ifndef EMB_CLI_BENCH_TABLE_H
#define EMB_CLI_BENCH_TABLE_H

#include "cli/bench_ids.h"
#include "cli/remote.h"

typedef struct emb_bench_table {
    emb_remote remote;
    emb_job job;
    const char *name; /* the user's table, or NULL for a scratch one */
    size_t rows;      /* to make, or the most to take ids from */
    size_t dim;
    emb_dtype dtype;
    const char *optimizer; /* or NULL */
    emb_id_pattern pattern;

    emb_table_handle *handle;
    int64_t *ids; /* of `rows` rows */
    bool may_exist;
    char scratch_name[32];
} emb_bench_table;

/* Opens the named table and takes its shape, or creates an empty scratch table and names it. */
emb_status emb_bench_table_open(emb_bench_table *self);

/* Sets `ids`: fills a scratch table, or scans the user's, which may lower `rows`. */
emb_status emb_bench_table_load(emb_bench_table *self);

/* Drops a scratch table, whatever failed before. It keeps the error of a `status` that is one. */
emb_status emb_bench_table_close(emb_bench_table *self, emb_status status);

#endif
