/* Runs a step over a row: loading, scaling, rounding and counting overflows, all in one pass. */
#ifndef EMB_TENSOR_KERNELS_UPDATE_H
#define EMB_TENSOR_KERNELS_UPDATE_H

#include "tensor/kernels/random.h"
#include "tensor/kernels/steps.h"
#include "tensor/random.h"

/* What a step needs of the magnitude of its scaled input. */
#define ANY_INPUT ((real)INFINITY)
#define FINITE_INPUT REAL_MAX
#define FINITE_SQUARE ROOT_OF_REAL_MAX

INLINE place start_of_row(emb_dtype dtype, const emb_update *update, void *row)
{
    place at = {.state = (char *)row + update->dim * value_bytes(dtype), .dim = update->dim};
    UNROLLED
    for (size_t knob = 0; knob < EMB_KNOB_COUNT; knob++)
        at.knobs[knob] = (real)update->knobs[knob];
    return at;
}

INLINE vreal scaled_input(place *at, const void *input, real scale, real limit)
{
    vreal scaled = scale * load_reals(input, at->column, at->count);
    return limit == ANY_INPUT ? scaled : saturate(scaled, limit, &at->overflowed);
}

INLINE void store_weights(emb_dtype dtype, place *at, void *row, uint64_t key, vreal w)
{
    w = saturate(w, largest_value(dtype), &at->overflowed);
#ifndef REAL_IS_F64
    if (dtype != EMB_F32)
        w = round_at_random(dtype, w, key, at->column);
#endif
    (void)key;
    store_values(dtype, row, at->column, at->count, w);
}

INLINE size_t run_step(emb_dtype dtype, step_function *step, real limit, place at,
                       const emb_update *update, int64_t id, void *row, const void *input)
{
    real scale = (real)update->bounded_scale;
    uint64_t key = emb_random_at(update->rounding_stream, (uint64_t)id);
    size_t overflows = 0;
    FOR_VECTORS(column, count, at.dim, {
        at.column = column;
        at.count = count;
        at.overflowed = 0;
        vreal g = scaled_input(&at, input, scale, limit);
        vreal w = load_values(dtype, row, at.dim, column, count);
        store_weights(dtype, &at, row, key, step(&at, w, g));
        overflows += count_lanes(at.overflowed);
    });
    return overflows;
}

/* Adds the upper half of the lanes to the lower, until one is left. */
INLINE real fold_lanes(vreal x)
{
    typedef real narrowest __attribute__((vector_size(16)));
    narrowest parts[VECTOR_BYTES / 16];
    memcpy(parts, &x, sizeof x);
    UNROLLED
    for (size_t half = EMB_COUNT_OF(parts) / 2; half > 0; half /= 2) {
        UNROLLED
        for (size_t i = 0; i < half; i++)
            parts[i] += parts[i + half];
    }
#ifdef REAL_IS_F64
    return parts[0][0] + parts[0][1];
#else
    return (parts[0][0] + parts[0][2]) + (parts[0][1] + parts[0][3]);
#endif
}

/* Sums in 64 bytes of lanes on every CPU, so that all add in the same order. */
INLINE real sum_of_squares(place at, const void *input, real scale)
{
    enum { VECTORS = 64 / VECTOR_BYTES };
    vreal sums[VECTORS] = {{0}};
    for (size_t first = 0; first < at.dim; first += VECTORS * LANES) {
        UNROLLED
        for (size_t i = 0; i < VECTORS; i++) {
            at.column = first + i * LANES;
            if (at.column >= at.dim)
                break;
            at.count = EMB_MIN(at.dim - at.column, LANES);
            vreal g = scaled_input(&at, input, scale, FINITE_SQUARE);
            sums[i] += g * g;
        }
    }
    UNROLLED
    for (size_t half = VECTORS / 2; half > 0; half /= 2) {
        UNROLLED
        for (size_t i = 0; i < half; i++)
            sums[i] += sums[i + half];
    }
    return fold_lanes(sums[0]);
}

/* Plain descent, at a rate that the row's one sum of squares sets. */
INLINE size_t run_rowadagrad(emb_dtype dtype, const emb_update *update, int64_t id, void *row,
                             const void *input)
{
    place at = start_of_row(dtype, update, row);
    packed_real *state = at.state;
    real squares = *state + sum_of_squares(at, input, (real)update->bounded_scale) / (real)at.dim;
    size_t overflows = squares > REAL_MAX;
    *state = squares = EMB_MIN(squares, REAL_MAX);
    real divisor = REAL_SQRT(squares) + at.knobs[EMB_KNOB_EPS];
    real rate = divisor > 0 ? at.knobs[EMB_KNOB_LR] / divisor : 0;
    at.knobs[EMB_KNOB_LR] = EMB_MIN(rate, REAL_MAX);
    return overflows + run_step(dtype, step_sgd, FINITE_SQUARE, at, update, id, row, input);
}

#define DEFINE_STEP(dtype, name, limit)                                                            \
    static size_t name##_##dtype(const emb_update *update, int64_t id, void *row,                  \
                                 const void *input)                                                \
    {                                                                                              \
        return run_step(EMB_##dtype, step_##name, limit, start_of_row(EMB_##dtype, update, row),   \
                        update, id, row, input);                                                   \
    }

#define DEFINE_UPDATES(dtype)                                                                      \
    DEFINE_STEP(dtype, merge, ANY_INPUT)                                                           \
    DEFINE_STEP(dtype, sgd, FINITE_INPUT)                                                          \
    DEFINE_STEP(dtype, momentum, FINITE_INPUT)                                                     \
    DEFINE_STEP(dtype, nesterov, FINITE_INPUT)                                                     \
    DEFINE_STEP(dtype, adagrad, FINITE_SQUARE)                                                     \
    DEFINE_STEP(dtype, adam, FINITE_SQUARE)                                                        \
    DEFINE_STEP(dtype, amsgrad, FINITE_SQUARE)                                                     \
    DEFINE_STEP(dtype, ftrl, FINITE_SQUARE)                                                        \
    static size_t rowadagrad_##dtype(const emb_update *update, int64_t id, void *row,              \
                                     const void *input)                                            \
    {                                                                                              \
        return run_rowadagrad(EMB_##dtype, update, id, row, input);                                \
    }

#define UPDATES(dtype)                                                                             \
    .merge = merge_##dtype, .push = {[EMB_SGD] = sgd_##dtype,                                      \
                                     [EMB_MOMENTUM] = momentum_##dtype,                            \
                                     [EMB_NESTEROV] = nesterov_##dtype,                            \
                                     [EMB_ADAGRAD] = adagrad_##dtype,                              \
                                     [EMB_ROWADAGRAD] = rowadagrad_##dtype,                        \
                                     [EMB_ADAM] = adam_##dtype,                                    \
                                     [EMB_AMSGRAD] = amsgrad_##dtype,                              \
                                     [EMB_FTRL] = ftrl_##dtype}

#endif
