#include "tensor/optimizer.h"

#include "base/choices.h"
#include "tensor/kernels/kernels.h"
#include "tensor/literal.h"
#include "tensor/scalar.h"

#include <float.h>

/* All knobs start at 0, and must fit f32, in which most tables train. */
static const struct {
    const char *name;
    double most;
    const char *range;
} knobs[EMB_KNOB_COUNT] = {
    [EMB_KNOB_LR] = {"LR", FLT_MAX, "3.4e38"},
    [EMB_KNOB_MOMENTUM] = {"MOMENTUM", 1, "1"},
    [EMB_KNOB_BETA1] = {"BETA1", 1 - DBL_EPSILON / 2, "below 1"},
    [EMB_KNOB_BETA2] = {"BETA2", 1 - DBL_EPSILON / 2, "below 1"},
    [EMB_KNOB_EPS] = {"EPS", FLT_MAX, "3.4e38"},
    [EMB_KNOB_ACCUMULATOR] = {"ACCUMULATOR", FLT_MAX, "3.4e38"},
    [EMB_KNOB_L1] = {"L1", FLT_MAX, "3.4e38"},
    [EMB_KNOB_L2] = {"L2", FLT_MAX, "3.4e38"},
};

/* A row's state is a few vectors of `dim` values, one after another; sums of squares come last. */
typedef struct declaration {
    const char *name;
    struct {
        bool used;
        double value;
    } defaults[EMB_KNOB_COUNT];
    size_t signed_vectors;
    size_t square_vectors;
    bool one_square_a_row;
    /* Turns the knobs into what the kernel wants, in place. Returns whether anything moves. */
    bool (*prepare)(double *values, int64_t step);
} declaration;

/* By squaring, since the last bit of pow() differs between C libraries. */
static double power(double base, int64_t exponent)
{
    double result = 1;
    for (; exponent > 0; exponent /= 2) {
        if (exponent % 2 == 1)
            result *= base;
        base *= base;
    }
    return result;
}

/* LR takes in the bias correction, and each BETA becomes the weight of the new gradient. */
static bool prepare_adam(double *values, int64_t step)
{
    double beta1 = values[EMB_KNOB_BETA1];
    double beta2 = values[EMB_KNOB_BETA2];
    values[EMB_KNOB_LR] *= sqrt(1 - power(beta2, step)) / (1 - power(beta1, step));
    values[EMB_KNOB_BETA1] = 1 - beta1;
    values[EMB_KNOB_BETA2] = 1 - beta2;
    return true;
}

/* LR becomes its inverse, and L2 is doubled. */
static bool prepare_ftrl(double *values, int64_t step)
{
    (void)step;
    if (values[EMB_KNOB_LR] == 0)
        return false;
    values[EMB_KNOB_LR] = 1 / values[EMB_KNOB_LR];
    values[EMB_KNOB_L2] *= 2;
    return true;
}

#define KNOB(name, value) [EMB_KNOB_##name] = {true, (value)}
#define ADAM_KNOBS KNOB(LR, 0.001), KNOB(BETA1, 0.9), KNOB(BETA2, 0.999), KNOB(EPS, 1e-8)

/* Each has its step in kernels/steps.h. */
static const declaration optimizers[EMB_OPTIMIZER_COUNT] = {
    [EMB_SGD] = {"SGD", {KNOB(LR, 0.01)}, .signed_vectors = 0},
    [EMB_MOMENTUM] = {"MOMENTUM", {KNOB(LR, 0.01), KNOB(MOMENTUM, 0.9)}, .signed_vectors = 1},
    [EMB_NESTEROV] = {"NESTEROV", {KNOB(LR, 0.01), KNOB(MOMENTUM, 0.9)}, .signed_vectors = 1},
    [EMB_ADAGRAD] = {"ADAGRAD",
                     {KNOB(LR, 0.01), KNOB(EPS, 1e-10), KNOB(ACCUMULATOR, 0)},
                     .square_vectors = 1},
    [EMB_ROWADAGRAD] = {"ROWADAGRAD",
                        {KNOB(LR, 0.01), KNOB(EPS, 1e-8), KNOB(ACCUMULATOR, 0)},
                        .one_square_a_row = true},
    [EMB_ADAM] =
        {"ADAM", {ADAM_KNOBS}, .signed_vectors = 1, .square_vectors = 1, .prepare = prepare_adam},
    [EMB_AMSGRAD] = {"AMSGRAD",
                     {ADAM_KNOBS},
                     .signed_vectors = 1,
                     .square_vectors = 2,
                     .prepare = prepare_adam},
    [EMB_FTRL] = {"FTRL",
                  {KNOB(LR, 0.01), KNOB(ACCUMULATOR, 0.1), KNOB(L1, 0), KNOB(L2, 0)},
                  .signed_vectors = 1,
                  .square_vectors = 1,
                  .prepare = prepare_ftrl},
};

emb_status emb_optimizer_parse(emb_bytes text, emb_optimizer_kind *kind, emb_error *error)
{
    emb_choices choices = {0};
    for (size_t i = 0; i < EMB_OPTIMIZER_COUNT; i++) {
        if (emb_bytes_is(text, optimizers[i].name)) {
            *kind = (emb_optimizer_kind)i;
            return EMB_OK;
        }
        emb_choices_add(&choices, "%s", optimizers[i].name);
    }
    return emb_fail(error, EMB_ERR, "expected an optimizer (%s), got %s",
                    emb_choices_either(&choices), EMB_QUOTE(text));
}

const char *emb_optimizer_name(emb_optimizer_kind kind)
{
    return optimizers[kind].name;
}

emb_optimizer emb_optimizer_defaults(emb_optimizer_kind kind)
{
    emb_optimizer optimizer = {.kind = kind};
    for (size_t knob = 0; knob < EMB_KNOB_COUNT; knob++)
        optimizer.knobs[knob] = optimizers[kind].defaults[knob].value;
    return optimizer;
}

bool emb_optimizer_uses(emb_optimizer_kind kind, emb_knob knob)
{
    return optimizers[kind].defaults[knob].used;
}

emb_status emb_optimizer_check(const emb_optimizer *optimizer, emb_error *error)
{
    for (size_t knob = 0; knob < EMB_KNOB_COUNT; knob++) {
        double value = optimizer->knobs[knob];
        if (value >= 0 && value <= knobs[knob].most)
            continue;
        char got[EMB_NUMBER_BYTES] = "";
        emb_real_format(value, got);
        return emb_fail(error, EMB_ERR, "expected %s from 0 to %s, got %s", knobs[knob].name,
                        knobs[knob].range, got);
    }
    return EMB_OK;
}

size_t emb_optimizer_state_dim(emb_optimizer_kind kind, size_t dim)
{
    const declaration *declared = &optimizers[kind];
    return (declared->signed_vectors + declared->square_vectors) * dim + declared->one_square_a_row;
}

void emb_optimizer_init_state(const emb_optimizer *optimizer, emb_dtype dtype, size_t dim,
                              void *state)
{
    emb_optimizer_kind kind = optimizer->kind;
    emb_dtype work = emb_dtypes[dtype].work;
    size_t state_dim = emb_optimizer_state_dim(kind, dim);
    size_t zeros = emb_optimizer_uses(kind, EMB_KNOB_ACCUMULATOR)
                       ? optimizers[kind].signed_vectors * dim
                       : state_dim;
    if (zeros > 0)
        emb_kernels_for(work)->fill(state, zeros, 0);
    if (zeros < state_dim)
        emb_kernels_for(work)->fill((char *)state + emb_row_bytes(work, zeros), state_dim - zeros,
                                    optimizer->knobs[EMB_KNOB_ACCUMULATOR]);
}

emb_status emb_optimizer_check_state(emb_optimizer_kind kind, emb_dtype dtype, size_t dim,
                                     const void *state, size_t count, emb_error *error)
{
    emb_dtype work = emb_dtypes[dtype].work;
    size_t state_dim = emb_optimizer_state_dim(kind, dim);
    for (size_t row = 0; row < count; row++) {
        for (size_t column = optimizers[kind].signed_vectors * dim; column < state_dim; column++) {
            double value = emb_real_load(work, state, row * state_dim + column);
            if (value >= 0)
                continue;
            char got[EMB_NUMBER_BYTES] = "";
            emb_float_format(value, work, got);
            return emb_fail(error, EMB_ERR,
                            "expected a sum of squares of 0 or more in the state of %s, got %s at "
                            "row %zu, column %zu",
                            optimizers[kind].name, got, row, column);
        }
    }
    return EMB_OK;
}

bool emb_optimizer_prepare(const emb_optimizer *optimizer, int64_t step,
                           double values[EMB_KNOB_COUNT])
{
    const declaration *declared = &optimizers[optimizer->kind];
    memcpy(values, optimizer->knobs, sizeof optimizer->knobs);
    return !declared->prepare || declared->prepare(values, step);
}
