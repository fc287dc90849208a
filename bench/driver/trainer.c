#include "trainer.h"

#include <math.h>

struct bench_trainer {
    const bench_job *job;
    uint32_t *seen; /* a place in `sums` plus one, by the low bits of an id, which are random */
    size_t seen_count;
    bench_batch sums;
    unsigned step;
};

size_t bench_stored_dim(const bench_job *job)
{
    return job->dim * (1 + (size_t)job->optimizer);
}

bench_trainer *bench_trainer_open(const bench_job *job)
{
    bench_trainer *self = bench_allocate(sizeof *self);
    self->job = job;
    for (self->seen_count = 1; self->seen_count < 4 * job->batch;)
        self->seen_count *= 2;
    self->seen = bench_allocate(self->seen_count * sizeof *self->seen);
    self->sums.ids = bench_allocate(job->batch * sizeof(int64_t));
    self->sums.rows = bench_allocate(job->batch * bench_row_bytes(job));
    return self;
}

static void add(float *restrict sum, const float *restrict row, size_t dim)
{
    for (size_t column = 0; column < dim; column++)
        sum[column] += row[column];
}

bench_batch bench_sum_duplicates(bench_trainer *self, bench_batch gradients)
{
    const size_t dim = self->job->dim;
    const size_t mask = self->seen_count - 1;
    uint32_t *seen = memset(self->seen, 0, self->seen_count * sizeof *seen);
    bench_batch sums = self->sums;
    for (size_t i = 0; i < gradients.count; i++) {
        size_t at = (size_t)gradients.ids[i] & mask;
        while (seen[at] && sums.ids[seen[at] - 1] != gradients.ids[i])
            at = (at + 1) & mask;
        if (seen[at]) {
            add(sums.rows + (seen[at] - 1) * dim, gradients.rows + i * dim, dim);
            continue;
        }
        sums.ids[sums.count] = gradients.ids[i];
        memcpy(sums.rows + sums.count * dim, gradients.rows + i * dim, dim * sizeof(float));
        seen[at] = (uint32_t)++sums.count;
    }
    return sums;
}

static void adagrad(const float *restrict g, float *restrict row, float *restrict squares,
                    size_t dim)
{
    for (size_t i = 0; i < dim; i++) {
        squares[i] += g[i] * g[i];
        row[i] -= 0.01f * g[i] / (sqrtf(squares[i]) + 1e-10f);
    }
}

static void adam(const float *restrict g, float *restrict row, float *restrict mean,
                 float *restrict square, size_t dim, float rate)
{
    for (size_t i = 0; i < dim; i++) {
        mean[i] += 0.1f * (g[i] - mean[i]);
        square[i] += 0.001f * (g[i] * g[i] - square[i]);
        row[i] -= rate * mean[i] / (sqrtf(square[i]) + 1e-8f);
    }
}

void bench_optimize(bench_trainer *self, bench_batch gradients, float *stored)
{
    const size_t dim = self->job->dim;
    double step = ++self->step;
    float rate = (float)(0.001 * sqrt(1 - pow(0.999, step)) / (1 - pow(0.9, step)));
    for (size_t i = 0; i < gradients.count; i++, stored += bench_stored_dim(self->job)) {
        if (self->job->optimizer == BENCH_ADAGRAD)
            adagrad(gradients.rows + i * dim, stored, stored + dim, dim);
        else
            adam(gradients.rows + i * dim, stored, stored + dim, stored + 2 * dim, dim, rate);
    }
}

void bench_sum_bags(bench_batch rows, size_t dim, float *sums)
{
    memset(sums, 0, bench_bag_count(rows.count) * dim * sizeof *sums);
    for (size_t i = 0; i < rows.count; i++)
        add(sums + i / BENCH_BAG_IDS * dim, rows.rows + i * dim, dim);
}
