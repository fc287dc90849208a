/* One value of any dtype but q8, at any address. Every float is exactly a double, and every
 * integer an int64. */
#ifndef EMB_TENSOR_SCALAR_H
#define EMB_TENSOR_SCALAR_H

#include "tensor/dtype.h"

#include <math.h>

#define EMB_PACKED(type) type __attribute__((aligned(1), may_alias))
typedef EMB_PACKED(double) emb_packed_f64;
typedef EMB_PACKED(int16_t) emb_packed_i16;
typedef EMB_PACKED(uint16_t) emb_packed_u16;
typedef EMB_PACKED(int32_t) emb_packed_i32;

typedef union emb_f32_bits {
    float value;
    uint32_t bits;
} emb_f32_bits;

typedef union emb_f64_bits {
    double value;
    uint64_t bits;
} emb_f64_bits;

/* For an exponent from -1022 to 1023. */
static inline double emb_power_of_two(int exponent)
{
    return (emb_f64_bits){.bits = (uint64_t)(exponent + 1023) << 52}.value;
}

/* The values of the float dtype `type` from |value| upwards lie 2 to this power apart. */
static inline int emb_spacing_exponent(const emb_dtype_info *type, double value)
{
    int exponent = (int)((emb_f64_bits){value}.bits >> 52 & 0x7ff) - 1023;
    return EMB_MAX(exponent, type->min_exponent) - type->fraction_bits;
}

/* The nearest value of a float dtype, ties to even. The result is above the dtype's largest value
 * if that overflows. */
static inline double emb_real_round(emb_dtype dtype, double value)
{
    if (dtype == EMB_F64 || !(fabs(value) < 0x1p128))
        return value;
    /* In the sum, a double's last bit has the weight of the dtype's. */
    double shifter = emb_power_of_two(emb_spacing_exponent(&emb_dtypes[dtype], value) + 52);
    return copysign(fabs(value) + shifter - shifter, value);
}

/* False for NaN. */
static inline bool emb_real_fits(emb_dtype dtype, double rounded)
{
    return fabs(rounded) <= emb_dtypes[dtype].largest;
}

static inline double emb_real_bound(emb_dtype dtype, double value)
{
    return emb_real_fits(dtype, value) ? value : copysign(emb_dtypes[dtype].largest, value);
}

static inline bool emb_whole_fits(emb_dtype dtype, int64_t value)
{
    return value >= emb_dtypes[dtype].least && value <= emb_dtypes[dtype].most;
}

/* Whether `value` is an int64, which then goes to `whole`. */
static inline bool emb_real_is_whole(double value, int64_t *whole)
{
    if (!(value >= -0x1p63 && value < 0x1p63))
        return false;
    *whole = (int64_t)value;
    return (double)*whole == value;
}

static inline double emb_f16_value(uint16_t bits)
{
    int exponent = bits >> 10 & 31;
    int fraction = bits & 1023;
    double size =
        exponent == 0 ? fraction * 0x1p-24 : (1024 + fraction) * emb_power_of_two(exponent - 25);
    if (exponent == 31)
        size = fraction == 0 ? INFINITY : NAN;
    return (emb_f64_bits){.bits = (emb_f64_bits){size}.bits | (uint64_t)(bits >> 15) << 63}.value;
}

static inline uint16_t emb_f16_bits(double exact)
{
    int spacing = emb_spacing_exponent(&emb_dtypes[EMB_F16], exact);
    int steps = (int)(fabs(exact) * emb_power_of_two(-spacing));
    return (uint16_t)((signbit(exact) ? 0x8000 : 0) + ((spacing + 24) << 10) + steps);
}

static inline double emb_real_load(emb_dtype dtype, const void *values, size_t index)
{
    const emb_packed_u16 *halves = values;
    switch (dtype) {
    case EMB_F16:
        return emb_f16_value(halves[index]);
    case EMB_BF16:
        return (emb_f32_bits){.bits = (uint32_t)halves[index] << 16}.value;
    case EMB_F64:
        return ((const emb_packed_f64 *)values)[index];
    default:
        return ((const emb_packed_f32 *)values)[index];
    }
}

/* `exact` must be a finite value of the dtype. */
static inline void emb_real_store(emb_dtype dtype, void *values, size_t index, double exact)
{
    emb_packed_u16 *halves = values;
    switch (dtype) {
    case EMB_F16:
        halves[index] = emb_f16_bits(exact);
        break;
    case EMB_BF16:
        halves[index] = (uint16_t)((emb_f32_bits){(float)exact}.bits >> 16);
        break;
    case EMB_F64:
        ((emb_packed_f64 *)values)[index] = exact;
        break;
    default:
        ((emb_packed_f32 *)values)[index] = (float)exact;
    }
}

static inline int64_t emb_whole_load(emb_dtype dtype, const void *values, size_t index)
{
    switch (dtype) {
    case EMB_I8:
        return ((const int8_t *)values)[index];
    case EMB_I16:
        return ((const emb_packed_i16 *)values)[index];
    case EMB_I32:
        return ((const emb_packed_i32 *)values)[index];
    case EMB_I64:
        return ((const emb_packed_i64 *)values)[index];
    default:
        return ((const uint8_t *)values)[index];
    }
}

/* `value` must fit the dtype. */
static inline void emb_whole_store(emb_dtype dtype, void *values, size_t index, int64_t value)
{
    switch (dtype) {
    case EMB_I16:
        ((emb_packed_i16 *)values)[index] = (int16_t)value;
        break;
    case EMB_I32:
        ((emb_packed_i32 *)values)[index] = (int32_t)value;
        break;
    case EMB_I64:
        ((emb_packed_i64 *)values)[index] = value;
        break;
    default:
        ((uint8_t *)values)[index] = (uint8_t)value;
    }
}

#endif
