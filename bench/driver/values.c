#include "values.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"

/* Few enough that making rows pushes little else out of the cache. */
enum { RUN_STARTS = 16384 };

static float pool[RUN_STARTS + BENCH_MAX_DIM];
static uint64_t random_state;

/* SplitMix64's finalizer, which is a bijection. */
static uint64_t mix(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

static float fraction_of(uint64_t bits)
{
    return (float)(bits >> 40) * 0x1p-24f;
}

void bench_values_init(void)
{
    for (size_t i = 0; i < EMB_COUNT_OF(pool); i++)
        pool[i] = fraction_of(mix(i)) - 1;
    random_state = mix((uint64_t)emb_clock_unix_us());
}

uint64_t bench_random(void)
{
    return mix(random_state += UINT64_C(0x9e3779b97f4a7c15));
}

int64_t bench_id_of(const bench_store *store, uint64_t row_number)
{
    return (int64_t)(store->numbered ? row_number : mix(row_number));
}

static const float *run_of(int64_t id)
{
    return pool + mix((uint64_t)id) % RUN_STARTS;
}

void bench_make_rows(bench_batch batch, size_t dim, uint64_t version)
{
    for (size_t i = 0; i < batch.count; i++) {
        const float *run = run_of(batch.ids[i]);
        float *row = batch.rows + i * dim;
        float offset = fraction_of(mix((uint64_t)batch.ids[i] ^ version));
        for (size_t column = 0; column < dim; column++)
            row[column] = run[column] + offset;
    }
}

void bench_verify_rows(bench_batch batch, size_t dim)
{
    for (size_t i = 0; i < batch.count; i++) {
        const float *run = run_of(batch.ids[i]);
        const float *row = batch.rows + i * dim;
        float offset = row[0] - run[0];
        float tolerance = 1e-5f * (1 + fabsf(offset));
        int wrong = 0;
        for (size_t column = 0; column < dim; column++)
            wrong |= !(fabsf(row[column] - run[column] - offset) <= tolerance);
        if (wrong)
            errx(1, "wrong row for id %" PRId64 "; was the table filled with these rows and dim?",
                 batch.ids[i]);
    }
}
