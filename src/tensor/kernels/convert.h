/* Conversions between float dtypes, and the checks and steps that only f32 lanes need. */
#ifndef EMB_TENSOR_KERNELS_CONVERT_H
#define EMB_TENSOR_KERNELS_CONVERT_H

#include "tensor/kernels/values.h"

/* The greatest `real` that does not round to infinity. */
INLINE real last_in_range(emb_dtype dtype)
{
    if (dtype == EMB_F16)
        return 0x1.ffdffep15F;
    if (dtype == EMB_BF16)
        return 0x1.fefffep127F;
    return dtype == WORK_DTYPE ? REAL_MAX : (real)0x1.fffffefffffffp127;
}

INLINE bool convert(emb_dtype from, emb_dtype to, const char *rows, size_t row_count, size_t dim,
                    char *out)
{
    /* Only q8 has anything between its rows. */
    if (from != EMB_Q8) {
        dim *= row_count;
        row_count = 1;
    }
    unsigned bad = 0;
    for (size_t row = 0; row < row_count; row++) {
        const char *source = rows + row * (dim + sizeof(emb_q8_tail));
        char *target = out + row * dim * value_bytes(to);
        FOR_VECTORS(column, count, dim, {
            vreal values = load_values(from, source, dim, column, count);
            bad |= lanes_beyond(values, last_in_range(to));
            store_values(to, target, column, count, values);
        });
    }
    return bad == 0;
}

#define DEFINE_CONVERT(from, to)                                                                   \
    static bool from##_to_##to(const void *rows, size_t count, size_t dim, void *out)              \
    {                                                                                              \
        return convert(EMB_##from, EMB_##to, rows, count, dim, out);                               \
    }

#ifndef REAL_IS_F64

/* For each value in 64 bits: (bits & field) + one has a bit of `alarm` set if it is not storable.
 * An exponent of all ones carries into the sign, and a bool shows its upper bits. */
static const struct {
    uint64_t field, one, alarm;
} unstorable[EMB_DTYPE_COUNT] = {
    [EMB_F32] = {0x7f8000007f800000, 0x0080000000800000, 0x8000000080000000},
    [EMB_F16] = {0x7c007c007c007c00, 0x0400040004000400, 0x8000800080008000},
    [EMB_BF16] = {0x7f807f807f807f80, 0x0080008000800080, 0x8000800080008000},
    [EMB_F64] = {0x7ff0000000000000, 0x0010000000000000, 0x8000000000000000},
    [EMB_BOOL] = {0xfefefefefefefefe, 0, 0xfefefefefefefefe},
};

static bool all_storable(emb_dtype dtype, const void *values, size_t count)
{
    typedef uint64_t words __attribute__((vector_size(VECTOR_BYTES)));
    uint64_t field = unstorable[dtype].field;
    uint64_t one = unstorable[dtype].one;
    if (field == 0 || count == 0)
        return true;
    size_t bytes = count * emb_dtypes[dtype].value_bytes;
    size_t rest = bytes % VECTOR_BYTES;
    words seen = ((words)load_few((const char *)values + bytes - rest, rest) & field) + one;
    for (size_t i = 0; i < bytes / VECTOR_BYTES; i++)
        seen |= ((words)load_reals(values, i * LANES, LANES) & field) + one;
    uint64_t any = 0;
    for (size_t lane = 0; lane < sizeof seen / sizeof any; lane++)
        any |= seen[lane];
    return (any & unstorable[dtype].alarm) == 0;
}

/* Maps the bits of a float to an integer of the same order, with -0 below 0, and back. */
static inline int32_t ordered(int32_t bits)
{
    return bits ^ (bits >> 31 & INT32_MAX);
}

INLINE vbits ordered_lanes(vreal values)
{
    return (vbits)values ^ ((vbits)values >> 31 & INT32_MAX);
}

/* As floats, 0 and -0 would be equal, and the winner would depend on the vectors' width. */
static void widen_range(const float *values, size_t dim, float *least, float *most)
{
    vbits lows = ordered_lanes(splat(*least));
    vbits highs = ordered_lanes(splat(*most));
    FOR_VECTORS(column, count, dim, {
        vbits used = lane_numbers() < (int32_t)count;
        vbits next = ordered_lanes(load_reals(values, column, count));
        lows = (vbits)pick(used & (next < lows), (vreal)next, (vreal)lows);
        highs = (vbits)pick(used & (next > highs), (vreal)next, (vreal)highs);
    });
    int32_t low = INT32_MAX;
    int32_t high = INT32_MIN;
    for (size_t lane = 0; lane < LANES; lane++) {
        low = EMB_MIN(low, lows[lane]);
        high = EMB_MAX(high, highs[lane]);
    }
    *least = (emb_f32_bits){.bits = (uint32_t)ordered(low)}.value;
    *most = (emb_f32_bits){.bits = (uint32_t)ordered(high)}.value;
}

static void quantize(const float *values, size_t dim, float bias, float steps_per_unit,
                     uint8_t *out)
{
    FOR_VECTORS(column, count, dim, {
        vreal steps = (load_reals(values, column, count) - bias) * steps_per_unit;
        /* Adding 2^23 leaves the nearest whole number in the low bits. */
        vu16 rounded = __builtin_convertvector((vu32)(steps + 0x1p23F), vu16);
        vu8 bytes = __builtin_convertvector(rounded, vu8);
        store_items(out + column, &bytes, 1, count);
    });
}

#endif
#endif
