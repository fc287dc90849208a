/* The part of simd.h that is particular to AVX2 and AVX-512. */
#ifndef EMB_TENSOR_KERNELS_SIMD_AVX_H
#define EMB_TENSOR_KERNELS_SIMD_AVX_H

#include <immintrin.h>

#if VECTOR_BYTES == 64
#define WIDE(name) _mm512_##name
typedef __m512i avx_full;
typedef __m256i avx_half;
#else
#define WIDE(name) _mm256_##name
typedef __m256i avx_full;
typedef __m128i avx_half;
#endif

#ifdef REAL_IS_F64
#define ON_REALS(name, suffix) WIDE(name##_pd##suffix)
#else
#define ON_REALS(name, suffix) WIDE(name##_ps##suffix)
#endif

INLINE vreal lesser(vreal a, vreal b)
{
    return ON_REALS(min, )(a, b);
}

INLINE vreal greater(vreal a, vreal b)
{
    return ON_REALS(max, )(a, b);
}

INLINE vreal root(vreal x)
{
    return ON_REALS(sqrt, )(x);
}

INLINE unsigned lanes_beyond(vreal x, real limit)
{
#if VECTOR_BYTES == 64
    return ON_REALS(cmp, _mask)(magnitude(x), splat(limit), _CMP_NLE_UQ);
#else
    return (unsigned)ON_REALS(movemask, )(ON_REALS(cmp, )(magnitude(x), splat(limit), _CMP_NLE_UQ));
#endif
}

INLINE vreal load_few(const void *from, size_t bytes)
{
#if VECTOR_BYTES == 64
    return (vreal)_mm512_maskz_loadu_epi8((UINT64_C(1) << bytes) - 1, from);
#else
    if (bytes % 4 == 0) {
        __m256i offsets = _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28);
        return (vreal)_mm256_maskload_epi32(
            from, _mm256_cmpgt_epi32(_mm256_set1_epi32((int)bytes), offsets));
    }
    vreal part = {0};
    copy_few(&part, from, bytes);
    return part;
#endif
}

INLINE void store_few(void *to, vreal part, size_t bytes)
{
#if VECTOR_BYTES == 64
    _mm512_mask_storeu_epi8(to, (UINT64_C(1) << bytes) - 1, (avx_full)part);
#else
    copy_few(to, &part, bytes);
#endif
}

#ifndef REAL_IS_F64

INLINE vu32 from_u8(vu8 x)
{
#if VECTOR_BYTES == 64
    return (vu32)_mm512_cvtepu8_epi32((__m128i)x);
#else
    return (vu32)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)x));
#endif
}

INLINE vu32 from_u16(vu16 x)
{
    return (vu32)WIDE(cvtepu16_epi32)((avx_half)x);
}

INLINE vreal from_f16(vu16 x)
{
    return WIDE(cvtph_ps)((avx_half)x);
}

INLINE vu16 to_f16(vreal x)
{
    return (vu16)WIDE(cvtps_ph)(x, _MM_FROUND_TO_NEAREST_INT);
}

#endif
#endif
