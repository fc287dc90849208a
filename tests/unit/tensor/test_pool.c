/* Bags, and the rows that they pool to. */
#include "support.h"
#include "tensor/pool.h"

#define BLOB(type, ...)                                                                            \
    ((emb_bytes){(const char *)(type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__})})

static void bad_bags_are_refused(void **state)
{
    (void)state;
    emb_bags bags;
    const struct {
        emb_bytes offsets;
        const emb_bytes *weights;
        const char *cause;
    } cases[] = {
        {{"", 0}, NULL, "offsets for 2 ids, got none"},
        {BLOB(int32_t, 0), NULL, "8 bytes each, got 4"},
        {BLOB(int64_t, 1), NULL, "first offset to be 0, got 1"},
        {BLOB(int64_t, 0, 2, 1), NULL, "from 2 to 2 for bag 2, got 1"},
        {BLOB(int64_t, 0, 3), NULL, "from 0 to 2 for bag 1, got 3"},
        {BLOB(int64_t, 0), &BLOB(float, 1), "each of 2 ids, got 4 bytes"},
        {BLOB(int64_t, 0), &BLOB(float, 1, NAN), "finite weight at position 1"},
    };
    for (size_t i = 0; i < EMB_COUNT_OF(cases); i++)
        expect_refusal(
            emb_bags_make(EMB_POOL_SUM, 2, cases[i].offsets, cases[i].weights, &bags, &error),
            cases[i].cause);
    expect_refusal(emb_bags_make(EMB_POOL_MAX, 1, BLOB(int64_t, 0), &BLOB(float, 1), &bags, &error),
                   "no weights with MAX");
}

/* Pools the one bag of rows whose every column c is c + 1 times one of `values`. */
static void expect_pooled(emb_pool_mode mode, const double *values, size_t count,
                          const emb_bytes *weights, double expected)
{
    enum { DIM = 119 };
    emb_bags bags;
    assert_int_equal(emb_bags_make(mode, count, BLOB(int64_t, 0), weights, &bags, &error), EMB_OK);
    for (size_t type = 0; type < EMB_COUNT_OF(trainable); type++) {
        char rows[2][DIM * 8];
        char total[DIM * 8];
        emb_pooler pool;
        assert_int_equal(emb_pool_make(mode, trainable[type], DIM, &pool, &error), EMB_OK);
        for (size_t i = 0; i < count * DIM; i++)
            emb_real_store(trainable[type], rows[i / DIM], i % DIM,
                           values[i / DIM] * (i % DIM + 1));
        emb_pool_start(&pool, total);
        emb_pool_add(&pool, (const void *[]){rows[0], rows[1]}, bags.weights, count, total);
        emb_pool_finish(&pool, emb_bags_divisor(&bags, 0), total);
        for (size_t i = 0; i < DIM; i++)
            expect_near(emb_real_load(pool.work, total, i) / (i + 1), expected, 1e-6);
    }
}

static void each_mode_gives_what_it_is_defined_as(void **state)
{
    (void)state;
    const double values[] = {-2, -1};
    expect_pooled(EMB_POOL_SUM, values, 2, NULL, -3);
    expect_pooled(EMB_POOL_MEAN, values, 2, NULL, -1.5);
    expect_pooled(EMB_POOL_SQRTN, values, 2, NULL, -3 / M_SQRT2);
    expect_pooled(EMB_POOL_MAX, values, 2, NULL, -1);
    expect_pooled(EMB_POOL_SUM, values, 2, &BLOB(float, 3, 4), -10);
    expect_pooled(EMB_POOL_MEAN, values, 2, &BLOB(float, 3, 4), -10.0 / 7);
    expect_pooled(EMB_POOL_SQRTN, values, 2, &BLOB(float, 3, 4), -2);
    expect_pooled(EMB_POOL_MEAN, values, 2, &BLOB(float, 3, -3), 0);
    for (int mode = 0; mode < EMB_POOL_MODE_COUNT; mode++)
        expect_pooled(mode, values, 0, NULL, 0);
}

static void a_sum_that_overflows_stays_finite(void **state)
{
    (void)state;
    emb_pooler pool;
    float total[2];
    assert_int_equal(emb_pool_make(EMB_POOL_SUM, EMB_F32, 2, &pool, &error), EMB_OK);
    emb_pool_start(&pool, total);
    emb_pool_add(&pool, (const void *[]){(float[]){3e38F, 1}, (float[]){-3e38F, 2}},
                 (float[]){2, 4}, 2, total);
    assert_true(total[0] == -FLT_MAX && total[1] == 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_bags_are_refused),
        cmocka_unit_test(each_mode_gives_what_it_is_defined_as),
        cmocka_unit_test(a_sum_that_overflows_stays_finite),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
