/* Initializers as words, and which dtypes they suit. The values are made in init_row.c. */
#include "tensor/init.h"

#include <stdio.h>

#include "base/choices.h"
#include "tensor/decimal.h"
#include "tensor/literal.h"
#include "tensor/scalar.h"

static const struct {
    const char *name;
    size_t number_count;
    const char *numbers;
} kinds[] = {
    [EMB_INIT_NONE] = {"NONE", 0, ""},
    [EMB_INIT_ZEROS] = {"ZEROS", 0, ""},
    [EMB_INIT_CONSTANT] = {"CONSTANT", 1, "value"},
    [EMB_INIT_UNIFORM] = {"UNIFORM", 2, "min max"},
    [EMB_INIT_NORMAL] = {"NORMAL", 2, "mean std"},
    [EMB_INIT_TRUNCNORMAL] = {"TRUNCNORMAL", 2, "mean std"},
};

static emb_status parse_kind(emb_bytes word, emb_init_kind *kind, emb_error *error)
{
    emb_choices choices = {0};
    for (size_t i = 0; i < EMB_COUNT_OF(kinds); i++) {
        if (emb_bytes_is(word, kinds[i].name)) {
            *kind = (emb_init_kind)i;
            return EMB_OK;
        }
        emb_choices_add(&choices, "%s", kinds[i].name);
    }
    return emb_fail(error, EMB_ERR, "expected an initializer (%s), got %s",
                    emb_choices_either(&choices), EMB_QUOTE(word));
}

static emb_status refuse(const emb_init *init, const char *expected, emb_error *error)
{
    char text[EMB_INIT_TEXT_BYTES];
    emb_init_format(init, text);
    return emb_fail(error, EMB_ERR, "expected %s, got %s", expected, text);
}

static bool is_normal(const emb_init *init)
{
    return init->kind == EMB_INIT_NORMAL || init->kind == EMB_INIT_TRUNCNORMAL;
}

static emb_status check_numbers(const emb_init *init, emb_error *error)
{
    if (init->kind == EMB_INIT_UNIFORM && init->first > init->second)
        return refuse(init, "min to be at most max", error);
    if (is_normal(init) && init->second < 0)
        return refuse(init, "a std of 0 or more", error);
    return EMB_OK;
}

/* The constant as an int64, or 0. Its text has the digits that a double loses. */
static int64_t whole_constant(emb_bytes text)
{
    emb_decimal decimal;
    int64_t whole = 0;
    emb_decimal_scan(text.data, text.data + text.size, &decimal);
    return emb_decimal_is_whole(&decimal, &whole) ? whole : 0;
}

emb_status emb_init_parse(const emb_bytes *words, size_t count, emb_init *init, size_t *used,
                          emb_error *error)
{
    emb_init_kind kind = EMB_INIT_NONE;
    EMB_TRY(parse_kind(count > 0 ? words[0] : emb_bytes_of(""), &kind, error));
    size_t wanted = kinds[kind].number_count;
    if (count - 1 < wanted)
        return emb_fail(error, EMB_ERR, "expected %s %s, got %zu of its numbers", kinds[kind].name,
                        kinds[kind].numbers, count - 1);
    double numbers[2] = {0, 0};
    for (size_t i = 0; i < wanted; i++)
        if (emb_real_parse(words[1 + i], &numbers[i], error) != EMB_OK)
            return emb_error_prefix(error, "%s %s", kinds[kind].name, kinds[kind].numbers);

    /* Adding 0 turns -0 into 0, so that equal initializers are spelled alike. */
    emb_init parsed = {kind, numbers[0] + 0.0, numbers[1] + 0.0,
                       kind == EMB_INIT_CONSTANT ? whole_constant(words[1]) : 0};
    EMB_TRY(check_numbers(&parsed, error));
    *init = parsed;
    *used = 1 + wanted;
    return EMB_OK;
}

static bool has_whole_constant(const emb_init *init)
{
    return init->kind == EMB_INIT_CONSTANT && (double)init->whole == init->first;
}

void emb_init_format(const emb_init *init, char out[EMB_INIT_TEXT_BYTES])
{
    char *at = stpcpy(out, kinds[init->kind].name);
    for (size_t i = 0; i < kinds[init->kind].number_count; i++) {
        *at++ = ' ';
        at += has_whole_constant(init)
                  ? emb_integer_format(init->whole, at)
                  : emb_real_format((i == 0 ? init->first : init->second) + 0.0, at);
    }
    *at = '\0';
}

/* From 2^53 on, a double may not be the number that was written. */
static bool is_whole_bound(double bound, emb_dtype dtype)
{
    int64_t whole = 0;
    return fabs(bound) < 0x1p53 && emb_real_is_whole(bound, &whole) && emb_whole_fits(dtype, whole);
}

static bool suits_integers(const emb_init *init, emb_dtype dtype)
{
    if (init->kind == EMB_INIT_CONSTANT)
        return has_whole_constant(init) && emb_whole_fits(dtype, init->whole);
    return is_whole_bound(init->first, dtype) && is_whole_bound(init->second, dtype);
}

static bool suits_floats(const emb_init *init, emb_dtype dtype)
{
    /* No normal draw is beyond 6.6. */
    double stds = init->kind == EMB_INIT_NORMAL ? 7 : 2;
    double reach = is_normal(init) ? fabs(init->first) + stds * init->second
                                   : fmax(fabs(init->first), fabs(init->second));
    /* A q8 row's range has to fit as well, with room for rounding. */
    return emb_real_fits(dtype, emb_real_round(dtype, dtype == EMB_Q8 ? 4 * reach : reach));
}

emb_status emb_init_check(const emb_init *init, emb_dtype dtype, emb_error *error)
{
    const emb_dtype_info *type = &emb_dtypes[dtype];
    if (init->kind == EMB_INIT_NONE || init->kind == EMB_INIT_ZEROS)
        return EMB_OK;
    EMB_TRY(check_numbers(init, error));
    char expected[192];
    if (!type->is_float && is_normal(init)) {
        (void)snprintf(expected, sizeof expected, "ZEROS, CONSTANT, UNIFORM or NONE for %s",
                       type->name);
        return refuse(init, expected, error);
    }
    if (type->is_float ? suits_floats(init, dtype) : suits_integers(init, dtype))
        return EMB_OK;
    (void)snprintf(expected, sizeof expected, "an initializer that always gives %s%s",
                   emb_dtype_describe(dtype).text,
                   dtype == EMB_I64 && init->kind == EMB_INIT_UNIFORM ? ", with bounds below 2^53"
                                                                      : "");
    return refuse(init, expected, error);
}
