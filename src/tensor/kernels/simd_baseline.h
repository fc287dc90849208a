/* The part of simd.h that any CPU can do. */
#ifndef EMB_TENSOR_KERNELS_SIMD_BASELINE_H
#define EMB_TENSOR_KERNELS_SIMD_BASELINE_H

INLINE vreal lesser(vreal a, vreal b)
{
    return pick(a < b, a, b);
}

INLINE vreal greater(vreal a, vreal b)
{
    return pick(a > b, a, b);
}

INLINE vreal root(vreal x)
{
    UNROLLED
    for (size_t lane = 0; lane < LANES; lane++)
        x[lane] = REAL_SQRT(x[lane]);
    return x;
}

INLINE unsigned lanes_beyond(vreal x, real limit)
{
    typedef uint64_t halves __attribute__((vector_size(VECTOR_BYTES)));
    halves bits = (halves)(~(magnitude(x) <= limit) & (1 << lane_numbers()));
    uint64_t both = bits[0] | bits[1];
    return (unsigned)(both | both >> 32);
}

INLINE vreal load_few(const void *from, size_t bytes)
{
    vreal part = {0};
    copy_few(&part, from, bytes);
    return part;
}

INLINE void store_few(void *to, vreal part, size_t bytes)
{
    copy_few(to, &part, bytes);
}

#ifndef REAL_IS_F64

enum { F16_TO_F32_EXPONENT = (127 - 15) << 23 };

INLINE vu32 from_u16(vu16 x)
{
    return __builtin_convertvector(x, vu32);
}

INLINE vu32 from_u8(vu8 x)
{
    return from_u16(__builtin_convertvector(x, vu16));
}

INLINE vreal from_f16(vu16 x)
{
    vu32 bits = from_u16(x);
    vbits size = (vbits)(bits & 0x7fff);
    vbits normal = ((size << 13) + F16_TO_F32_EXPONENT) | ((size >= 0x7c00) & 0x7f800000);
    vreal subnormal = __builtin_convertvector(size, vreal) * 0x1p-24F;
    return (vreal)((vu32)pick(size < 0x400, subnormal, (vreal)normal) | (bits & 0x8000) << 16);
}

/* For results that are finite. */
INLINE vu16 to_f16(vreal x)
{
    vreal size = magnitude(x);
    vu32 bits = (vu32)size;
    vu32 normal = (bits - F16_TO_F32_EXPONENT + 0xfff + (bits >> 13 & 1)) >> 13;
    /* Next to 0.5, the last bit of an f32 has the weight of a subnormal f16's. */
    vu32 subnormal = (vu32)(size + 0.5F) - (vu32)splat(0.5F);
    vu32 result = (vu32)pick(size < 0x1p-14F, (vreal)subnormal, (vreal)normal);
    return __builtin_convertvector(result | ((vu32)x >> 16 & 0x8000), vu16);
}

#endif
#endif
