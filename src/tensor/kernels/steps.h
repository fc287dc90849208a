/* Each optimizer's formula, on one vector of columns.
 *
 * None may make a NaN. So every factor and divisor is finite, and no sum has more than one term
 * that can be infinite. */
#ifndef EMB_TENSOR_KERNELS_STEPS_H
#define EMB_TENSOR_KERNELS_STEPS_H

#include "tensor/kernels/values.h"
#include "tensor/optimizer.h"

/* Where a step is in its row. */
typedef struct place {
    real knobs[EMB_KNOB_COUNT]; /* as emb_optimizer_prepare gives them */
    void *state;
    size_t dim, column, count;
    unsigned overflowed; /* a bit for each lane */
} place;

/* Returns the new weights, which may be infinite. `g` is finite, unless this is a merge. */
typedef vreal step_function(place *at, vreal w, vreal g);

#define KNOB(name) (at->knobs[EMB_KNOB_##name])

INLINE vreal bounded(place *at, vreal x)
{
    return saturate(x, REAL_MAX, &at->overflowed);
}

INLINE vreal recall(const place *at, size_t vector)
{
    return load_reals(at->state, vector * at->dim + at->column, at->count);
}

/* Stores one vector of the state, and returns what was stored. */
INLINE vreal remember(place *at, size_t vector, vreal x)
{
    x = bounded(at, x);
    store_reals(at->state, vector * at->dim + at->column, at->count, x);
    return x;
}

INLINE vreal quotient_or_zero(vreal dividend, vreal divisor)
{
    return (vreal)((vbits)(dividend / divisor) & (divisor > 0));
}

INLINE vreal adaptive_move(const place *at, vreal w, vreal direction, vreal squares)
{
    return w - quotient_or_zero(KNOB(LR) * direction, root(squares) + KNOB(EPS));
}

INLINE vreal step_merge(place *at, vreal w, vreal g)
{
    (void)at;
    return w + g;
}

INLINE vreal step_sgd(place *at, vreal w, vreal g)
{
    return w - KNOB(LR) * g;
}

INLINE vreal velocity(place *at, vreal g)
{
    return remember(at, 0, KNOB(MOMENTUM) * recall(at, 0) + g);
}

INLINE vreal step_momentum(place *at, vreal w, vreal g)
{
    return step_sgd(at, w, velocity(at, g));
}

INLINE vreal step_nesterov(place *at, vreal w, vreal g)
{
    return step_sgd(at, w, bounded(at, g + KNOB(MOMENTUM) * velocity(at, g)));
}

INLINE vreal step_adagrad(place *at, vreal w, vreal g)
{
    return adaptive_move(at, w, g, remember(at, 0, recall(at, 0) + g * g));
}

INLINE vreal moving_average(place *at, size_t vector, real weight, vreal latest)
{
    vreal average = recall(at, vector);
    return remember(at, vector, average + (latest - average) * weight);
}

INLINE vreal step_adam(place *at, vreal w, vreal g)
{
    vreal m = moving_average(at, 0, KNOB(BETA1), g);
    return adaptive_move(at, w, m, moving_average(at, 1, KNOB(BETA2), g * g));
}

INLINE vreal step_amsgrad(place *at, vreal w, vreal g)
{
    vreal m = moving_average(at, 0, KNOB(BETA1), g);
    vreal v = moving_average(at, 1, KNOB(BETA2), g * g);
    return adaptive_move(at, w, m, remember(at, 2, greater(recall(at, 2), v)));
}

INLINE vreal step_ftrl(place *at, vreal w, vreal g)
{
    real inverse_lr = KNOB(LR);
    vreal old_squares = recall(at, 1);
    vreal new_root = root(remember(at, 1, old_squares + g * g));
    vreal sigma = bounded(at, (new_root - root(old_squares)) * inverse_lr);
    vreal z = remember(at, 0, recall(at, 0) + (g - sigma * w));
    return quotient_or_zero(clamp(z, splat(-KNOB(L1)), splat(KNOB(L1))) - z,
                            bounded(at, new_root * inverse_lr + KNOB(L2)));
}

#endif
