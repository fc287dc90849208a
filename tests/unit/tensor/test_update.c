/* Merges and optimizers, against the documented formulas in f64. */
#include "support.h"
#include "tensor/update.h"

enum { DIM = 21 };

typedef struct column {
    double w, m, v, most_v, h, z;
} column;

static void follow_formula(const emb_optimizer *optimizer, int t, column *c, double g,
                           double mean_square)
{
    const double *knobs = optimizer->knobs;
    double lr = knobs[EMB_KNOB_LR];
    double b1 = knobs[EMB_KNOB_BETA1];
    double b2 = knobs[EMB_KNOB_BETA2];
    double old_h = c->h;
    c->h += optimizer->kind == EMB_ROWADAGRAD ? mean_square : g * g;
    switch (optimizer->kind) {
    case EMB_ADAGRAD:
    case EMB_ROWADAGRAD:
        c->w -= lr * g / (sqrt(c->h) + knobs[EMB_KNOB_EPS]);
        break;
    case EMB_ADAM:
    case EMB_AMSGRAD:
        c->m = b1 * c->m + (1 - b1) * g;
        c->v = b2 * c->v + (1 - b2) * g * g;
        c->most_v = optimizer->kind == EMB_ADAM ? c->v : fmax(c->most_v, c->v);
        c->w -= lr * sqrt(1 - pow(b2, t)) / (1 - pow(b1, t)) * c->m /
                (sqrt(c->most_v) + knobs[EMB_KNOB_EPS]);
        break;
    case EMB_FTRL:
        c->z += g - (sqrt(c->h) - sqrt(old_h)) * c->w / lr;
        c->w = fabs(c->z) <= knobs[EMB_KNOB_L1] ? 0
                                                : (copysign(knobs[EMB_KNOB_L1], c->z) - c->z) /
                                                      (sqrt(c->h) / lr + 2 * knobs[EMB_KNOB_L2]);
        break;
    default:
        c->v = knobs[EMB_KNOB_MOMENTUM] * c->v + g;
        c->w -= lr * (optimizer->kind == EMB_NESTEROV ? g + knobs[EMB_KNOB_MOMENTUM] * c->v : c->v);
    }
}

static size_t push(const emb_optimizer *optimizer, emb_update update, int64_t step, void *row,
                   const void *gradient)
{
    emb_update_as_push(&update, optimizer, step);
    return update.kernel(&update, 7, row, gradient);
}

static void expect_formula(const emb_optimizer *optimizer, emb_dtype dtype, double tolerance)
{
    char row[4 * DIM * 8];
    char gradient[DIM * 8];
    column columns[DIM];
    for (size_t i = 0; i < DIM; i++) {
        columns[i] =
            (column){.w = (float)random_real(), .h = optimizer->knobs[EMB_KNOB_ACCUMULATOR]};
        emb_real_store(dtype, row, i, columns[i].w);
    }
    emb_optimizer_init_state(optimizer, dtype, DIM, row + emb_row_bytes(dtype, DIM));
    for (int step = 1; step <= 100; step++) {
        double g[DIM];
        double mean_square = 0;
        for (size_t i = 0; i < DIM; i++) {
            g[i] = (float)random_real();
            emb_real_store(dtype, gradient, i, 4 * g[i]);
            mean_square += g[i] * g[i] / DIM;
        }
        emb_update update = {.dtype = dtype, .dim = DIM, .scale = 0.25};
        assert_int_equal(push(optimizer, update, step, row, gradient), 0);
        for (size_t i = 0; i < DIM; i++) {
            follow_formula(optimizer, step, &columns[i], g[i], mean_square);
            expect_near(emb_real_load(dtype, row, i), columns[i].w, tolerance);
        }
    }
}

static void a_hundred_steps_follow_the_formulas(void **state)
{
    static const double others[EMB_KNOB_COUNT] = {0.03, 0.5, 0.8, 0.9, 0.1, 0.3, 0.5, 2};
    (void)state;
    for (int kind = 0; kind < EMB_OPTIMIZER_COUNT; kind++) {
        emb_optimizer optimizer = emb_optimizer_defaults(kind);
        expect_formula(&optimizer, EMB_F32, 1e-5);
        for (int knob = 0; knob < EMB_KNOB_COUNT; knob++)
            optimizer.knobs[knob] = emb_optimizer_uses(kind, knob) ? others[knob] : 0;
        expect_formula(&optimizer, EMB_F32, 1e-5);
        expect_formula(&optimizer, EMB_F64, 1e-13);
    }
}

static double extreme(emb_dtype dtype)
{
    double choices[] = {0, 1, emb_dtypes[dtype].largest, random_value(dtype)};
    return copysign(choices[random_bits() % EMB_COUNT_OF(choices)], random_real());
}

static emb_optimizer extreme_optimizer(emb_optimizer_kind kind)
{
    emb_optimizer optimizer = emb_optimizer_defaults(kind);
    for (int knob = 0; knob < EMB_KNOB_COUNT; knob++) {
        double choices[] = {fabs(extreme(EMB_F32)), 1 - 0x1p-53, 1e-310};
        do
            optimizer.knobs[knob] = choices[random_bits() % EMB_COUNT_OF(choices)];
        while (emb_optimizer_check(&optimizer, &error) != EMB_OK);
    }
    return optimizer;
}

static void expect_finite_steps(emb_optimizer_kind kind, emb_dtype dtype)
{
    emb_optimizer optimizer = extreme_optimizer(kind);
    emb_dtype work = emb_dtypes[dtype].work;
    char row[4 * DIM * 8];
    char gradient[DIM * 8];
    char *state = row + emb_row_bytes(dtype, DIM);
    emb_matrix states = {state, work, 1, emb_optimizer_state_dim(kind, DIM)};
    for (size_t i = 0; i < DIM; i++)
        emb_real_store(dtype, row, i, extreme(dtype));
    emb_optimizer_init_state(&optimizer, dtype, DIM, state);
    for (size_t i = 0, loaded = random_bits() % 2; loaded && i < states.dim; i++)
        emb_real_store(work, state, i, fabs(extreme(work)));
    for (int step = 1; step <= 6; step++) {
        for (size_t i = 0; i < DIM; i++)
            emb_real_store(work, gradient, i, extreme(work));
        emb_update update = {.dtype = dtype, .dim = DIM, .scale = extreme(EMB_F64)};
        push(&optimizer, update, step < 6 ? step : INT64_MAX, row, gradient);
        if (emb_matrix_check((emb_matrix){row, dtype, 1, DIM}, &error) != EMB_OK ||
            emb_matrix_check(states, &error) != EMB_OK ||
            emb_optimizer_check_state(kind, dtype, DIM, state, 1, &error) != EMB_OK)
            fail_msg("%s, %s: %s", emb_optimizer_name(kind), emb_dtypes[dtype].name, error.message);
    }
}

static void no_input_makes_a_value_or_state_that_is_not_finite(void **state)
{
    (void)state;
    for (int i = 0; i < 16000; i++)
        expect_finite_steps(i % EMB_OPTIMIZER_COUNT, trainable[i / EMB_OPTIMIZER_COUNT % 4]);
}

static void bad_knobs_and_state_are_refused(void **state)
{
    (void)state;
    emb_optimizer adam = emb_optimizer_defaults(EMB_ADAM);
    adam.knobs[EMB_KNOB_BETA1] = 1;
    expect_refusal(emb_optimizer_check(&adam, &error), "BETA1 from 0 to below 1, got 1");
    adam.knobs[EMB_KNOB_LR] = -0.5;
    expect_refusal(emb_optimizer_check(&adam, &error), "LR from 0");
    expect_refusal(
        emb_optimizer_check_state(EMB_ADAM, EMB_F16, 1, (float[]){-1, 1, -2, -3}, 2, &error),
        "got -3 at row 1, column 1");
}

static void overflows_stay_at_the_largest_value_and_are_counted(void **state)
{
    (void)state;
    uint16_t halves[] = {0x7bff, 0xfbff, 0x3c00};
    emb_update update = {.dtype = EMB_F16, .dim = 3, .scale = 2};
    emb_update_as_merge(&update);
    assert_int_equal(update.kernel(&update, 0, halves, (float[]){100, -3e38F, 0.5F}), 2);
    assert_memory_equal(halves, ((uint16_t[]){0x7bff, 0xfbff, 0x4000}), sizeof halves);
    float sum[] = {3e38F, 1};
    assert_int_equal(emb_vector_add(EMB_F32, 2, sum, 2, (float[]){3e38F, 2}), 1);
    assert_true(sum[0] == FLT_MAX && sum[1] == 5);
    assert_int_equal(emb_vector_add(EMB_I64, 1, &(int64_t){INT64_MAX}, 1, &(int64_t){1}), 1);
}

static void integer_merges_are_exact_or_do_not_fit(void **state)
{
    (void)state;
    int64_t row = INT64_MIN;
    emb_update update = {.dtype = EMB_I64, .dim = 1, .scale = 2};
    emb_update_as_merge(&update);
    assert_false(emb_update_fits(&update, &row, &(int64_t){-1}));
    assert_true(emb_update_fits(&update, &row, &(int64_t){INT64_MAX}));
    update.kernel(&update, 0, &row, &(int64_t){INT64_MAX});
    assert_true(row == INT64_MAX - 1);
    update.dtype = EMB_U8;
    emb_update_as_merge(&update);
    assert_true(emb_update_fits(&update, &(uint8_t){1}, &(int64_t){127}));
    assert_false(emb_update_fits(&update, &(uint8_t){2}, &(int64_t){127}));
}

/* One column decides, since the others get nothing added. */
static void expect_exact_merge(emb_dtype dtype, bool is_narrow, int64_t scale)
{
    enum { MOST_DIM = 150 };
    emb_dtype given = is_narrow ? dtype : EMB_I64;
    size_t dim = 1 + random_bits() % MOST_DIM;
    size_t at = random_bits() % dim;
    char row[1 + MOST_DIM * 8] = {0}, expected[sizeof row], input[sizeof row] = {0};
    for (size_t i = 0; i < dim; i++)
        emb_whole_store(dtype, row + 1, i, random_whole(dtype));
    emb_whole_store(given, input + 1, at, random_whole(random_bits() % 2 ? dtype : given));
    __int128 sum =
        emb_whole_load(dtype, row + 1, at) + (__int128)scale * emb_whole_load(given, input + 1, at);
    bool fits = sum >= emb_dtypes[dtype].least && sum <= emb_dtypes[dtype].most;

    emb_update update = {dtype, dim, (double)scale, .is_narrow = is_narrow};
    emb_update_as_merge(&update);
    assert_int_equal(emb_update_fits(&update, row + 1, input + 1), fits);
    if (!fits)
        return;
    emb_whole_store(dtype, (char *)memcpy(expected, row, sizeof row) + 1, at, (int64_t)sum);
    update.kernel(&update, 0, row + 1, input + 1);
    assert_memory_equal(row, expected, sizeof row);
}

static void integer_merges_agree_with_128_bit_arithmetic(void **state)
{
    static const int64_t scales[] = {1, -1, 0, 2, -3, 127, -128, 256, 65537, -(INT64_C(1) << 53)};
    (void)state;
    FOR_EACH_CPU
    {
        for (emb_dtype dtype = EMB_I8; dtype <= EMB_BOOL; dtype++)
            for (size_t trial = 0; trial < 8000; trial++)
                expect_exact_merge(dtype, trial % 2, scales[trial / 2 % EMB_COUNT_OF(scales)]);
    }
}

/* Over ids, columns or writes alone, adding `share` of a step takes a whole step that often. */
static void expect_share(emb_dtype dtype, uint16_t start, double share, int varied)
{
    enum { TRIALS = 20000 };
    static uint16_t row[TRIALS];
    static float input[TRIALS];
    double step = emb_real_load(dtype, &(uint16_t){start + 1}, 0) - emb_real_load(dtype, &start, 0);
    for (size_t i = 0; i < TRIALS; i++) {
        row[i] = start;
        input[i] = (float)(step * share);
    }
    emb_update update = {.dtype = dtype, .dim = varied == 0 ? TRIALS : 1, .scale = 1};
    for (size_t i = 0; i < TRIALS; i += update.dim) {
        update.writes = varied == 1 ? i : 0;
        emb_update_as_merge(&update);
        update.kernel(&update, varied == 2 ? (int64_t)i : 0, row + i, input);
    }
    double moved = 0;
    for (size_t i = 0; i < TRIALS; i++) {
        assert_in_range(row[i], start, start + 1);
        moved += row[i] - start;
    }
    expect_near(moved / TRIALS, share, 4.5 * sqrt(share * (1 - share) / TRIALS));
}

static void stochastic_rounding_is_unbiased_and_leaves_exact_results_alone(void **state)
{
    static const uint16_t starts[] = {0, 3, 0x3ff, 0x3c00, 0xbfff, 0x8005};
    static const double shares[] = {0, 1.0 / 256, 0.3, 0.9, 1};
    (void)state;
    for (size_t i = 0; i < EMB_COUNT_OF(starts); i++)
        for (size_t j = 0; j < EMB_COUNT_OF(shares); j++)
            for (int varied = 0; varied < 6; varied++)
                expect_share(varied < 3 ? EMB_F16 : EMB_BF16, starts[i], shares[j], varied % 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hundred_steps_follow_the_formulas),
        cmocka_unit_test(no_input_makes_a_value_or_state_that_is_not_finite),
        cmocka_unit_test(bad_knobs_and_state_are_refused),
        cmocka_unit_test(overflows_stay_at_the_largest_value_and_are_counted),
        cmocka_unit_test(integer_merges_are_exact_or_do_not_fit),
        cmocka_unit_test(integer_merges_agree_with_128_bit_arithmetic),
        cmocka_unit_test(stochastic_rounding_is_unbiased_and_leaves_exact_results_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
