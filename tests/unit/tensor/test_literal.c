/* Numbers as text, against the C library and against texts worked out by hand. */
#include "support.h"
#include "tensor/literal.h"

static emb_status parse(const char *text, emb_dtype dtype, size_t dim, void *out)
{
    return emb_vector_parse(emb_bytes_of(text), dtype, dim, out, &error);
}

static void expect_reply(const char *text, emb_dtype dtype, size_t dim, const char *reply)
{
    char row[128];
    char out[512] = "";
    if (parse(text, dtype, dim, row + 1) != EMB_OK)
        fail_msg("%s: %s", text, error.message);
    size_t size = emb_vector_format(row + 1, dtype, dim, out);
    assert_true(size <= emb_vector_text_bytes(dtype, dim));
    assert_int_equal(out[emb_vector_text_bytes(dtype, dim)], 0);
    out[size] = '\0';
    assert_string_equal(out, reply);
}

static void replies_are_short_and_plain(void **state)
{
    (void)state;
    expect_reply("0.1 1.0 -0 2.50 1e3 .5 +7.", EMB_F32, 7, "[0.1,1,-0,2.5,1000,0.5,7]");
    expect_reply(" [ 1e-6, 1e-7 ,1e15,\t1e16 ]\n", EMB_F32, 4,
                 "[0.000001,1e-7,1000000000000000,1e16]");
    expect_reply("3.4028235e38 1.4e-45 1e-60", EMB_F32, 3, "[3.4028235e38,1e-45,0]");
    expect_reply("0.1 65519 6e-8", EMB_F16, 3, "[0.1,65500,6e-8]");
    expect_reply("0.1 3.14159", EMB_BF16, 2, "[0.1,3.14]");
    expect_reply("4.9e-324 1e23 0.30000000000000004", EMB_F64, 3,
                 "[5e-324,1e23,0.30000000000000004]");
    expect_reply("-0.0000012345678901234567", EMB_F64, 1, "[-0.0000012345678901234567]");
    expect_reply("True false 1 0.0", EMB_BOOL, 4, "[1,0,1,0]");
    expect_reply("2.0 1e2 -1280e-1 0e999", EMB_I8, 4, "[2,100,-128,0]");
    expect_reply("-9223372036854775808 9223372036854775807.000", EMB_I64, 2,
                 "[-9223372036854775808,9223372036854775807]");
}

static void bad_vectors_are_refused_with_the_cause(void **state)
{
    static const struct {
        const char *text;
        emb_dtype dtype;
        const char *cause;
    } cases[] = {
        {"[1,2,3]", EMB_F32, "expected 2 values, got 3"},
        {"[]", EMB_F32, "expected 2 values, got 0"},
        {"[1,2", EMB_F32, "brackets"},
        {"[", EMB_F32, "brackets"},
        {"1,2,", EMB_F32, "after the last comma"},
        {"1,,2", EMB_F32, "got '' at column 1"},
        {"1 nan", EMB_F32, "finite number, got 'nan'"},
        {"0x10 1", EMB_F32, "got '0x10'"},
        {"1e 1", EMB_F32, "got '1e'"},
        {"1 3.5e38", EMB_F32, "range of f32, got '3.5e38'"},
        {"65520 1", EMB_F16, "range of f16"},
        {"1e99999999999999999999 1", EMB_F64, "range of f64"},
        {"1.5 1", EMB_I32, "whole number"},
        {"1.00000000000000000000001 1", EMB_I64, "whole number"},
        {"9223372036854775808 1", EMB_I64, "whole number"},
        {"-1 1", EMB_U8, "from 0 to 255"},
        {"2 1", EMB_BOOL, "from 0 to 1"},
    };
    (void)state;
    char row[16];
    for (size_t i = 0; i < EMB_COUNT_OF(cases); i++)
        expect_refusal(parse(cases[i].text, cases[i].dtype, 2, row), cases[i].cause);
}

static void ids_take_all_64_bits_and_nothing_else(void **state)
{
    (void)state;
    int64_t ids[3];
    size_t count = 0;
    emb_bytes list = emb_bytes_of("[18446744073709551615, -9223372036854775808 7]");
    assert_int_equal(emb_id_list_parse(list, 3, ids, &count, &error), EMB_OK);
    assert_true(count == 3 && ids[0] == -1 && ids[1] == INT64_MIN && ids[2] == 7);
    expect_refusal(emb_id_list_parse(list, 2, ids, &count, &error), "at most 2 ids, got 3");
    const char *bad[] = {"", "-", "1.0", " 1", "18446744073709551616", "-9223372036854775809"};
    for (size_t i = 0; i < EMB_COUNT_OF(bad); i++) {
        expect_refusal(emb_id_parse(emb_bytes_of(bad[i]), ids, &error), "expected an id");
        expect_refusal(emb_integer_parse(emb_bytes_of(bad[i]), INT64_MIN, INT64_MAX, ids, &error),
                       "expected an integer");
    }
}

/* What the text rounds to, or NaN if it is refused. */
static double parsed(const char *text, emb_dtype dtype)
{
    char row[8];
    return parse(text, dtype, 1, row) == EMB_OK ? emb_real_load(dtype, row, 0) : NAN;
}

/* By the C library where it knows the dtype. */
static double read_back(const char *text, emb_dtype dtype)
{
    if (dtype == EMB_F32)
        return strtof(text, NULL);
    return dtype == EMB_F64 ? strtod(text, NULL) : parsed(text, dtype);
}

static int significant_digits(const char *text)
{
    int count = 0;
    int up_to_last = 0;
    for (; *text != '\0' && *text != 'e'; text++) {
        count += *text >= (count > 0 ? '0' : '1');
        up_to_last = *text >= '1' ? count : up_to_last;
    }
    return up_to_last;
}

static void expect_shortest(double value, emb_dtype dtype)
{
    char ours[EMB_NUMBER_BYTES] = "";
    char theirs[40];
    emb_float_format(value, dtype, ours);
    expect_near(read_back(ours, dtype), value, 0);
    expect_near(parsed(ours, dtype), value, 0);
    int digits = significant_digits(ours);
    (void)snprintf(theirs, sizeof theirs, "%.*e", digits - 1, value);
    if (read_back(theirs, dtype) == value && strtold(theirs, NULL) != strtold(ours, NULL))
        fail_msg("%s is nearer than %s", theirs, ours);
    (void)snprintf(theirs, sizeof theirs, "%.*e", digits - 2, value);
    if (digits > 1 && read_back(theirs, dtype) == value)
        fail_msg("%s is shorter than %s", theirs, ours);
}

static void digits_are_the_fewest_and_nearest_that_read_back(void **state)
{
    (void)state;
    for (uint16_t bits = 1; bits < 0x7f80; bits++) {
        expect_shortest(emb_real_load(EMB_BF16, &bits, 0), EMB_BF16);
        if (bits < 0x7c00)
            expect_shortest(emb_real_load(EMB_F16, &bits, 0), EMB_F16);
    }
    for (int exponent = -1074; exponent < 1024; exponent++) {
        expect_shortest(ldexp(1, exponent), EMB_F64);
        if (exponent >= -149 && exponent < 128)
            expect_shortest(ldexp(1, exponent), EMB_F32);
    }
    for (int i = 0; i < 50000; i++) {
        expect_shortest(random_value(EMB_F32), EMB_F32);
        expect_shortest((float)random_real(), EMB_F32);
        expect_shortest(i % 16 ? random_real() * random_value(EMB_F32) : random_value(EMB_F64),
                        EMB_F64);
    }
}

static void any_digits_are_read_as_the_c_library_reads_them(void **state)
{
    (void)state;
    for (int i = 0; i < 50000; i++) {
        char text[128];
        (void)snprintf(text, sizeof text, i % 2 ? "%.*e" : "%.*f", i % 31,
                       random_real() * random_value(EMB_F32));
        expect_near(parsed(text, EMB_F32), strtof(text, NULL), 0);
        expect_near(parsed(text, EMB_F64), strtod(text, NULL), 0);
    }
}

/* Both of the near misses are the tie itself once they are doubles. */
static void expect_one_rounding(emb_dtype dtype, uint32_t bits, int decimals)
{
    uint32_t next = bits + 1;
    double below = emb_real_load(dtype, &bits, 0);
    double above = emb_real_load(dtype, &next, 0);
    char text[1024];
    (void)snprintf(text, sizeof text, "%.*f", decimals, (below + above) / 2);
    expect_near(parsed(text, dtype), bits % 2 ? above : below, 0);
    char *last = text + strlen(text) - 1;
    *last = '1';
    expect_near(parsed(text, dtype), above, 0);
    for (*last = '0'; *last == '0' || *last == '.'; last--)
        *last = *last == '0' ? '9' : '.';
    --*last;
    expect_near(parsed(text, dtype), below, 0);
}

static void text_next_to_a_tie_is_rounded_once(void **state)
{
    (void)state;
    for (int i = 0; i < 2000; i++) {
        int decimals = i % 10 ? 180 : 900;
        expect_one_rounding(EMB_F16, random_bits() % 0x7bff, decimals);
        expect_one_rounding(EMB_BF16, random_bits() % 0x7f7f, decimals);
        expect_one_rounding(EMB_F32, random_bits() % 0x7f7fffff, decimals);
    }
}

static void nineteen_digits_next_to_a_tie_of_doubles_are_rounded_once(void **state)
{
    (void)state;
    for (int i = 0; i < 50000; i++) {
        double below = random_real() * 100;
        char text[64];
        (void)snprintf(text, sizeof text, "%.18Le",
                       ((long double)below + nextafter(below, 1e9)) / 2);
        expect_near(parsed(text, EMB_F64), strtod(text, NULL), 0);
    }
}

static void a_long_vector_is_its_numbers_in_a_row(void **state)
{
    (void)state;
    enum { DIM = 77 };
    for (int round = 0; round < 500; round++) {
        float row[DIM];
        float back[DIM];
        char expected[DIM * EMB_NUMBER_BYTES];
        char got[DIM * EMB_NUMBER_BYTES];
        size_t size = 0;
        for (int i = 0; i < DIM; i++) {
            row[i] = (float)(i % 3 ? random_real() : random_value(i % 2 ? EMB_F32 : EMB_F16));
            expected[size++] = i ? ',' : '[';
            size += emb_float_format(row[i], EMB_F32, expected + size);
        }
        expected[size++] = ']';
        assert_int_equal(emb_vector_format(row, EMB_F32, DIM, got), size);
        assert_memory_equal(got, expected, size);
        assert_int_equal(emb_vector_parse((emb_bytes){got, size}, EMB_F32, DIM, back, &error),
                         EMB_OK);
        assert_memory_equal(back, row, sizeof row);
    }
}

static void every_half_is_spelled_in_a_vector_as_it_is_alone(void **state)
{
    (void)state;
    for (emb_dtype dtype = EMB_F16; dtype <= EMB_BF16; dtype++) {
        char *got = test_malloc(emb_vector_text_bytes(dtype, 2));
        for (uint32_t bits = 0; bits <= UINT16_MAX; bits++) {
            uint16_t row[] = {(uint16_t)bits, (uint16_t)bits};
            char one[EMB_NUMBER_BYTES] = "", expected[3 * EMB_NUMBER_BYTES];
            emb_float_format(emb_real_load(dtype, row, 0), dtype, one);
            size_t size = (size_t)snprintf(expected, sizeof expected, "[%s,%s]", one, one);
            assert_int_equal(emb_vector_format(row, dtype, 2, got), size);
            assert_memory_equal(got, expected, size);
        }
        test_free(got);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(replies_are_short_and_plain),
        cmocka_unit_test(bad_vectors_are_refused_with_the_cause),
        cmocka_unit_test(ids_take_all_64_bits_and_nothing_else),
        cmocka_unit_test(digits_are_the_fewest_and_nearest_that_read_back),
        cmocka_unit_test(any_digits_are_read_as_the_c_library_reads_them),
        cmocka_unit_test(text_next_to_a_tie_is_rounded_once),
        cmocka_unit_test(nineteen_digits_next_to_a_tie_of_doubles_are_rounded_once),
        cmocka_unit_test(a_long_vector_is_its_numbers_in_a_row),
        cmocka_unit_test(every_half_is_spelled_in_a_vector_as_it_is_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
