/* The kernels for integer dtypes: plain loops without a branch, which the compiler vectorizes. */
#include "tensor/kernels/kernels.h"
#include "tensor/scalar.h"

/* A dtype's C type, and the signed and the unsigned type of that width. */
#define TYPES(dtype, own, bits)                                                                    \
    typedef EMB_PACKED(own) dtype##_value;                                                         \
    typedef int##bits##_t dtype##_signed;                                                          \
    typedef uint##bits##_t dtype##_bits;

TYPES(I8, int8_t, 8)
TYPES(I16, int16_t, 16)
TYPES(I32, int32_t, 32)
TYPES(I64, int64_t, 64)
TYPES(U8, uint8_t, 8)
TYPES(BOOL, uint8_t, 8)
TYPES(F32, float, 32)
TYPES(F64, double, 64)

#define EACH_INTEGER(each) each(I8) each(I16) each(I32) each(I64) each(U8) each(BOOL)
#define EACH_TARGET(each, from)                                                                    \
    each(from, I8) each(from, I16) each(from, I32) each(from, I64) each(from, U8) each(from, BOOL) \
        each(from, F32) each(from, F64)

/* A cast to an integer type keeps a value only if it is in range. One to a float rounds once. */
#define DEFINE_CONVERT(from, to)                                                                   \
    static bool from##_to_##to(const void *restrict rows, size_t count, size_t dim,                \
                               void *restrict out)                                                 \
    {                                                                                              \
        const bool is_whole = EMB_##to != EMB_F32 && EMB_##to != EMB_F64;                          \
        from##_bits bad = 0;                                                                       \
        for (size_t i = 0; i < count * dim; i++) {                                                 \
            from##_value value = ((const from##_value *)rows)[i];                                  \
            to##_value result = (to##_value)(EMB_##to == EMB_BOOL ? value & 1 : value);            \
            ((to##_value *)out)[i] = result;                                                       \
            bad |= is_whole && result != value;                                                    \
        }                                                                                          \
        return bad == 0;                                                                           \
    }

/* A term that fits the signed type moves the row its own way, unless the sum has wrapped around.
 * And a sum that fits is right however often its parts have wrapped. */
#define DEFINE_MERGE(name, dtype, given)                                                           \
    static bool name##_fits(const emb_update *update, const void *row, const void *input)          \
    {                                                                                              \
        const dtype##_bits scale = (dtype##_bits)update->whole_scale;                              \
        const given##_bits reach = (given##_bits)update->safe_input;                               \
        const given##_bits shift = (given##_value)(-1) > 0 ? 0 : reach;                            \
        const given##_bits span = (given##_bits)(shift + reach);                                   \
        given##_bits far = 0;                                                                      \
        dtype##_bits wrapped = 0;                                                                  \
        for (size_t i = 0; i < update->dim; i++) {                                                 \
            given##_bits bits = (given##_bits)((const given##_value *)input)[i];                   \
            dtype##_value old = ((const dtype##_value *)row)[i];                                   \
            dtype##_bits term = (dtype##_bits)(1U * scale * (dtype##_bits)bits);                   \
            dtype##_value sum = (dtype##_value)((dtype##_bits)old + term);                         \
            far |= (given##_bits)(bits + shift) > span;                                            \
            wrapped |= (sum < old) != ((dtype##_signed)term < 0);                                  \
            wrapped |= EMB_##dtype == EMB_BOOL && sum > 1;                                         \
        }                                                                                          \
        return !far && !wrapped;                                                                   \
    }                                                                                              \
    static size_t name##_merge(const emb_update *update, int64_t id, void *restrict row,           \
                               const void *restrict input)                                         \
    {                                                                                              \
        const dtype##_bits scale = (dtype##_bits)update->whole_scale;                              \
        dtype##_value *values = row;                                                               \
        for (size_t i = 0, dim = update->dim; i < dim; i++) {                                      \
            dtype##_bits bits = (dtype##_bits)((const given##_value *)input)[i];                   \
            values[i] = (dtype##_value)((dtype##_bits)values[i] + 1U * scale * bits);              \
        }                                                                                          \
        (void)id;                                                                                  \
        return 0;                                                                                  \
    }

#define DEFINE_KERNELS(dtype)                                                                      \
    EACH_TARGET(DEFINE_CONVERT, dtype)                                                             \
    DEFINE_MERGE(dtype##_wide, dtype, I64)                                                         \
    DEFINE_MERGE(dtype##_narrow, dtype, dtype)

/* NOLINTNEXTLINE(bugprone-signed-char-misuse): an i8 is a number, and -1 must differ from 255 */
EACH_INTEGER(DEFINE_KERNELS)

#define LIST_CONVERT(from, to) [EMB_##to] = from##_to_##to,
#define LIST_KERNELS(dtype)                                                                        \
    [EMB_##dtype] = {{EACH_TARGET(LIST_CONVERT, dtype)},                                           \
                     {dtype##_wide_fits, dtype##_narrow_fits},                                     \
                     {dtype##_wide_merge, dtype##_narrow_merge}},

const emb_integer_kernels EMB_FOR_THIS_CPU(emb_kernels_integers)[EMB_DTYPE_COUNT] = {
    EACH_INTEGER(LIST_KERNELS)};
