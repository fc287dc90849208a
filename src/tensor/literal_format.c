#include "tensor/literal.h"

#include "tensor/decimal.h"
#include "tensor/scalar.h"

/* Numbers from 1e-6 to below 1e16 are written without an exponent. */
enum { MOST_LEADING_ZEROS = 5, MOST_WHOLE_DIGITS = 16 };

static size_t count_digits(uint64_t number)
{
#define FIVE_POWERS_FROM(x) (x), (x)*10, (x)*100, (x)*1000, (x)*10000
    static const uint64_t powers[] = {
        FIVE_POWERS_FROM(UINT64_C(1)), FIVE_POWERS_FROM(UINT64_C(100000)),
        FIVE_POWERS_FROM(UINT64_C(10000000000)), FIVE_POWERS_FROM(UINT64_C(1000000000000000))};
    /* 1233 / 4096 is log10(2). */
    size_t guess = (size_t)(64 - __builtin_clzll(number | 1)) * 1233 / 4096;
    return guess + ((number | 1) >= powers[guess]);
}

/* Writes the last `count` digits of `number`, and returns the others. */
static uint64_t write_digits(uint64_t number, size_t count, char *out)
{
#define PAIRS(x) x "0" x "1" x "2" x "3" x "4" x "5" x "6" x "7" x "8" x "9"
    static const char pairs[] = PAIRS("0") PAIRS("1") PAIRS("2") PAIRS("3") PAIRS("4") PAIRS("5")
        PAIRS("6") PAIRS("7") PAIRS("8") PAIRS("9");
    for (; count >= 2; count -= 2, number /= 100)
        memcpy(out + count - 2, pairs + number % 100 * 2, 2);
    if (count == 0)
        return number;
    out[0] = (char)('0' + number % 10);
    return number / 10;
}

size_t emb_integer_format(int64_t value, char *out)
{
    size_t sign = value < 0;
    uint64_t size = sign ? -(uint64_t)value : (uint64_t)value;
    size_t count = count_digits(size);
    out[0] = '-';
    write_digits(size, count, out + sign);
    return sign + count;
}

/* Writes `whole` digits, then a point and `fraction` more, if there are any. */
static size_t write_with_point(uint64_t digits, size_t whole, size_t fraction, char *out)
{
    if (fraction > 0) {
        out[whole] = '.';
        digits = write_digits(digits, fraction, out + whole + 1);
    }
    write_digits(digits, whole, out);
    return whole + (fraction > 0) + fraction;
}

static size_t write_decimal(emb_decimal decimal, char *out)
{
    size_t count = count_digits(decimal.digits);
    int64_t whole = (int64_t)count + decimal.exponent;
    if (whole < -MOST_LEADING_ZEROS || whole > MOST_WHOLE_DIGITS) {
        size_t used = write_with_point(decimal.digits, 1, count - 1, out);
        out[used++] = 'e';
        return used + emb_integer_format(whole - 1, out + used);
    }
    for (; decimal.exponent > 0; decimal.exponent--)
        decimal.digits *= 10;
    return write_with_point(decimal.digits, (size_t)EMB_MAX(whole, 1), (size_t)-decimal.exponent,
                            out);
}

size_t emb_float_format(double value, emb_dtype dtype, char *out)
{
    size_t sign = signbit(value) && !isnan(value);
    out[0] = '-';
    if (!isfinite(value)) {
        static const char names[2][3] = {{'i', 'n', 'f'}, {'n', 'a', 'n'}};
        memcpy(out + sign, names[isnan(value) != 0], sizeof names[0]);
        return sign + sizeof names[0];
    }
    emb_decimal decimal = value == 0 ? (emb_decimal){0} : emb_decimal_shortest(fabs(value), dtype);
    return sign + write_decimal(decimal, out + sign);
}

size_t emb_real_format(double value, char *out)
{
    return emb_float_format(value, EMB_F64, out);
}

size_t emb_vector_text_bytes(emb_dtype dtype, size_t dim)
{
    const emb_dtype_info *type = &emb_dtypes[dtype];
    size_t longest = sizeof "-" + count_digits((uint64_t)type->most);
    if (type->is_float)
        longest =
            dtype == EMB_F64 ? sizeof "-0.0000012345678901234567" : sizeof "-0.00000123456789";
    return dim * longest + strlen("[]");
}

size_t emb_vector_format(const void *row, emb_dtype dtype, size_t dim, char *out)
{
    char *at = out;
    *at++ = '[';
    for (size_t i = 0; i < dim; i++) {
        if (i > 0)
            *at++ = ',';
        at += emb_dtypes[dtype].is_float ? emb_float_format(emb_real_load(dtype, row, i), dtype, at)
                                         : emb_integer_format(emb_whole_load(dtype, row, i), at);
    }
    *at++ = ']';
    return (size_t)(at - out);
}
