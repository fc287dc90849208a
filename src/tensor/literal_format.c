#include "tensor/literal.h"

#include "tensor/decimal.h"
#include "tensor/scalar.h"

#include <pthread.h>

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

enum { FIELD_BYTES = 24, REACH_BYTES = 2 * FIELD_BYTES };

/* A float that is ready to be written. Its digits end a field of zeros, of which copies of a fixed
 * size take any part: lengths vary at random, so branching on them would cost more than the rest.
 */
typedef struct spelling {
    char field[2 * FIELD_BYTES];
    bool negative;
    size_t whole, fraction; /* how many digits come before and after the point */
    size_t zeros;           /* how many of the latter to leave off */
    int64_t exponent;
    const char *name; /* of what is not finite */
} spelling;

/* Gives each digit of a number below 10^8 a byte, by dividing in all lanes at once. */
static inline uint64_t spread(uint64_t number)
{
    uint64_t fours = number / 10000 | (number % 10000) << 32;
    uint64_t hundreds = fours * 5243 >> 19 & UINT64_C(0x0000007f0000007f);
    uint64_t pairs = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = pairs * 103 >> 10 & UINT64_C(0x000f000f000f000f);
    return tens | (pairs - tens * 10) << 8;
}

static inline void fill_field(uint64_t number, spelling *out)
{
    const uint64_t eight_digits = 100000000;
    uint64_t high = number / eight_digits;
    uint64_t words[] = {0, high << 56, spread(number % eight_digits)};
    if (high >= 10) {
        words[0] = spread(high / eight_digits);
        words[1] = spread(high % eight_digits);
    }
    size_t zeros = words[2] ? (size_t)__builtin_clzll(words[2]) / 8
                            : 8 + (words[1] ? (size_t)__builtin_clzll(words[1]) / 8 : 8);
    out->zeros = EMB_MIN(zeros, out->fraction);
    for (size_t i = 0; i < EMB_COUNT_OF(words); i++)
        ((emb_packed_i64 *)out->field)[i] = (int64_t)(words[i] | UINT64_C(0x3030303030303030));
}

static inline void spell(double value, emb_magnitude decimal, spelling *out)
{
    out->negative = signbit(value) && !isnan(value);
    out->name = isfinite(value) ? NULL : isnan(value) ? "nan" : "inf";
    size_t count = count_digits(decimal.digits);
    int64_t whole = (int64_t)count + decimal.exponent;
    out->exponent = 0;
    if (__builtin_expect(whole < -MOST_LEADING_ZEROS || whole > MOST_WHOLE_DIGITS, 0)) {
        out->exponent = whole - 1;
        decimal.exponent -= whole - 1;
        whole = 1;
    }
    for (; decimal.exponent > 0; decimal.exponent--)
        decimal.digits *= 10;
    out->whole = (size_t)EMB_MAX(whole, 1);
    out->fraction = (size_t)-decimal.exponent;
    fill_field(decimal.digits, out);
}

/* May scribble on REACH_BYTES, whatever length it returns. */
static inline size_t write_spelling(const spelling *number, char *out)
{
    const char *point = number->field + FIELD_BYTES - number->fraction;
    size_t shown = number->fraction - number->zeros;
    out[0] = '-';
    char *at = out + number->negative;
    if (__builtin_expect(number->name != NULL, 0))
        return (size_t)(stpcpy(at, number->name) - out);
    memcpy(at, point - number->whole, MOST_WHOLE_DIGITS);
    at += number->whole;
    *at = '.';
    memcpy(at + 1, point, FIELD_BYTES);
    at += (shown > 0) + shown;
    if (__builtin_expect(number->exponent != 0, 0)) {
        *at++ = 'e';
        at += emb_integer_format(number->exponent, at);
    }
    return (size_t)(at - out);
}

static inline size_t write_exactly(const spelling *number, char *out)
{
    char text[REACH_BYTES];
    size_t size = write_spelling(number, text);
    memcpy(out, text, size);
    return size;
}

static inline emb_magnitude decimal_of(double value, emb_dtype dtype)
{
    return value != 0 && isfinite(value) ? emb_decimal_shortest(fabs(value), dtype)
                                         : (emb_magnitude){0};
}

size_t emb_float_format(double value, emb_dtype dtype, char *out)
{
    spelling number;
    spell(value, decimal_of(value, dtype), &number);
    return write_exactly(&number, out);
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

/* Each step waits long on the one before, so a block takes them in passes. */
static char *write_floats(const void *row, emb_dtype dtype, size_t dim, char *at, const char *end)
{
    enum { BLOCK = 32 };
    for (size_t first = 0; first < dim; first += BLOCK) {
        size_t count = EMB_MIN(dim - first, (size_t)BLOCK);
        double values[BLOCK];
        emb_magnitude decimals[BLOCK];
        spelling numbers[BLOCK];
        for (size_t i = 0; i < count; i++)
            values[i] = emb_real_load(dtype, row, first + i);
        for (size_t i = 0; i < count; i++)
            decimals[i] = decimal_of(values[i], dtype);
        for (size_t i = 0; i < count; i++)
            spell(values[i], decimals[i], &numbers[i]);
        for (size_t i = 0; i < count; i++) {
            at += end - at >= REACH_BYTES ? write_spelling(&numbers[i], at)
                                          : write_exactly(&numbers[i], at);
            *at++ = ',';
        }
    }
    return at;
}

/* A 16-bit dtype has so few magnitudes that each is spelled only once, when the first is needed. */
enum { MAGNITUDES = 1 << 15 };

typedef struct glossary {
    char texts[MAGNITUDES][MOST_WHOLE_DIGITS];
    uint8_t sizes[MAGNITUDES];
} glossary;

static glossary glossaries[2];

static void fill_glossary(emb_dtype dtype)
{
    glossary *words = &glossaries[dtype == EMB_BF16];
    for (size_t i = 0; i < MAGNITUDES; i++) {
        double value = emb_real_load(dtype, &(uint16_t){(uint16_t)i}, 0);
        words->sizes[i] = (uint8_t)emb_float_format(value, dtype, words->texts[i]);
    }
}

static void fill_for_f16(void)
{
    fill_glossary(EMB_F16);
}

static void fill_for_bf16(void)
{
    fill_glossary(EMB_BF16);
}

static char *write_halves(const char *row, emb_dtype dtype, size_t dim, char *at)
{
    static pthread_once_t filled[] = {PTHREAD_ONCE_INIT, PTHREAD_ONCE_INIT};
    bool is_bf16 = dtype == EMB_BF16;
    pthread_once(&filled[is_bf16], is_bf16 ? fill_for_bf16 : fill_for_f16);
    const glossary *words = &glossaries[is_bf16];
    for (size_t i = 0; i < dim; i++) {
        uint16_t bits;
        memcpy(&bits, row + i * sizeof bits, sizeof bits);
        const char *text = words->texts[bits % MAGNITUDES];
        *at = '-';
        at += (bits >= MAGNITUDES) & (text[0] != 'n'); /* "nan" has no sign */
        memcpy(at, text, sizeof *words->texts);
        at += words->sizes[bits % MAGNITUDES];
        *at++ = ',';
    }
    return at;
}

static char *write_integers(const void *row, emb_dtype dtype, size_t dim, char *at)
{
    for (size_t i = 0; i < dim; i++) {
        at += emb_integer_format(emb_whole_load(dtype, row, i), at);
        *at++ = ',';
    }
    return at;
}

size_t emb_vector_format(const void *row, emb_dtype dtype, size_t dim, char *out)
{
    char *end = out + 1;
    if (dtype == EMB_F16 || dtype == EMB_BF16)
        end = write_halves(row, dtype, dim, end);
    else if (emb_dtypes[dtype].is_float)
        end = write_floats(row, dtype, dim, end, out + emb_vector_text_bytes(dtype, dim));
    else
        end = write_integers(row, dtype, dim, end);
    end += dim == 0;
    out[0] = '[';
    end[-1] = ']';
    return (size_t)(end - out);
}
