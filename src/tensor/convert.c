/* The kernels do the common cases and only say whether all went well. The walk from value to value
 * does the others, and finds what is to blame. */
#include "tensor/convert.h"

#include "tensor/kernels/kernels.h"
#include "tensor/literal.h"
#include "tensor/q8.h"
#include "tensor/scalar.h"

#include <inttypes.h>

/* A value of any dtype, exactly. */
typedef struct number {
    bool is_float;
    double real;
    int64_t whole;
} number;

static const char *row_at(emb_matrix rows, size_t row)
{
    return (const char *)rows.data + row * emb_row_bytes(rows.dtype, rows.dim);
}

static inline number load(emb_dtype dtype, const void *row, size_t dim, size_t column)
{
    if (dtype == EMB_Q8)
        return (number){true,
                        emb_q8_value(emb_q8_tail_of(row, dim), ((const uint8_t *)row)[column]), 0};
    if (emb_dtypes[dtype].is_float)
        return (number){true, emb_real_load(dtype, row, column), 0};
    return (number){false, 0, emb_whole_load(dtype, row, column)};
}

/* A double that any narrower float rounds as it would round `whole`: the bits that a double would
 * lose are folded into the last one that it keeps. */
static double without_rounding(int64_t whole)
{
    const int64_t lost = 0x7ff;
    if (whole > -(INT64_C(1) << 53) && whole < INT64_C(1) << 53)
        return (double)whole;
    return (double)((whole & ~lost) | ((whole & lost) != 0 ? lost + 1 : 0));
}

static inline bool store(number value, emb_dtype to, emb_fractions fractions, void *row,
                         size_t column)
{
    if (emb_dtypes[to].is_float) {
        if (!value.is_float)
            value.real = to == EMB_F64 ? (double)value.whole : without_rounding(value.whole);
        double rounded = emb_real_round(to, value.real);
        if (!emb_real_fits(to, rounded))
            return false;
        emb_real_store(to, row, column, rounded);
        return true;
    }
    if (value.is_float && fractions == EMB_FRACTIONS_ROUNDED)
        value.real = rint(value.real);
    if ((value.is_float && !emb_real_is_whole(value.real, &value.whole)) ||
        !emb_whole_fits(to, value.whole))
        return false;
    emb_whole_store(to, row, column, value.whole);
    return true;
}

static emb_status refuse(emb_matrix rows, size_t row, size_t column, emb_dtype to, emb_error *error)
{
    number value = load(rows.dtype, row_at(rows, row), rows.dim, column);
    char got[EMB_NUMBER_BYTES] = "";
    if (value.is_float)
        emb_float_format(value.real, emb_dtypes[rows.dtype].wire, got);
    else
        emb_integer_format(value.whole, got);

    if (value.is_float && !isfinite(value.real))
        return emb_fail(error, EMB_ERR, "expected a finite value, got %s at row %zu, column %zu",
                        got, row, column);
    return emb_fail(error, EMB_ERR, "expected %s, got %s at row %zu, column %zu",
                    emb_dtype_describe(to).text, got, row, column);
}

static emb_status check_q8(emb_matrix rows, emb_error *error)
{
    for (size_t row = 0; row < rows.count; row++) {
        emb_q8_tail tail = emb_q8_tail_of(row_at(rows, row), rows.dim);
        if (emb_q8_tail_is_finite(tail))
            continue;
        char scale[EMB_NUMBER_BYTES] = "";
        char bias[EMB_NUMBER_BYTES] = "";
        emb_float_format(tail.scale, EMB_F32, scale);
        emb_float_format(tail.bias, EMB_F32, bias);
        return emb_fail(error, EMB_ERR,
                        "expected a scale and a bias that give finite values, got %s and %s at "
                        "row %zu",
                        scale, bias, row);
    }
    return EMB_OK;
}

emb_status emb_matrix_check(emb_matrix rows, emb_error *error)
{
    if (rows.dtype == EMB_Q8)
        return check_q8(rows, error);
    if (emb_kernels_for(EMB_F32)->all_storable(rows.dtype, rows.data, rows.count * rows.dim))
        return EMB_OK;
    for (size_t row = 0; row < rows.count; row++) {
        for (size_t column = 0; column < rows.dim; column++) {
            number value = load(rows.dtype, row_at(rows, row), rows.dim, column);
            if (value.is_float ? !isfinite(value.real) : !emb_whole_fits(rows.dtype, value.whole))
                return refuse(rows, row, column, rows.dtype, error);
        }
    }
    return EMB_OK;
}

static emb_status convert_each(emb_matrix rows, emb_dtype to, emb_fractions fractions, char *out,
                               emb_error *error)
{
    for (size_t row = 0; row < rows.count; row++, out += emb_row_bytes(to, rows.dim)) {
        const char *values = row_at(rows, row);
        for (size_t column = 0; column < rows.dim; column++)
            if (!store(load(rows.dtype, values, rows.dim, column), to, fractions, out, column))
                return refuse(rows, row, column, to, error);
    }
    return EMB_OK;
}

static emb_convert_kernel *kernel_between(emb_dtype from, emb_dtype to)
{
    if (!emb_dtypes[from].is_float)
        return emb_integer_kernels_for(from)->convert_to[to];
    return emb_kernels_for(to == EMB_F64 ? to : from)->of[from].convert_to[to];
}

static bool read_as_f32(const void *context, size_t first, size_t count, float *values)
{
    const emb_matrix *row = context;
    const char *start = (const char *)row->data + first * emb_dtypes[row->dtype].value_bytes;
    emb_error unused;
    return emb_matrix_convert((emb_matrix){start, row->dtype, 1, count}, EMB_F32,
                              EMB_FRACTIONS_REFUSED, values, &unused) == EMB_OK;
}

static emb_status convert_to_q8(emb_matrix rows, char *out, emb_error *error)
{
    for (size_t row = 0; row < rows.count; row++, out += emb_row_bytes(EMB_Q8, rows.dim)) {
        emb_matrix one = {row_at(rows, row), rows.dtype, 1, rows.dim};
        if (emb_q8_pack(read_as_f32, &one, rows.dim, out))
            continue;
        EMB_TRY(emb_matrix_check(rows, error));
        return emb_fail(error, EMB_ERR,
                        "expected values for q8 whose range fits f32, got a wider one at row %zu",
                        row);
    }
    return EMB_OK;
}

emb_status emb_matrix_convert(emb_matrix rows, emb_dtype to, emb_fractions fractions, void *out,
                              emb_error *error)
{
    if (rows.count == 0)
        return EMB_OK;
    /* What is wrong with these would not show in the converted values. */
    if (rows.dtype == to || rows.dtype == EMB_BOOL || rows.dtype == EMB_Q8)
        EMB_TRY(emb_matrix_check(rows, error));
    if (rows.dtype == to) {
        memmove(out, rows.data, rows.count * emb_row_bytes(to, rows.dim));
        return EMB_OK;
    }
    if (to == EMB_Q8)
        return convert_to_q8(rows, out, error);
    emb_convert_kernel *kernel = kernel_between(rows.dtype, to);
    if (kernel && kernel(rows.data, rows.count, rows.dim, out))
        return EMB_OK;
    return convert_each(rows, to, fractions, out, error);
}

bool emb_convert_is_total(emb_dtype from, emb_dtype to)
{
    const emb_dtype_info *source = &emb_dtypes[from];
    const emb_dtype_info *target = &emb_dtypes[to];
    if (from == to)
        return true;
    if (!target->is_float)
        return !source->is_float && source->least >= target->least && source->most <= target->most;
    double largest = source->is_float ? source->largest : (double)source->most + 1;
    return (to == EMB_Q8 ? 2 * largest : largest) <= target->largest;
}
