#include "tensor/decimal.h"

#include "tensor/scalar.h"

#include <fenv.h>
#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    KEPT_DIGITS = 19,
    EXACT_POWER = 22,     /* of ten, the highest that is a double */
    DECIDING_DIGITS = 768 /* no midpoint between two doubles has more */
};

static bool is_digit(const char *at, const char *end)
{
    return at < end && *at >= '0' && *at <= '9';
}

static const char *scan_sign(const char *at, const char *end, bool *negative)
{
    int first = at < end ? *at : 0;
    *negative = first == '-';
    return at + (*negative | (first == '+'));
}

/* Lets `*digits` wrap around; the caller counts them. */
static inline const char *scan_digits(const char *at, const char *end, uint64_t *digits)
{
    uint64_t sum = *digits;
    for (; is_digit(at, end); at++)
        sum = sum * 10 + (uint64_t)(*at - '0');
    *digits = sum;
    return at;
}

static void keep_leading_digits(emb_bytes text, emb_decimal *decimal)
{
    int kept = 0;
    decimal->digits = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '.')
            continue;
        if (kept < KEPT_DIGITS) {
            decimal->digits = decimal->digits * 10 + (uint64_t)(text.data[i] - '0');
            kept += decimal->digits != 0;
            continue;
        }
        decimal->exponent++;
        if (text.data[i] != '0')
            decimal->long_form = text;
    }
}

static const char *scan_exponent(const char *at, const char *end, int64_t *exponent)
{
    /* More than the digits of any text could make up for. */
    const int64_t vast = INT64_C(1) << 56;
    bool negative = false;
    int64_t size = 0;
    at = scan_sign(at, end, &negative);
    if (!is_digit(at, end))
        return NULL;
    for (; is_digit(at, end); at++)
        size = EMB_MIN(size * 10 + (*at - '0'), vast);
    *exponent += negative ? -size : size;
    return at;
}

const char *emb_decimal_scan(const char *at, const char *end, emb_decimal *decimal)
{
    *decimal = (emb_decimal){0};
    const char *start = scan_sign(at, end, &decimal->negative);
    at = scan_digits(start, end, &decimal->digits);
    int64_t count = at - start;
    if (at < end && *at == '.') {
        const char *fraction = at + 1;
        at = fraction;
        /* Lengths vary at random, so a loop would end in a wrong guess each time. */
        if (end - at >= 16) {
            at += emb_scan_eight(at, &decimal->digits);
            at += emb_scan_eight(at, &decimal->digits);
        }
        at = scan_digits(at, end, &decimal->digits);
        count += at - fraction;
        decimal->exponent = fraction - at;
    }
    if (count == 0)
        return NULL;
    if (count > KEPT_DIGITS)
        keep_leading_digits((emb_bytes){start, (size_t)(at - start)}, decimal);
    if (at < end && (*at == 'e' || *at == 'E'))
        return scan_exponent(at + 1, end, &decimal->exponent);
    return at;
}

bool emb_decimal_is_whole(const emb_decimal *decimal, int64_t *whole)
{
    uint64_t size = decimal->digits;
    int64_t exponent = size == 0 ? 0 : decimal->exponent;
    for (; exponent < 0 && size % 10 == 0; exponent++)
        size /= 10;
    for (; exponent > 0; exponent--)
        if (__builtin_mul_overflow(size, 10, &size))
            return false;
    if (exponent < 0 || decimal->long_form.data || size > (uint64_t)INT64_MAX + decimal->negative)
        return false;
    *whole = (int64_t)(decimal->negative ? -size : size);
    return true;
}

enum { SPELLING_BYTES = DECIDING_DIGITS + 32 };

/* Spells the magnitude for strtod, without a point, since that is the locale's to choose. */
static void spell(const emb_decimal *decimal, char out[SPELLING_BYTES])
{
    emb_bytes all = decimal->long_form;
    if (!all.data) {
        (void)snprintf(out, SPELLING_BYTES, "%" PRIu64 "e%" PRId64, decimal->digits,
                       decimal->exponent);
        return;
    }
    size_t used = 0;
    for (size_t i = 0; i < all.size && used <= DECIDING_DIGITS; i++) {
        /* Of all further digits, it only matters whether one is not 0. */
        bool zeros_count = used > 0 && used < DECIDING_DIGITS;
        if (all.data[i] != '.' && (zeros_count || all.data[i] != '0'))
            out[used++] = all.data[i];
    }
    (void)snprintf(out + used, SPELLING_BYTES - used, "e%" PRId64,
                   decimal->exponent + KEPT_DIGITS - (int64_t)used);
}

static double read_towards(const char *text, int direction)
{
    int before = fegetround();
    (void)fesetround(direction);
    double value = strtod(text, NULL);
    (void)fesetround(before);
    return value;
}

__attribute__((noinline)) static double round_slowly(const emb_decimal *decimal, emb_dtype dtype)
{
    char text[SPELLING_BYTES];
    spell(decimal, text);
    if (dtype == EMB_F64)
        return strtod(text, NULL);
    /* Of the doubles on either side, the odd one is never a tie of a narrower dtype, and so lies on
     * the same side of each as the number does. */
    emb_f64_bits below = {read_towards(text, FE_DOWNWARD)};
    return emb_real_round(dtype, below.bits & 1 ? below.value : read_towards(text, FE_UPWARD));
}

static double times_power_of_ten(double value, int64_t exponent)
{
    static const double powers[EXACT_POWER + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                   1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                                   1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    for (; exponent > EXACT_POWER; exponent -= EXACT_POWER)
        value *= powers[EXACT_POWER];
    for (; exponent < -EXACT_POWER; exponent += EXACT_POWER)
        value /= powers[EXACT_POWER];
    return exponent < 0 ? value / powers[-exponent] : value * powers[exponent];
}

static double round_magnitude(const emb_decimal *decimal, emb_dtype dtype)
{
    int64_t reach = llabs(decimal->exponent);
    if (dtype == EMB_F64) {
        /* Two exact operands make one rounding. */
        if (reach <= EXACT_POWER && decimal->digits <= UINT64_C(1) << 53)
            return times_power_of_ten((double)decimal->digits, decimal->exponent);
        /* With 11 bits to spare, so does one more, except next to a tie. */
        if (reach <= EXACT_POWER && LDBL_MANT_DIG >= 64 && !decimal->long_form.data) {
            long double power = times_power_of_ten(1, reach);
            long double near =
                decimal->exponent < 0 ? decimal->digits / power : decimal->digits * power;
            double rounded = (double)(near * (1 - 0x1p-62L));
            if (rounded == (double)(near * (1 + 0x1p-62L)))
                return rounded;
        }
    } else if (reach <= INT64_C(3) * EXACT_POWER) {
        /* Four roundings at most, each within 2^-53. They matter only next to a tie. */
        double near = times_power_of_ten((double)decimal->digits, decimal->exponent);
        double rounded = emb_real_round(dtype, near * (1 - 0x1p-49));
        if (rounded == emb_real_round(dtype, near * (1 + 0x1p-49)))
            return rounded;
    }
    return round_slowly(decimal, dtype);
}

double emb_decimal_round(const emb_decimal *decimal, emb_dtype dtype)
{
    emb_f64_bits result = {round_magnitude(decimal, dtype)};
    result.bits |= (uint64_t)decimal->negative << 63;
    return result.value;
}
