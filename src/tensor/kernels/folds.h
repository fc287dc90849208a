/* Sums along rows, and matrix products. */
#ifndef EMB_TENSOR_KERNELS_FOLDS_H
#define EMB_TENSOR_KERNELS_FOLDS_H

#include "tensor/kernels/maps.h"

/* A row is summed in 64 bytes of lanes whatever the CPU has, so that all add in the same order. */
enum { PARTS = 64 / VECTOR_BYTES, FOLD_AHEAD_BYTES = 4096 };

INLINE vreal fold_in(emb_fold fold, emb_dtype dtype, const char *row, const char *other, size_t dim,
                     size_t column, size_t count, vreal total)
{
    vreal x = load_values(dtype, row, dim, column, count);
    vreal y = fold <= EMB_FOLD_DISTANCE ? load_reals(other, column, count) : x;
    vreal term = fold == EMB_FOLD_DOT        ? x * y
                 : fold == EMB_FOLD_DISTANCE ? (x - y) * (x - y)
                 : fold == EMB_FOLD_SQUARES  ? x * x
                                             : x;
    vreal next = fold == EMB_FOLD_MAX ? pick(is_nan(x), x, greater(x, total)) : total + term;
    return count == LANES ? next : pick(lane_numbers() < (real_bits)count, next, total);
}

/* Adds the upper half of the lanes to the lower, until one is left. */
INLINE real sum_of_lanes(const vreal parts[PARTS])
{
    typedef real quarter __attribute__((vector_size(16)));
    union {
        vreal parts[PARTS];
        quarter quarters[4];
    } all;
    UNROLLED
    for (size_t i = 0; i < PARTS; i++)
        all.parts[i] = parts[i];
    quarter sum = (all.quarters[0] + all.quarters[2]) + (all.quarters[1] + all.quarters[3]);
#ifdef REAL_IS_F64
    return sum[0] + sum[1];
#else
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
#endif
}

INLINE real most_of_lanes(const vreal parts[PARTS])
{
    real most = parts[0][0];
    for (size_t i = 0; i < PARTS; i++)
        for (size_t lane = 0; lane < LANES; lane++)
            most = parts[i][lane] > most || isnan(parts[i][lane]) ? parts[i][lane] : most;
    return most;
}

INLINE real fold_row(emb_fold fold, emb_dtype dtype, const char *x, const char *y, size_t dim)
{
    vreal totals[PARTS];
    UNROLLED
    for (size_t i = 0; i < PARTS; i++)
        totals[i] = splat(fold == EMB_FOLD_MAX ? -(real)INFINITY : 0);
    size_t column = 0;
    for (; column + PARTS * LANES <= dim; column += PARTS * LANES) {
        __builtin_prefetch(x + column * value_bytes(dtype) + FOLD_AHEAD_BYTES);
        UNROLLED
        for (size_t i = 0; i < PARTS; i++)
            totals[i] = fold_in(fold, dtype, x, y, dim, column + i * LANES, LANES, totals[i]);
    }
    UNROLLED
    for (size_t i = 0; i < PARTS; i++, column += LANES) {
        if (column >= dim)
            break;
        totals[i] =
            fold_in(fold, dtype, x, y, dim, column, EMB_MIN(dim - column, LANES), totals[i]);
    }
    return fold == EMB_FOLD_MAX ? most_of_lanes(totals) : sum_of_lanes(totals);
}

#define DEFINE_FOLD(dtype, fold)                                                                   \
    static void fold_##fold##_##dtype(emb_strided x, emb_strided y, size_t count, size_t dim,      \
                                      void *out)                                                   \
    {                                                                                              \
        for (size_t i = 0; i < count; i++)                                                         \
            ((packed_real *)out)[i] =                                                              \
                fold_row(EMB_FOLD_##fold, EMB_##dtype, (const char *)x.first + i * x.stride_bytes, \
                         (const char *)y.first + i * y.stride_bytes, dim);                         \
    }
#define FOLD(dtype, how) .fold[EMB_FOLD_##how] = fold_##how##_##dtype

#define DEFINE_SCORES(dtype)                                                                       \
    DEFINE_FOLD(dtype, DOT) DEFINE_FOLD(dtype, DISTANCE) DEFINE_FOLD(dtype, SQUARES)
#define SCORES(dtype) FOLD(dtype, DOT), FOLD(dtype, DISTANCE), FOLD(dtype, SQUARES)
#define DEFINE_REDUCTIONS(dtype) DEFINE_FOLD(dtype, SUM) DEFINE_FOLD(dtype, MAX)
#define REDUCTIONS(dtype) FOLD(dtype, SUM), FOLD(dtype, MAX)

enum { TILE_ROWS = 8 };

/* One vector of each of `rows` rows of the product, held in registers throughout. */
INLINE void multiply_tile(emb_product sizes, size_t rows, const packed_real *x,
                          const packed_real *y, size_t count, packed_real *out)
{
    vreal totals[TILE_ROWS] = {{0}};
    for (size_t k = 0; k < sizes.depth; k++) {
        vreal right = load_reals(y, k * sizes.columns, count);
        UNROLLED
        for (size_t row = 0; row < rows; row++)
            totals[row] += x[row * sizes.depth + k] * right;
    }
    UNROLLED
    for (size_t row = 0; row < rows; row++)
        store_reals(out, row * sizes.columns, count, totals[row]);
}

INLINE void multiply_rows(emb_product sizes, size_t first, size_t rows, const packed_real *x,
                          const packed_real *y, packed_real *out)
{
    FOR_VECTORS(column, count, sizes.columns,
                multiply_tile(sizes, rows, x + first * sizes.depth, y + column, count,
                              out + first * sizes.columns + column));
}

static void product(emb_product sizes, const void *x, const void *y, void *out)
{
    size_t row = 0;
    for (; row + TILE_ROWS <= sizes.rows; row += TILE_ROWS)
        multiply_rows(sizes, row, TILE_ROWS, x, y, out);
    for (; row < sizes.rows; row++)
        multiply_rows(sizes, row, 1, x, y, out);
}

#endif
