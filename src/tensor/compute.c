#include "tensor/compute.h"

#include "tensor/kernels/kernels.h"
#include "tensor/scalar.h"

/* The sign is the divisor's, as in NumPy. */
static bool whole_remainder(int64_t x, int64_t y, int64_t *out)
{
    if (y == 0)
        return false;
    int64_t rest = y == -1 ? 0 : x % y;
    *out = rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
    return true;
}

static bool map_whole(emb_map map, int64_t x, int64_t y, int64_t *out)
{
    switch (map) {
    case EMB_MAP_ADD:
        return !__builtin_add_overflow(x, y, out);
    case EMB_MAP_SUBTRACT:
        return !__builtin_sub_overflow(x, y, out);
    case EMB_MAP_MULTIPLY:
        return !__builtin_mul_overflow(x, y, out);
    case EMB_MAP_REMAINDER:
        return whole_remainder(x, y, out);
    case EMB_MAP_NEGATE:
        return !__builtin_mul_overflow(x, -1, out);
    case EMB_MAP_ABS:
        return !__builtin_mul_overflow(x, x < 0 ? -1 : 1, out);
    case EMB_MAP_MINIMUM:
        *out = EMB_MIN(x, y);
        return true;
    case EMB_MAP_MAXIMUM:
        *out = EMB_MAX(x, y);
        return true;
    case EMB_MAP_RELU:
        *out = EMB_MAX(x, 0);
        return true;
    default:
        *out = map == EMB_MAP_GREATER ? x > y : x == y;
        return true;
    }
}

bool emb_compute_map(emb_map map, emb_dtype work, const void *x, const void *y, size_t count,
                     void *out)
{
    if (work != EMB_I64) {
        emb_kernels_for(work)->map[map](x, y, count, out);
        return true;
    }
    for (size_t i = 0; i < count; i++) {
        int64_t result;
        if (!map_whole(map, emb_whole_load(work, x, i), emb_whole_load(work, y, i), &result))
            return false;
        emb_whole_store(work, out, i, result);
    }
    return true;
}

static bool multiply_wholes(emb_product sizes, const emb_packed_i64 *x, const emb_packed_i64 *y,
                            emb_packed_i64 *out)
{
    memset(out, 0, sizes.rows * sizes.columns * sizeof *out);
    for (size_t row = 0; row < sizes.rows; row++, x += sizes.depth, out += sizes.columns)
        for (size_t k = 0; k < sizes.depth; k++)
            for (size_t column = 0; column < sizes.columns; column++) {
                int64_t term;
                if (__builtin_mul_overflow(x[k], y[k * sizes.columns + column], &term) ||
                    __builtin_add_overflow(out[column], term, &term))
                    return false;
                out[column] = term;
            }
    return true;
}

bool emb_compute_product(emb_dtype work, emb_product sizes, const void *x, const void *y, void *out)
{
    if (work == EMB_I64)
        return multiply_wholes(sizes, x, y, out);
    emb_kernels_for(work)->product(sizes, x, y, out);
    return true;
}

emb_fold_kernel *emb_compute_fold(emb_fold fold, emb_dtype dtype)
{
    return emb_kernels_for(dtype)->of[dtype].fold[fold];
}

emb_dots_kernel *emb_compute_dots(emb_dtype dtype)
{
    return emb_kernels_for(dtype)->of[dtype].dots;
}

void emb_compute_repeat(emb_dtype work, const void *values, size_t count, size_t times, void *out)
{
    if (work != EMB_I64) {
        emb_kernels_for(work)->repeat(values, count, times, out);
        return;
    }
    for (size_t i = 0; i < count; i++)
        for (size_t copy = 0; copy < times; copy++)
            emb_whole_store(work, out, i * times + copy, emb_whole_load(work, values, i));
}
