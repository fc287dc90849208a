/* Vectors of `real` as wide as the CPU's registers, and the few operations on them that C's
 * operators lack. Each of those is exact, so that all CPUs agree. */
#ifndef EMB_TENSOR_KERNELS_SIMD_H
#define EMB_TENSOR_KERNELS_SIMD_H

#include "tensor/scalar.h"

#include <float.h>

#if defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512VL__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__) && defined(__F16C__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

#ifdef REAL_IS_F64
typedef double real;
typedef int64_t real_bits;
#define WORK_DTYPE EMB_F64
#define REAL_MAX DBL_MAX
#define ROOT_OF_REAL_MAX 0x1.fffffffffffffp511
#define REAL_SQRT __builtin_sqrt
#else
typedef float real;
typedef int32_t real_bits;
#define WORK_DTYPE EMB_F32
#define REAL_MAX FLT_MAX
#define ROOT_OF_REAL_MAX 0x1.fffffep63F
#define REAL_SQRT __builtin_sqrtf
#endif

#define LANES (VECTOR_BYTES / sizeof(real))
#define VECTOR_OF(type) type __attribute__((vector_size(LANES * sizeof(type))))

typedef VECTOR_OF(real) vreal;
typedef VECTOR_OF(real_bits) vbits; /* also what comparisons give: all ones where true */
typedef VECTOR_OF(float) vf32;
typedef VECTOR_OF(uint32_t) vu32;
typedef VECTOR_OF(uint16_t) vu16;
typedef VECTOR_OF(uint8_t) vu8;
typedef EMB_PACKED(real) packed_real;

/* Kernels are built from these with constant arguments, which must fold away. */
#define INLINE static inline __attribute__((always_inline, unused))
#define UNROLLED _Pragma("GCC unroll 16")
#define RARELY(condition) __builtin_expect((condition) != 0, 0)

/* Runs the statement with `column` at each vector of `dim` values, and `count` as the lanes in use.
 * It is compiled twice, so that the loop knows its vectors to be full. */
#define FOR_VECTORS(column, count, dim, ...)                                                       \
    do {                                                                                           \
        size_t column = 0;                                                                         \
        for (const size_t count = LANES; (column) + LANES <= (dim); (column) += LANES) {           \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
        const size_t count = (dim) % LANES;                                                        \
        if ((count) > 0) {                                                                         \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
    } while (0)

INLINE vreal splat(real value)
{
    return value - (vreal){0};
}

INLINE vreal pick(vbits where, vreal then, vreal otherwise)
{
    return (vreal)((where & (vbits)then) | (~where & (vbits)otherwise));
}

INLINE vreal magnitude(vreal x)
{
    return (vreal)((vbits)x & ~(vbits)splat(-(real)0));
}

INLINE vbits lane_numbers(void)
{
    static const real_bits numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    vbits lanes;
    memcpy(&lanes, numbers, sizeof lanes);
    return lanes;
}

/* Copies less than a vector, without a call. */
INLINE void copy_few(void *to, const void *from, size_t bytes)
{
    UNROLLED
    for (size_t piece = VECTOR_BYTES / 2; piece > 0; piece /= 2) {
        size_t done = bytes & ~(2 * piece - 1);
        if (bytes & piece)
            memcpy((char *)to + done, (const char *)from + done, piece);
    }
}

/* Each of these two defines:
 *
 *   lesser(a, b), greater(a, b)    a if it is less, or greater, than b; else b
 *   root(x)                        the square root
 *   lanes_beyond(x, limit)         a bit for each lane that is NaN or of greater magnitude
 *   load_few, store_few            less than a vector; the rest is loaded as zeros
 *
 * and, for f32, conversions of lanes from and to u8, u16 and f16. */
#if VECTOR_BYTES > 16
#include "tensor/kernels/simd_avx.h"
#else
#include "tensor/kernels/simd_baseline.h"
#endif

INLINE vreal clamp(vreal x, vreal low, vreal high)
{
    return lesser(greater(x, low), high);
}

/* Keeps x within the limit, and marks in `*overflowed` the lanes that were not. */
INLINE vreal saturate(vreal x, real limit, unsigned *overflowed)
{
    unsigned beyond = lanes_beyond(x, limit);
    if (RARELY(beyond)) {
        *overflowed |= beyond;
        return clamp(x, splat(-limit), splat(limit));
    }
    return x;
}

INLINE size_t count_lanes(unsigned lanes)
{
    return RARELY(lanes) ? (size_t)__builtin_popcount(lanes) : 0;
}

/* Fills the first `count` of the LANES items of `vector` from any address, and zeros the others. */
INLINE void load_items(void *vector, const void *from, size_t item_bytes, size_t count)
{
    if (count == LANES) {
        memcpy(vector, from, LANES * item_bytes);
    } else {
        vreal part = load_few(from, count * item_bytes);
        memcpy(vector, &part, LANES * item_bytes);
    }
}

INLINE void store_items(void *to, const void *vector, size_t item_bytes, size_t count)
{
    if (count == LANES) {
        memcpy(to, vector, LANES * item_bytes);
    } else {
        vreal part = {0};
        memcpy(&part, vector, LANES * item_bytes);
        store_few(to, part, count * item_bytes);
    }
}

#endif
