/* Random f32 lanes from a row's key: initial values, and stochastic rounding. Frozen: see
 * docs/formats.md. */
#ifndef EMB_TENSOR_KERNELS_RANDOM_H
#define EMB_TENSOR_KERNELS_RANDOM_H

#include "tensor/kernels/kernels.h"
#include "tensor/kernels/values.h"

#ifndef REAL_IS_F64

/* The finalizer of MurmurHash3. */
INLINE vu32 scramble(vu32 x)
{
    x = (x ^ x >> 16) * 0x85ebca6bU;
    x = (x ^ x >> 13) * 0xc2b2ae35U;
    return x ^ x >> 16;
}

/* The `nth` random word of each column from `column` on. */
INLINE vu32 random_words(uint64_t key, size_t column, uint32_t nth)
{
    vu32 counters = (vu32)lane_numbers() + (uint32_t)(key + column + (size_t)nth * EMB_MAX_DIM);
    return scramble(scramble(counters) ^ (uint32_t)(key >> 32));
}

/* One of the odd multiples of 2^-24 between -1 and 1. */
INLINE vreal signed_unit(vu32 words)
{
    return __builtin_convertvector((vbits)words >> 7 | 1, vreal) * 0x1p-24F;
}

/* The logarithm of a uniform number from 2^-31 to 1. */
INLINE vreal log_of_unit(vu32 words)
{
    const int32_t root_of_half = 0x3f3504f3;
    vbits bits = (vbits) __builtin_convertvector((vbits)(words >> 1 | 1), vreal);
    vbits exponent = (bits - root_of_half) >> 23;
    vreal near_one = (vreal)(bits - (exponent << 23));
    /* log x = 2 atanh((x - 1) / (x + 1)) */
    vreal t = (near_one - 1) / (near_one + 1);
    vreal t2 = t * t;
    vreal series = 2 + t2 * (2.0F / 3 + t2 * (2.0F / 5 + t2 * (2.0F / 7 + t2 * (2.0F / 9))));
    return __builtin_convertvector(exponent - 31, vreal) * (float)M_LN2 + t * series;
}

/* For x within a quarter turn. */
INLINE vreal sine(vreal x)
{
    vreal x2 = x * x;
    vreal tail = -1.0F / 5040 + x2 * (1.0F / 362880 + x2 * (-1.0F / 39916800));
    return x * (1 + x2 * (-1.0F / 6 + x2 * (1.0F / 120 + x2 * tail)));
}

/* Box and Muller's method. */
INLINE vreal normal(uint64_t key, size_t column, uint32_t attempt)
{
    vreal radius = root(-2 * log_of_unit(random_words(key, column, 2 * attempt)));
    return radius * sine(signed_unit(random_words(key, column, 2 * attempt + 1)) * (float)M_PI_2);
}

INLINE vreal standard_draws(emb_init_kind kind, uint64_t key, size_t column)
{
    if (kind == EMB_INIT_UNIFORM)
        return signed_unit(random_words(key, column, 0));
    vreal draws = normal(key, column, 0);
    for (uint32_t attempt = 1; kind == EMB_INIT_TRUNCNORMAL && lanes_beyond(draws, 2); attempt++)
        draws = pick(magnitude(draws) > 2, normal(key, column, attempt), draws);
    return draws;
}

INLINE void draw_values(emb_dtype dtype, emb_draw draw, size_t first, size_t dim, void *out)
{
    for (size_t column = 0; column < dim; column += LANES) {
        vreal values = standard_draws(draw.kind, draw.key, first + column);
        values = clamp(draw.centre + draw.spread * values, splat(draw.low), splat(draw.high));
        store_values(dtype, out, column, EMB_MIN(dim - column, LANES), values);
    }
}

#define DEFINE_DRAW(dtype)                                                                         \
    static void draw_##dtype(const emb_draw *draw, size_t first, size_t count, void *out)          \
    {                                                                                              \
        draw_values(EMB_##dtype, *draw, first, count, out);                                        \
    }

/* Rounds to f16 or bf16, whose range the values are in. The odds of rounding away from 0 are the
 * share of a step by which a value has passed the one before it. */
INLINE vreal round_at_random(emb_dtype dtype, vreal values, uint64_t key, size_t column)
{
    vu32 words = random_words(key, column, 0);
    if (dtype == EMB_BF16)
        return (vreal)(((vu32)values + (words >> 16)) & 0xffff0000);
    /* Subnormals are lifted to where normal values have the same steps. */
    vreal size = magnitude(values);
    vreal lift = pick(size < 0x1p-14F, splat(0x1p-14F), splat(0));
    vreal rounded = (vreal)(((vu32)(size + lift) + (words >> 19)) & 0xffffe000) - lift;
    return (vreal)((vu32)rounded | ((vu32)values & 0x80000000));
}

#endif
#endif
