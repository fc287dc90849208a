/* Sums and maxima of vectors. Each column is reduced alone, in the order of the rows. */
#ifndef EMB_TENSOR_KERNELS_POOL_H
#define EMB_TENSOR_KERNELS_POOL_H

#include "tensor/kernels/values.h"

static size_t add(size_t dim, void *sum, double weight, const void *vector)
{
    size_t overflows = 0;
    FOR_VECTORS(column, count, dim, {
        unsigned overflowed = 0;
        vreal term = (real)weight * load_reals(vector, column, count);
        vreal result = saturate(load_reals(sum, column, count) + term, REAL_MAX, &overflowed);
        store_reals(sum, column, count, result);
        overflows += count_lanes(overflowed);
    });
    return overflows;
}

static void fill(void *vector, size_t dim, double value)
{
    FOR_VECTORS(column, count, dim, store_reals(vector, column, count, splat((real)value)));
}

static void divide(void *vector, size_t dim, double divisor)
{
    FOR_VECTORS(column, count, dim, {
        vreal quotient = load_reals(vector, column, count) / (real)divisor;
        store_reals(vector, column, count, clamp(quotient, splat(-REAL_MAX), splat(REAL_MAX)));
    });
}

typedef enum reduction { SUM, SATURATING_SUM, MAXIMUM } reduction;

typedef struct run {
    emb_dtype dtype;
    size_t dim;
    const void *const *rows;
    const emb_packed_f32 *weights;
    size_t row_count;
} run;

enum { MOST_VECTORS = 4 };

/* Takes all the rows into `vectors` vectors of the total, held in registers meanwhile. Leaves the
 * total as it was, and fails, if a SUM overflows. */
INLINE bool reduce(reduction how, run rows, size_t column, size_t vectors, size_t count,
                   void *total)
{
    vreal totals[MOST_VECTORS] = {{0}};
    unsigned overflowed = 0;
    UNROLLED
    for (size_t i = 0; i < vectors; i++)
        totals[i] = load_reals(total, column + i * LANES, count);
    for (size_t row = 0; row < rows.row_count; row++) {
        real weight = rows.weights ? rows.weights[row] : 1;
        UNROLLED
        for (size_t i = 0; i < vectors; i++) {
            vreal x = load_values(rows.dtype, rows.rows[row], rows.dim, column + i * LANES, count);
            totals[i] = how == MAXIMUM ? greater(x, totals[i]) : totals[i] + weight * x;
            if (how == SATURATING_SUM)
                totals[i] = clamp(totals[i], splat(-REAL_MAX), splat(REAL_MAX));
        }
    }
    UNROLLED
    for (size_t i = 0; i < vectors; i++)
        overflowed |= lanes_beyond(totals[i], REAL_MAX);
    if (how == SUM && RARELY(overflowed))
        return false;
    UNROLLED
    for (size_t i = 0; i < vectors; i++)
        store_reals(total, column + i * LANES, count, totals[i]);
    return true;
}

/* Saturating at every row would double the time, so it waits until a sum has overflowed. Sums that
 * do not overflow come out the same either way. */
__attribute__((noinline, cold)) static void sum_rest_with_care(run rows, size_t column, void *total)
{
    for (; column < rows.dim; column += LANES)
        reduce(SATURATING_SUM, rows, column, 1, EMB_MIN(rows.dim - column, LANES), total);
}

INLINE void pool(reduction how, run rows, void *total)
{
    size_t column = 0;
    UNROLLED
    for (size_t vectors = MOST_VECTORS; vectors > 0; vectors /= 2)
        while (column + vectors * LANES <= rows.dim &&
               reduce(how, rows, column, vectors, LANES, total))
            column += vectors * LANES;
    size_t rest = rows.dim - column;
    if (rest >= LANES || (rest > 0 && !reduce(how, rows, column, 1, rest, total)))
        sum_rest_with_care(rows, column, total);
}

#define DEFINE_POOL(dtype, how)                                                                    \
    static void pool_##how##_##dtype(size_t dim, const void *const *rows,                          \
                                     const emb_packed_f32 *weights, size_t count, void *total)     \
    {                                                                                              \
        pool(how, (run){EMB_##dtype, dim, rows, weights, count}, total);                           \
    }

#define DEFINE_POOLS(dtype) DEFINE_POOL(dtype, SUM) DEFINE_POOL(dtype, MAXIMUM)
#define POOLS(dtype) .pool_sum = pool_SUM_##dtype, .pool_max = pool_MAXIMUM_##dtype

#endif
