/* What every client of embstore calls the job's tables and programs. */
#ifndef BENCH_NAMES_H
#define BENCH_NAMES_H

#include <stdio.h>

#include "store.h"

#define BENCH_NORMS "norms = dot(bench[i], bench[i])"

typedef struct bench_name {
    char text[48];
} bench_name;

static inline bench_name bench_table_name(const bench_job *job, size_t number)
{
    bench_name name;
    snprintf(name.text, sizeof name.text, number ? "%s%zu" : "%s", job->table, number);
    return name;
}

/* The program of the job's predictor, which has the name of its first table. */
static inline bench_name bench_program(const bench_job *job)
{
    bench_name program = {BENCH_NORMS};
    if (job->optimizer)
        snprintf(program.text, sizeof program.text, "loss = sum(%s[i])", job->table);
    return program;
}

/* Where each bag of a request starts. They last until the program ends. */
static inline const int64_t *bench_bag_offsets(const bench_job *job)
{
    int64_t *offsets = bench_allocate(bench_bag_count(job->batch) * sizeof *offsets);
    for (size_t bag = 0; bag < bench_bag_count(job->batch); bag++)
        offsets[bag] = (int64_t)bag * BENCH_BAG_IDS;
    return offsets;
}

#endif
