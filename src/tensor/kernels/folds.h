/* Sums along rows, and matrix products. */
#ifndef EMB_TENSOR_KERNELS_FOLDS_H
#define EMB_TENSOR_KERNELS_FOLDS_H

#include "tensor/kernels/maps.h"

/* A row is summed in 64 bytes of lanes whatever the CPU has, so that all add in the same order. */
enum { PARTS = 64 / VECTOR_BYTES };

/* So many rows are folded in step, to share a loop and the loads of the row that they meet. */
enum { GROUP_ROWS = 4 / PARTS };

/* Lane i of the result is lane from[i] of `low` and `high` side by side. */
INLINE vreal shuffle(vreal low, vreal high, vbits from)
{
#ifdef __clang__
    vreal result = low;
    UNROLLED
    for (size_t lane = 0; lane < LANES; lane++)
        result[lane] = ((size_t)from[lane] < LANES ? low : high)[(size_t)from[lane] % LANES];
    return result;
#else
    return __builtin_shuffle(low, high, from);
#endif
}

INLINE vreal add_term(emb_fold fold, vreal x, vreal y, vreal total)
{
    vreal term = fold == EMB_FOLD_DOT        ? x * y
                 : fold == EMB_FOLD_DISTANCE ? (x - y) * (x - y)
                 : fold == EMB_FOLD_SQUARES  ? x * x
                                             : x;
    return fold == EMB_FOLD_MAX ? most_of(x, total) : total + term;
}

INLINE vreal fold_in(emb_fold fold, emb_dtype dtype, const char *row, const char *other, size_t dim,
                     size_t column, size_t count, vreal total)
{
    vreal x = load_values(dtype, row, dim, column, count);
    vreal y = fold <= EMB_FOLD_DISTANCE ? load_reals(other, column, count) : x;
    vreal next = add_term(fold, x, y, total);
    return count == LANES ? next : pick(lane_numbers() < (real_bits)count, next, total);
}

INLINE vreal join(emb_fold fold, vreal x, vreal y)
{
    return fold == EMB_FOLD_MAX ? most_of(x, y) : x + y;
}

/* Joins the upper half of the parts to the lower, until one is left. */
INLINE vreal join_parts(emb_fold fold, vreal parts[PARTS])
{
    UNROLLED
    for (size_t half = PARTS / 2; half > 0; half /= 2) {
        UNROLLED
        for (size_t i = 0; i < half; i++)
            parts[i] = join(fold, parts[i], parts[i + half]);
    }
    return parts[0];
}

/* What a fold reads: the rows in `list`, or else those of `x`. */
typedef struct fold_job {
    emb_fold fold;
    emb_dtype dtype;
    const void *const *list;
    emb_strided x, y;
    size_t dim;
} fold_job;

INLINE vreal fold_at(fold_job job, size_t row, size_t column, size_t count, vreal total)
{
    const char *x = job.list ? job.list[row] : emb_strided_from(job.x, row).first;
    return fold_in(job.fold, job.dtype, x, emb_strided_from(job.y, row).first, job.dim, column,
                   count, total);
}

/* Asking for a line at a time, between the sums, keeps the memory busy throughout. */
INLINE void ask_ahead(fold_job job, size_t first, size_t rows, size_t column)
{
    if (!job.list)
        return;
    UNROLLED
    for (size_t row = 0; row < rows; row++) {
        uintptr_t start = (uintptr_t)job.list[first + row + EMB_DOTS_AHEAD]; /* perhaps of no row */
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        __builtin_prefetch((const void *)(start + column * value_bytes(job.dtype) - 1));
    }
}

/* Brings each of `rows` rows, from `first` on, down to one vector. */
INLINE void fold_group(fold_job job, size_t first, size_t rows, vreal *out)
{
    vreal totals[GROUP_ROWS][PARTS];
    UNROLLED
    for (size_t i = 0; i < rows * PARTS; i++)
        totals[i / PARTS][i % PARTS] = splat(job.fold == EMB_FOLD_MAX ? -(real)INFINITY : 0);
    size_t column = 0;
    for (; column + PARTS * LANES <= job.dim; column += PARTS * LANES) {
        ask_ahead(job, first, rows, column);
        UNROLLED
        for (size_t i = 0; i < rows * PARTS; i++)
            totals[i / PARTS][i % PARTS] =
                fold_at(job, first + i / PARTS, column + i % PARTS * LANES, LANES,
                        totals[i / PARTS][i % PARTS]);
    }
    ask_ahead(job, first, rows, job.dim);
    UNROLLED
    for (size_t part = 0; part < PARTS; part++, column += LANES) {
        if (column >= job.dim)
            break;
        UNROLLED
        for (size_t row = 0; row < rows; row++)
            totals[row][part] = fold_at(job, first + row, column, EMB_MIN(job.dim - column, LANES),
                                        totals[row][part]);
    }
    UNROLLED
    for (size_t row = 0; row < rows; row++)
        out[row] = join_parts(job.fold, totals[row]);
}

/* Joins the upper half of each vector's lanes to the lower until one is left, which becomes a lane
 * of the result. `rows` is LANES, whose vectors share their shuffles, or 1. */
INLINE vreal join_lanes(emb_fold fold, size_t rows, vreal *totals)
{
    UNROLLED
    for (size_t half = LANES / 2; half > 0; half /= 2) {
        vbits lower = lane_numbers() + (lane_numbers() & -(real_bits)half);
        UNROLLED
        for (size_t i = 0; i < EMB_MIN(half, rows); i++) {
            vreal one = totals[2 * i];
            vreal other = rows > 1 ? totals[2 * i + 1] : one;
            totals[i] = join(fold, rows > 1 ? shuffle(one, other, lower) : one,
                             shuffle(one, other, lower + (real_bits)half));
        }
    }
    return totals[0];
}

/* A lane for each of LANES rows. */
INLINE vreal fold_tile(fold_job job, size_t first)
{
    vreal totals[LANES];
    for (size_t i = 0; i < LANES; i += GROUP_ROWS)
        fold_group(job, first + i, GROUP_ROWS, totals + i);
    return join_lanes(job.fold, LANES, totals);
}

/* Each lane goes through a stretch of its own, since a core reads several streams from memory
 * faster than one, however far ahead that is prefetched. */
INLINE void fold_stretches(fold_job job, size_t length, packed_real *out)
{
    fold_job across = job;
    across.x.stride_bytes *= length;
    for (size_t row = 0; row < length; row++) {
        across.x.first = emb_strided_from(job.x, row).first;
        vreal results = fold_tile(across, 0);
        UNROLLED
        for (size_t lane = 0; lane < LANES; lane++)
            out[lane * length + row] = results[lane];
    }
}

/* A lane for each of LANES rows, which fit in `parts` vectors. They are loaded whole, and what lies
 * past a row's end is cleared, as it is in `y`. */
INLINE vreal fold_narrow_tile(fold_job job, size_t first, size_t parts, const vreal *y)
{
    vreal totals[LANES];
    UNROLLED
    for (size_t row = 0; row < LANES; row++) {
        const void *values = emb_strided_from(job.x, first + row).first;
        vreal sums[PARTS] = {{0}};
        UNROLLED
        for (size_t part = 0; part < parts; part++) {
            vbits in_row = lane_numbers() + (real_bits)(part * LANES) < (real_bits)job.dim;
            vbits x = (vbits)load_values(job.dtype, values, job.dim, part * LANES, LANES);
            sums[part] = add_term(job.fold, (vreal)(x & in_row), y[part], sums[part]);
        }
        totals[row] = join_parts(job.fold, sums);
    }
    return join_lanes(job.fold, LANES, totals);
}

/* Loading part of a vector costs far more than folding it. So this loads on into the next rows, and
 * leaves the last few, after which there is nothing. Returns how many it did. */
INLINE size_t fold_narrow(fold_job job, size_t count, packed_real *out)
{
    const size_t reach_bytes = PARTS * LANES * value_bytes(job.dtype);
    const size_t spared = job.x.stride_bytes ? reach_bytes / job.x.stride_bytes + 1 : count;
    vreal y[PARTS] = {{0}};
    if (job.fold <= EMB_FOLD_DISTANCE)
        memcpy(y, job.y.first, job.dim * sizeof(real));
    size_t row = 0;
    for (; row + LANES + spared <= count; row += LANES)
        store_reals(out, row, LANES,
                    job.dim <= LANES ? fold_narrow_tile(job, row, 1, y)
                                     : fold_narrow_tile(job, row, PARTS, y));
    return row;
}

/* Rows that all meet the same one, or none, go LANES at a time. The bits are the same. */
INLINE void fold_all(fold_job job, size_t count, packed_real *out)
{
    size_t row = 0;
    if (job.fold != EMB_FOLD_MAX && (job.fold > EMB_FOLD_DISTANCE || job.y.stride_bytes == 0)) {
        fold_job shared = job;
        shared.y.stride_bytes = 0;
        if (job.list) {
            for (; row + LANES <= count; row += LANES)
                store_reals(out, row, LANES, fold_tile(shared, row));
        } else if (job.dim < PARTS * LANES) {
            row = count > LANES ? fold_narrow(shared, count, out) : 0;
        } else {
            fold_stretches(shared, count / LANES, out);
            row = count - count % LANES;
        }
    }
    for (vreal total; row < count; row++) {
        fold_group(job, row, 1, &total);
        out[row] = join_lanes(job.fold, 1, &total)[0];
    }
}

#define DEFINE_FOLD(dtype, fold)                                                                   \
    static void fold_##fold##_##dtype(emb_strided x, emb_strided y, size_t count, size_t dim,      \
                                      void *out)                                                   \
    {                                                                                              \
        fold_all((fold_job){EMB_FOLD_##fold, EMB_##dtype, NULL, x, y, dim}, count, out);           \
    }
#define FOLD(dtype, how) .fold[EMB_FOLD_##how] = fold_##how##_##dtype

#define DEFINE_DOTS(dtype)                                                                         \
    static __attribute__((nonnull)) void dots_##dtype(const void *const *rows, emb_strided y,      \
                                                      size_t count, size_t dim, void *out)         \
    {                                                                                              \
        fold_all((fold_job){EMB_FOLD_DOT, EMB_##dtype, rows, {0}, y, dim}, count, out);            \
    }

#define DEFINE_SCORES(dtype)                                                                       \
    DEFINE_DOTS(dtype)                                                                             \
    DEFINE_FOLD(dtype, DOT) DEFINE_FOLD(dtype, DISTANCE) DEFINE_FOLD(dtype, SQUARES)
#define SCORES(dtype)                                                                              \
    .dots = dots_##dtype, FOLD(dtype, DOT), FOLD(dtype, DISTANCE), FOLD(dtype, SQUARES)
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
