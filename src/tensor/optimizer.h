/* The optimizers, each declared once: its name, options, state and kernel. */
#ifndef EMB_TENSOR_OPTIMIZER_H
#define EMB_TENSOR_OPTIMIZER_H

#include "tensor/dtype.h"

typedef enum emb_optimizer_kind {
    EMB_SGD,
    EMB_MOMENTUM,
    EMB_NESTEROV,
    EMB_ADAGRAD,
    EMB_ROWADAGRAD,
    EMB_ADAM,
    EMB_AMSGRAD,
    EMB_FTRL,
    EMB_OPTIMIZER_COUNT
} emb_optimizer_kind;

/* The numbers that tune an optimizer. */
typedef enum emb_knob {
    EMB_KNOB_LR,
    EMB_KNOB_MOMENTUM,
    EMB_KNOB_BETA1,
    EMB_KNOB_BETA2,
    EMB_KNOB_EPS,
    EMB_KNOB_ACCUMULATOR,
    EMB_KNOB_L1,
    EMB_KNOB_L2,
    EMB_KNOB_COUNT
} emb_knob;

typedef struct emb_optimizer {
    emb_optimizer_kind kind;
    double knobs[EMB_KNOB_COUNT];
} emb_optimizer;

/* Takes a name in any case. The error lists the names. */
emb_status emb_optimizer_parse(emb_bytes text, emb_optimizer_kind *kind, emb_error *error);
const char *emb_optimizer_name(emb_optimizer_kind kind);
emb_optimizer emb_optimizer_defaults(emb_optimizer_kind kind);
bool emb_optimizer_uses(emb_optimizer_kind kind, emb_knob knob);

/* Refuses a knob outside its range, such as a negative LR or a BETA1 of 1. */
emb_status emb_optimizer_check(const emb_optimizer *optimizer, emb_error *error);

/* How many values of state a row has. They are in the table's work dtype, f32 or f64, in
 * vectors of `dim`: v for MOMENTUM and NESTEROV; h for ADAGRAD; m, v for ADAM; m, v and the maximum
 * of v for AMSGRAD; z, h for FTRL. ROWADAGRAD has a single h. */
size_t emb_optimizer_state_dim(emb_optimizer_kind kind, size_t dim);

/* Writes a new row's state, at any address. */
void emb_optimizer_init_state(const emb_optimizer *optimizer, emb_dtype dtype, size_t dim,
                              void *state);

/* Refuses `count` rows of finite state that the optimizer could not have made: a negative sum of
 * squares. */
emb_status emb_optimizer_check_state(emb_optimizer_kind kind, emb_dtype dtype, size_t dim,
                                     const void *state, size_t count, emb_error *error);

/* Gives the knobs as the optimizer's kernel wants them for its `step`th step, from 1. Returns false
 * if that step changes nothing. For emb_update_as_push. */
bool emb_optimizer_prepare(const emb_optimizer *optimizer, int64_t step,
                           double values[EMB_KNOB_COUNT]);

#endif
