#include "trainer.h"

#include <math.h>

#include "tensor/random.h"

struct bench_trainer {
    const bench_job *job;
    uint32_t *seen; /* a place in `sums` plus one, by an id's hash */
    size_t seen_count;
    bench_batch sums;
    unsigned step;
    float adam_rate;
};

bench_trainer *bench_trainer_open(const bench_job *job)
{
    size_t most = job->batch * bench_parts(job);
    bench_trainer *self = bench_allocate(sizeof *self);
    self->job = job;
    for (self->seen_count = 1; self->seen_count < 4 * most;)
        self->seen_count *= 2;
    self->seen = bench_allocate(self->seen_count * sizeof *self->seen);
    self->sums = bench_batch_allocate(most, job->dim * sizeof(float));
    return self;
}

#define ADD(type)                                                                                  \
    for (size_t i = 0; i < count; i++)                                                             \
    ((type *)sums)[i] += ((const type *)values)[i]

void bench_add(emb_dtype dtype, void *restrict sums, const void *restrict values, size_t count)
{
    size_t value_bytes = emb_dtypes[dtype].value_bytes;
    if (dtype == EMB_F32)
        ADD(float);
    else if (dtype == EMB_F64)
        ADD(double);
    else if (value_bytes == 1)
        ADD(uint8_t);
    else if (value_bytes == 2)
        ADD(uint16_t);
    else if (value_bytes == 4)
        ADD(uint32_t);
    else
        ADD(uint64_t);
}

bench_batch bench_begin_step(bench_trainer *self, bench_batch gradients)
{
    const size_t dim = self->job->dim, row_bytes = dim * sizeof(float);
    const size_t mask = self->seen_count - 1;
    uint32_t *seen = memset(self->seen, 0, self->seen_count * sizeof *seen);
    bench_batch sums = {self->sums.ids, self->sums.rows, 0};
    for (size_t i = 0; i < gradients.count; i++) {
        const char *gradient = gradients.rows + i * row_bytes;
        size_t at = emb_random_at(0, (uint64_t)gradients.ids[i]) & mask;
        while (seen[at] && sums.ids[seen[at] - 1] != gradients.ids[i])
            at = (at + 1) & mask;
        if (seen[at]) {
            bench_add(EMB_F32, sums.rows + (seen[at] - 1) * row_bytes, gradient, dim);
            continue;
        }
        sums.ids[sums.count] = gradients.ids[i];
        memcpy(sums.rows + sums.count * row_bytes, gradient, row_bytes);
        seen[at] = (uint32_t)++sums.count;
    }
    double step = ++self->step;
    self->adam_rate = (float)(0.001 * sqrt(1 - pow(0.999, step)) / (1 - pow(0.9, step)));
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

void bench_optimize(const bench_trainer *self, size_t position, float *row, float *state)
{
    const size_t dim = self->job->dim;
    const float *gradient = (const float *)self->sums.rows + position * dim;
    if (self->job->optimizer == BENCH_ADAGRAD)
        adagrad(gradient, row, state, dim);
    else
        adam(gradient, row, state, state + dim, dim, self->adam_rate);
}

void bench_sum_bags(const float *rows, size_t count, size_t dim, float *sums)
{
    memset(sums, 0, bench_bag_count(count) * dim * sizeof *sums);
    for (size_t i = 0; i < count; i++)
        bench_add(EMB_F32, sums + i / BENCH_BAG_IDS * dim, rows + i * dim, dim);
}

/* In separate lanes, since the compiler may not reorder one sum. */
void bench_square_norms(const float *rows, size_t count, size_t dim, float *norms)
{
    enum { LANES = 8 };
    for (size_t i = 0; i < count; i++, rows += dim) {
        float lanes[LANES] = {0}, sum = 0;
        size_t column = 0;
        for (; column + LANES <= dim; column += LANES)
            for (size_t lane = 0; lane < LANES; lane++)
                lanes[lane] += rows[column + lane] * rows[column + lane];
        for (; column < dim; column++)
            sum += rows[column] * rows[column];
        for (size_t lane = 0; lane < LANES; lane++)
            sum += lanes[lane];
        norms[i] = sum;
    }
}
