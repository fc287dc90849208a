/* Functions of each value. exp and log are series of our own, good to a few units in the last
 * place, because libm's last bit varies by version and these feed gradients that get stored. */
#ifndef EMB_TENSOR_KERNELS_MAPS_H
#define EMB_TENSOR_KERNELS_MAPS_H

#include "tensor/compute.h"
#include "tensor/kernels/values.h"

#ifdef REAL_IS_F64
enum { FRACTION_BITS = 52, EXPONENT_BIAS = 1023, EXP_TERMS = 13, LOG_TERMS = 11 };
#define REAL_MIN DBL_MIN
#define EXP_REACH 750
#else
enum { FRACTION_BITS = 23, EXPONENT_BIAS = 127, EXP_TERMS = 7, LOG_TERMS = 5 };
#define REAL_MIN FLT_MIN
#define EXP_REACH 105
#endif

/* ln 2 in two parts, the first so short that its product with an exponent is exact. */
#define LN2_HIGH ((real)0x1.62ep-1)
#define LN2_LOW ((real)3.19461849453094172321e-5)

/* Adding it rounds a small number to a whole one, which is then the sum's last bits. */
#define ROUNDER splat((real)(INT64_C(3) << (FRACTION_BITS - 1)))

INLINE vbits is_nan(vreal x)
{
    return ~(magnitude(x) <= (real)INFINITY);
}

/* NaN if either is. */
INLINE vreal most_of(vreal x, vreal y)
{
    return pick(is_nan(x), x, greater(x, y));
}

INLINE vreal two_to(vbits exponent)
{
    return (vreal)((exponent + EXPONENT_BIAS) << FRACTION_BITS);
}

/* exp(x) = 2^exponent * (1 + the result). */
INLINE vreal exp_parts(vreal x, vbits *exponent)
{
    x = clamp(x, splat(-EXP_REACH), splat(EXP_REACH));
    vreal rounded = x * (real)M_LOG2E + ROUNDER;
    vreal whole = rounded - ROUNDER;
    *exponent = (vbits)rounded - (vbits)ROUNDER;
    vreal rest = x - whole * LN2_HIGH - whole * LN2_LOW;
    vreal series = splat(1);
    UNROLLED
    for (int term = EXP_TERMS; term > 1; term--)
        series = 1 + rest * ((real)1 / (real)term) * series;
    return rest * series;
}

INLINE vreal exponential(vreal x)
{
    vbits exponent;
    vreal fraction = 1 + exp_parts(x, &exponent);
    /* In two steps, so that the result can be subnormal or infinite. */
    vbits half = exponent >> 1;
    return pick(is_nan(x), x, fraction * two_to(half) * two_to(exponent - half));
}

INLINE vreal hyperbolic_tangent(vreal x)
{
    vbits exponent;
    vreal part = exp_parts(2 * lesser(magnitude(x), splat(20)), &exponent);
    vreal less_one = two_to(exponent) * part + (two_to(exponent) - 1);
    vbits sign = (vbits)x ^ (vbits)magnitude(x);
    return pick(is_nan(x), x, (vreal)((vbits)(less_one / (less_one + 2)) | sign));
}

INLINE vreal sigmoid(vreal x)
{
    vreal small = exponential(-magnitude(x));
    return pick(x < 0, small, splat(1)) / (1 + small);
}

INLINE vreal logarithm(vreal x)
{
    vbits subnormal = x < REAL_MIN;
    vbits bits = (vbits)magnitude(pick(subnormal, x * (real)0x1p60, x));
    vbits exponent = (bits - (vbits)splat((real)M_SQRT1_2)) >> FRACTION_BITS;
    vreal fraction = (vreal)(bits - exponent * ((real_bits)1 << FRACTION_BITS));
    vreal whole = (vreal)(exponent - (subnormal & 60) + (vbits)ROUNDER) - ROUNDER;
    vreal ratio = (fraction - 1) / (fraction + 1);
    vreal series = splat(0);
    UNROLLED
    for (int term = LOG_TERMS - 1; term >= 0; term--)
        series = (real)2 / (real)(2 * term + 1) + ratio * ratio * series;
    vreal result = whole * LN2_HIGH + (ratio * series + whole * LN2_LOW);
    result = pick(x <= REAL_MAX, result, x);
    return pick(x == 0, splat(-(real)INFINITY), pick(x < 0, splat((real)NAN), result));
}

/* fmod is exact, so every libm agrees. The sign is the divisor's, as in NumPy. */
INLINE vreal remainder_of(vreal x, vreal y, size_t count)
{
    for (size_t lane = 0; lane < count; lane++) {
        real rest = (real)fmod(x[lane], y[lane]);
        x[lane] = rest != 0 && (rest < 0) != (y[lane] < 0) ? rest + y[lane] : rest;
    }
    return x;
}

#define EACH_MAP(DO)                                                                               \
    DO(ADD, x + y)                                                                                 \
    DO(SUBTRACT, x - y)                                                                            \
    DO(MULTIPLY, (x) * (y))                                                                        \
    DO(REMAINDER, remainder_of(x, y, count))                                                       \
    DO(MINIMUM, pick(is_nan(x), x, lesser(x, y)))                                                  \
    DO(MAXIMUM, most_of(x, y))                                                                     \
    DO(GREATER, pick(x > y, splat(1), splat(0)))                                                   \
    DO(EQUAL, pick(x == y, splat(1), splat(0)))                                                    \
    DO(NEGATE, -x)                                                                                 \
    DO(ABS, magnitude(x))                                                                          \
    DO(RELU, pick(x <= 0, splat(0), x))                                                            \
    DO(DIVIDE, x / y)                                                                              \
    DO(SQRT, root(x))                                                                              \
    DO(EXP, exponential(x))                                                                        \
    DO(LOG, logarithm(x))                                                                          \
    DO(TANH, hyperbolic_tangent(x))                                                                \
    DO(SIGMOID, sigmoid(x))

#define DEFINE_MAP(name, result)                                                                   \
    static void map_##name(const void *xs, const void *ys, size_t total, void *out)                \
    {                                                                                              \
        FOR_VECTORS(column, count, total, {                                                        \
            vreal x = load_reals(xs, column, count);                                               \
            __attribute__((unused)) vreal y = load_reals(ys, column, count);                       \
            store_reals(out, column, count, result);                                               \
        });                                                                                        \
    }
#define LIST_MAP(name, result) [EMB_MAP_##name] = map_##name,

EACH_MAP(DEFINE_MAP)

static void repeat(const void *values, size_t total, size_t times, void *out)
{
    for (size_t i = 0; i < total; i++) {
        vreal value = splat(((const packed_real *)values)[i]);
        FOR_VECTORS(column, count, times, store_reals(out, i * times + column, count, value));
    }
}

#endif
