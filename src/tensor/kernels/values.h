/* Moves `count` values, from `column` on, between a row of some dtype and a vector of `real`. */
#ifndef EMB_TENSOR_KERNELS_VALUES_H
#define EMB_TENSOR_KERNELS_VALUES_H

#include "tensor/kernels/simd.h"
#include "tensor/q8.h"

/* What emb_dtypes says, but known to the compiler. */
INLINE size_t value_bytes(emb_dtype dtype)
{
    if (dtype == EMB_F16 || dtype == EMB_BF16)
        return 2;
    if (dtype == EMB_Q8)
        return 1;
    return dtype == EMB_F64 ? 8 : 4;
}

/* For f16, bf16 and the work dtype. */
INLINE real largest_value(emb_dtype dtype)
{
    if (dtype == EMB_F16)
        return 65504;
    if (dtype == EMB_BF16)
        return 0x1.fep127F;
    return REAL_MAX;
}

INLINE vreal load_reals(const void *row, size_t column, size_t count)
{
    vreal values;
    load_items(&values, (const packed_real *)row + column, sizeof(real), count);
    return values;
}

INLINE void store_reals(void *row, size_t column, size_t count, vreal values)
{
    store_items((packed_real *)row + column, &values, sizeof(real), count);
}

#ifdef REAL_IS_F64

/* For f64 and f32. */
INLINE vreal load_values(emb_dtype dtype, const void *row, size_t dim, size_t column, size_t count)
{
    (void)dim;
    if (dtype == EMB_F64)
        return load_reals(row, column, count);
    vf32 narrow;
    load_items(&narrow, (const emb_packed_f32 *)row + column, sizeof(float), count);
    return __builtin_convertvector(narrow, vreal);
}

INLINE void store_values(emb_dtype dtype, void *row, size_t column, size_t count, vreal values)
{
    if (dtype == EMB_F64) {
        store_reals(row, column, count, values);
        return;
    }
    vf32 narrow = __builtin_convertvector(values, vf32);
    store_items((emb_packed_f32 *)row + column, &narrow, sizeof(float), count);
}

#else

/* For f32, f16, bf16 and q8. */
INLINE vreal load_values(emb_dtype dtype, const void *row, size_t dim, size_t column, size_t count)
{
    if (dtype == EMB_F32)
        return load_reals(row, column, count);
    if (dtype == EMB_Q8) {
        emb_q8_tail tail = emb_q8_tail_of(row, dim);
        vu8 bytes;
        load_items(&bytes, (const uint8_t *)row + column, 1, count);
        return __builtin_convertvector((vbits)from_u8(bytes), vreal) * tail.scale + tail.bias;
    }
    vu16 halves;
    load_items(&halves, (const emb_packed_u16 *)row + column, 2, count);
    return dtype == EMB_F16 ? from_f16(halves) : (vreal)(from_u16(halves) << 16);
}

INLINE vu16 to_bf16(vreal values)
{
    vu32 bits = (vu32)values;
    return __builtin_convertvector((bits + 0x7fff + (bits >> 16 & 1)) >> 16, vu16);
}

/* For f32, f16 and bf16. Rounds to nearest even. */
INLINE void store_values(emb_dtype dtype, void *row, size_t column, size_t count, vreal values)
{
    if (dtype == EMB_F32) {
        store_reals(row, column, count, values);
        return;
    }
    vu16 halves = dtype == EMB_F16 ? to_f16(values) : to_bf16(values);
    store_items((emb_packed_u16 *)row + column, &halves, 2, count);
}

#endif
#endif
