/* The numbers that round to a float form an interval around it. Scaled by the power of ten that
 * makes its width at least 1 and less than 10, the interval holds a whole number, and at most one
 * multiple of ten. That multiple is the shortest decimal, or else the nearest whole number is.
 * This is the idea of Giulietti's Schubfach, here in exact 128-bit arithmetic. */
#include "tensor/decimal.h"

#include "tensor/scalar.h"

#include <stdio.h>
#include <stdlib.h>

typedef unsigned __int128 u128;

enum { MOST_FIVES = 54 };

/* In quarters, rounded down, and made odd if that lost anything: such a number compares with an
 * even one just as the exact value would. */
typedef struct interval {
    uint64_t low, value, high;
} interval;

static u128 power_of_five(int exponent)
{
#define NINE_POWERS_FROM(x)                                                                        \
    (x), (x)*5, (x)*25, (x)*125, (x)*625, (x)*3125, (x)*15625, (x)*78125, (x)*390625
    static const uint64_t powers[] = {
        NINE_POWERS_FROM(UINT64_C(1)), NINE_POWERS_FROM(UINT64_C(1953125)),
        NINE_POWERS_FROM(UINT64_C(3814697265625)), UINT64_C(7450580596923828125)};
    if (exponent <= MOST_FIVES / 2)
        return powers[exponent];
    return (u128)powers[MOST_FIVES / 2] * powers[exponent - MOST_FIVES / 2];
}

static uint64_t shift_to_odd(u128 number, int bits)
{
    return (uint64_t)(number >> bits) | ((number & (((u128)1 << bits) - 1)) != 0);
}

static uint64_t divide_to_odd(u128 number, u128 divisor)
{
    return (uint64_t)(number / divisor) | (number % divisor != 0);
}

/* Multiplies by 2^twos * 5^fives, unless that takes more than 128 bits. */
static bool scale(interval *range, int twos, int fives)
{
    /* Most values of the narrower dtypes need only 64. */
    if (fives >= 0 && twos <= 0 && fives * 7 <= __builtin_clzll(range->high) * 3) {
        uint64_t factor = (uint64_t)power_of_five(fives);
        uint64_t lost = (UINT64_C(1) << -twos) - 1;
#define SCALED(x) ((x)*factor >> -twos | (((x)*factor & lost) != 0))
        *range = (interval){SCALED(range->low), SCALED(range->value), SCALED(range->high)};
        return true;
    }
    int spare_bits = 64 + __builtin_clzll(range->high);
    if (fives < 0) {
        if (twos > spare_bits || -fives > MOST_FIVES)
            return false;
        u128 divisor = power_of_five(-fives);
        *range = (interval){divide_to_odd((u128)range->low << twos, divisor),
                            divide_to_odd((u128)range->value << twos, divisor),
                            divide_to_odd((u128)range->high << twos, divisor)};
        return true;
    }
    /* A five takes less than 7/3 bits. */
    if (fives * 7 > spare_bits * 3)
        return false;
    u128 factor = power_of_five(fives) << EMB_MAX(twos, 0);
    int down = EMB_MAX(-twos, 0);
    *range = (interval){shift_to_odd(range->low * factor, down),
                        shift_to_odd(range->value * factor, down),
                        shift_to_odd(range->high * factor, down)};
    return true;
}

static bool holds(interval range, uint64_t whole)
{
    return (range.low <= 4 * whole) & (4 * whole <= range.high);
}

static uint64_t best_within(interval range)
{
    uint64_t below = range.value / 4;
    uint64_t round = range.high / 40 * 10;
    bool above_is_nearer = range.value % 4 + below % 2 > 2;
    uint64_t nearest = below + above_is_nearer;
    if (!holds(range, nearest))
        nearest = below + !above_is_nearer;
    /* It goes either way at random, so no branch. */
    uint64_t takes_round = -(uint64_t)((below >= 10) & holds(range, round));
    return (round & takes_round) | (nearest & ~takes_round);
}

/* Tries ever more digits from printf. */
__attribute__((noinline)) static emb_magnitude search(double value, emb_dtype dtype)
{
    for (int decimals = 0;; decimals++) {
        char text[48];
        (void)snprintf(text, sizeof text, "%.*e", decimals, value);
        const char *mark = strrchr(text, 'e');
        emb_decimal decimal = {.exponent = strtol(mark + 1, NULL, 10) - decimals};
        for (const char *at = text; at < mark; at++)
            if (*at >= '0' && *at <= '9')
                decimal.digits = decimal.digits * 10 + (uint64_t)(*at - '0');
        if (decimals == 16 || emb_decimal_round(&decimal, dtype) == value)
            return (emb_magnitude){decimal.digits, decimal.exponent};
        /* The interval of a power of two reaches further up than down. */
        decimal.digits++;
        if (emb_decimal_round(&decimal, dtype) == value)
            return (emb_magnitude){decimal.digits, decimal.exponent};
    }
}

emb_magnitude emb_decimal_shortest(double value, emb_dtype dtype)
{
    const emb_dtype_info *type = &emb_dtypes[dtype];
    int spacing = emb_spacing_exponent(type, value);
    if (abs(spacing) > 256)
        return search(value, dtype);
    uint64_t steps = (uint64_t)(int64_t)(value * emb_power_of_two(-spacing));
    bool closer_below = steps == UINT64_C(1) << type->fraction_bits &&
                        spacing > type->min_exponent - type->fraction_bits;
    /* The floor of log10 of the width, with log10(2) and log10(3/4) in 22-bit fixed point. */
    int tens = (spacing * 1262611 - (closer_below ? 524031 : 0)) >> 22;
    interval range = {4 * steps - 2 + closer_below, 4 * steps, 4 * steps + 2};
    if (!scale(&range, spacing - tens, -tens))
        return search(value, dtype);
    /* Ties round to even, so the ends of an odd value's interval belong to its neighbours. */
    range.low += steps % 2;
    range.high -= steps % 2;
    return (emb_magnitude){best_within(range), tens};
}
