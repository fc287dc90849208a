/* Exact conversions between decimal and binary numbers. Ordinary magnitudes take a few
 * multiplications; the C library does the rest, in ways that no locale affects. */
#ifndef EMB_TENSOR_DECIMAL_H
#define EMB_TENSOR_DECIMAL_H

#include "tensor/dtype.h"

/* digits * 10^exponent */
typedef struct emb_decimal {
    uint64_t digits;
    int64_t exponent;
    bool negative;
    /* Set if there were more than 19 digits and some of those left out were not 0: all the digits,
     * perhaps with a point among them. */
    emb_bytes long_form;
} emb_decimal;

/* Appends the digits that eight bytes begin with, all at once, and returns how many. */
static inline size_t emb_scan_eight(const char *at, uint64_t *sum)
{
    static const uint64_t powers[] = {1,      10,      100,      1000,     10000,
                                      100000, 1000000, 10000000, 100000000};
    const uint64_t each = UINT64_C(0x0101010101010101);
    uint64_t word = (uint64_t) * (const emb_packed_i64 *)at ^ '0' * each;
    uint64_t others = (word | (word + (0x80 - 10) * each)) & 0x80 * each;
    size_t count = others ? (size_t)__builtin_ctzll(others) / 8 : 8;
    word = word << 4 * (8 - count) << 4 * (8 - count);
    word = (word * 10 + (word >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word * 100 + (word >> 16)) & UINT64_C(0x0000ffff0000ffff);
    *sum = *sum * powers[count] + (uint32_t)(word * 10000 + (word >> 32));
    return count;
}

/* Reads as much of a number like -1.5e3 as lies between `at` and `end`. Returns where it stopped,
 * or NULL if there was no number. */
const char *emb_decimal_scan(const char *at, const char *end, emb_decimal *decimal);

/* Whether it is an int64, which then goes to `whole`. */
bool emb_decimal_is_whole(const emb_decimal *decimal, int64_t *whole);

/* The nearest value of a float dtype, as emb_real_round gives it. */
double emb_decimal_round(const emb_decimal *decimal, emb_dtype dtype);

/* The first two fields of an emb_decimal, which fit in registers. */
typedef struct emb_magnitude {
    uint64_t digits;
    int64_t exponent;
} emb_magnitude;

/* The decimal with the fewest digits that rounds to `value`, a positive, finite value of a float
 * dtype. Among several, the nearest. Zeros may follow its digits. */
emb_magnitude emb_decimal_shortest(double value, emb_dtype dtype);

#endif
