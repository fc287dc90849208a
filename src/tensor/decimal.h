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
