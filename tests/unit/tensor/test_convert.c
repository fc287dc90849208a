/* Checks and conversions, with every build of the kernels. */
#include "support.h"

static void expect_half(float value, emb_dtype dtype, uint16_t expected)
{
    double wide = value;
    uint16_t bits[2];
    assert_int_equal(convert(&value, EMB_F32, 1, dtype, &bits[0]), EMB_OK);
    assert_int_equal(convert(&wide, EMB_F64, 1, dtype, &bits[1]), EMB_OK);
    if (bits[0] != expected || bits[1] != expected)
        fail_msg("%a: expected %#x, got %#x and %#x", wide, expected, bits[0], bits[1]);
}

/* Walks up from 0 by the format's definition: steps of one size, doubling with each exponent. */
static void expect_nearest_even(emb_dtype dtype, double step, int per_exponent, uint16_t largest)
{
    double value = 0;
    for (uint16_t bits = 0; bits < largest; bits++) {
        float widened = NAN;
        assert_int_equal(convert(&bits, dtype, 1, EMB_F32, &widened), EMB_OK);
        expect_near(widened, value, 0);
        step *= bits > per_exponent && bits % per_exponent == 0 ? 2 : 1;
        float tie = (float)(value + step / 2);
        expect_half(-widened, dtype, bits | 0x8000);
        expect_half(nextafterf(tie, 0), dtype, bits);
        expect_half(tie, dtype, bits + bits % 2);
        expect_half(nextafterf(tie, INFINITY), dtype, bits + 1);
        value += step;
    }
    float overflow = (float)(value + step / 2);
    uint16_t out = 0;
    expect_half(nextafterf(overflow, 0), dtype, largest);
    expect_refusal(convert(&overflow, EMB_F32, 1, dtype, &out), "within the range of");
}

static void every_half_rounds_to_nearest_even(void **state)
{
    (void)state;
    FOR_EACH_CPU
    {
        expect_nearest_even(EMB_F16, 0x1p-24, 1024, 0x7bff);
        expect_nearest_even(EMB_BF16, 0x1p-133, 128, 0x7f7f);
    }
}

static void wide_values_are_rounded_once(void **state)
{
    (void)state;
    uint16_t half = 0;
    float singles[2];
    assert_int_equal(convert(&(double){1 + 0x1p-11 + 0x1p-40}, EMB_F64, 1, EMB_F16, &half), EMB_OK);
    assert_int_equal(half, 0x3c01);
    int64_t past_tie = (INT64_C(1) << 60) + (INT64_C(1) << 36) + 1;
    assert_int_equal(convert((int64_t[]){past_tie, -past_tie}, EMB_I64, 2, EMB_F32, singles),
                     EMB_OK);
    assert_true(singles[0] == 0x1.000002p60F && singles[1] == -0x1.000002p60F);
}

static void expect_found(emb_dtype dtype, uint64_t bad_bits)
{
    enum { COUNT = 3, DIM = 25 };
    size_t bytes = emb_dtypes[dtype].value_bytes;
    for (size_t at = 0; at < COUNT * DIM; at++) {
        char data[1 + COUNT * DIM * 8] = {0};
        char out[sizeof data];
        char where[64];
        emb_matrix rows = {data + 1, dtype, COUNT, DIM};
        assert_int_equal(emb_matrix_check(rows, &error), EMB_OK);
        memcpy(data + 1 + at * bytes, &bad_bits, bytes);
        (void)snprintf(where, sizeof where, "at row %zu, column %zu", at / DIM, at % DIM);
        expect_refusal(emb_matrix_check(rows, &error), where);
        for (emb_dtype to = 0; to <= EMB_Q8; to++)
            expect_refusal(emb_matrix_convert(rows, to, EMB_FRACTIONS_ROUNDED, out, &error), where);
    }
}

static void an_unstorable_value_is_found_wherever_it_is(void **state)
{
    (void)state;
    FOR_EACH_CPU
    {
        expect_found(EMB_F32, 0x7f800000);
        expect_found(EMB_F32, 0xffffffff);
        expect_found(EMB_F16, 0xfc00);
        expect_found(EMB_BF16, 0x7fc0);
        expect_found(EMB_F64, 0x7ff0000000000001);
        expect_found(EMB_BOOL, 2);
    }
}

static void expect_kept_or_refused(emb_dtype from, emb_dtype to)
{
    enum { DIM = 150 };
    char row[1 + DIM * 8] = {0}, out[sizeof row], where[64];
    size_t at = random_bits() % DIM;
    int64_t value = random_whole(from);
    emb_whole_store(from, row + 1, at, value);
    emb_status status = convert(row + 1, from, DIM, to, out + 1);
    if (!emb_dtypes[to].is_float && !emb_whole_fits(to, value)) {
        (void)snprintf(where, sizeof where, "got %lld at row 0, column %zu", (long long)value, at);
        expect_refusal(status, where);
        return;
    }
    assert_int_equal(status, EMB_OK);
    for (size_t i = 0; i < DIM; i++) {
        int64_t given = i == at ? value : 0;
        if (emb_dtypes[to].is_float)
            expect_near(emb_real_load(to, out + 1, i), to == EMB_F32 ? (float)given : (double)given,
                        0);
        else
            assert_int_equal(emb_whole_load(to, out + 1, i), given);
    }
}

static void an_integer_keeps_its_value_or_is_refused(void **state)
{
    (void)state;
    FOR_EACH_CPU
    {
        for (emb_dtype from = EMB_I8; from <= EMB_BOOL; from++)
            for (emb_dtype to = 0; to <= EMB_BOOL; to++)
                for (int trial = 0; to != EMB_F16 && to != EMB_BF16 && trial < 200; trial++)
                    expect_kept_or_refused(from, to);
    }
}

static void fractions_are_refused_or_rounded_to_even(void **state)
{
    (void)state;
    int8_t out[4];
    emb_matrix rows = {(float[]){2, 2.5F, -1.5F, 127.4F}, EMB_F32, 2, 2};
    expect_refusal(emb_matrix_convert(rows, EMB_I8, EMB_FRACTIONS_REFUSED, out, &error),
                   "from -128 to 127 (i8), got 2.5 at row 0, column 1");
    assert_int_equal(emb_matrix_convert(rows, EMB_I8, EMB_FRACTIONS_ROUNDED, out, &error), EMB_OK);
    assert_memory_equal(out, ((int8_t[]){2, 2, -2, 127}), sizeof out);
    expect_refusal(convert(&(double){0x1p63}, EMB_F64, 1, EMB_I64, &(int64_t){0}), "whole number");
}

static void a_conversion_is_total_if_it_takes_the_extremes(void **state)
{
    (void)state;
    for (emb_dtype from = 0; from < EMB_Q8; from++) {
        const emb_dtype_info *type = &emb_dtypes[from];
        char row[24];
        char out[24];
        for (size_t i = 0; i < 3; i++) {
            if (type->is_float)
                emb_real_store(from, row, i, ((double[]){-type->largest, type->largest, 0.5})[i]);
            else
                emb_whole_store(from, row, i, i == 0 ? type->least : type->most);
        }
        for (emb_dtype to = 0; to <= EMB_Q8; to++)
            assert_int_equal(emb_convert_is_total(from, to),
                             convert(row, from, 3, to, out) == EMB_OK);
    }
}

static void q8_has_the_bytes_that_pytorch_gives(void **state)
{
    /* From torch.ops.quantized.embedding_bag_byte_prepack. */
    static const float values[] = {-1.5F, 0.1F, 0.25F, 2.75F, 0.625F};
    static const uint8_t packed[] = {0, 96, 105, 255, 128, 137, 136, 136, 60, 0, 0, 192, 191};
    (void)state;
    uint8_t row[sizeof packed];
    float back[5];
    FOR_EACH_CPU
    {
        assert_int_equal(convert(values, EMB_F32, 5, EMB_Q8, row), EMB_OK);
        assert_memory_equal(row, packed, sizeof row);
        assert_int_equal(convert(row, EMB_Q8, 5, EMB_F32, back), EMB_OK);
        for (size_t i = 0; i < 5; i++)
            expect_near(back[i], values[i], 4.26 / 255 / 2);
    }
    expect_refusal(convert((float[]){-2e38F, 2e38F}, EMB_F32, 2, EMB_Q8, row), "range fits f32");
    memcpy(row + 5, &(float){3e38F}, sizeof(float));
    expect_refusal(emb_matrix_check((emb_matrix){row, EMB_Q8, 1, 5}, &error), "got 3e38 and");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_half_rounds_to_nearest_even),
        cmocka_unit_test(wide_values_are_rounded_once),
        cmocka_unit_test(an_unstorable_value_is_found_wherever_it_is),
        cmocka_unit_test(an_integer_keeps_its_value_or_is_refused),
        cmocka_unit_test(fractions_are_refused_or_rounded_to_even),
        cmocka_unit_test(a_conversion_is_total_if_it_takes_the_extremes),
        cmocka_unit_test(q8_has_the_bytes_that_pytorch_gives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
