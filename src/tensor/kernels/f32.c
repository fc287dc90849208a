/* The kernels that compute in f32. */
#include "tensor/kernels/convert.h"
#include "tensor/kernels/folds.h"
#include "tensor/kernels/pool.h"
#include "tensor/kernels/update.h"

DEFINE_CONVERT(F32, F16)
DEFINE_CONVERT(F32, BF16)
DEFINE_CONVERT(F16, F32)
DEFINE_CONVERT(F16, BF16)
DEFINE_CONVERT(BF16, F32)
DEFINE_CONVERT(BF16, F16)
DEFINE_CONVERT(Q8, F32)
DEFINE_CONVERT(Q8, F16)
DEFINE_CONVERT(Q8, BF16)

#define DEFINE_TRAINABLE(dtype)                                                                    \
    DEFINE_DRAW(dtype) DEFINE_UPDATES(dtype) DEFINE_POOLS(dtype) DEFINE_SCORES(dtype)
#define TRAINABLE(dtype) .draw = draw_##dtype, UPDATES(dtype), POOLS(dtype), SCORES(dtype)

DEFINE_TRAINABLE(F32)
DEFINE_TRAINABLE(F16)
DEFINE_TRAINABLE(BF16)
DEFINE_POOLS(Q8)
DEFINE_SCORES(Q8)
DEFINE_REDUCTIONS(F32)

const emb_kernels EMB_FOR_THIS_CPU(emb_kernels_f32) = {
    .of[EMB_F32] = {{[EMB_F16] = F32_to_F16, [EMB_BF16] = F32_to_BF16},
                    TRAINABLE(F32),
                    REDUCTIONS(F32)},
    .of[EMB_F16] = {{[EMB_F32] = F16_to_F32, [EMB_BF16] = F16_to_BF16}, TRAINABLE(F16)},
    .of[EMB_BF16] = {{[EMB_F32] = BF16_to_F32, [EMB_F16] = BF16_to_F16}, TRAINABLE(BF16)},
    .of[EMB_Q8] = {{[EMB_F32] = Q8_to_F32, [EMB_F16] = Q8_to_F16, [EMB_BF16] = Q8_to_BF16},
                   POOLS(Q8),
                   SCORES(Q8)},
    .add = add,
    .fill = fill,
    .divide = divide,
    .map = {EACH_MAP(LIST_MAP)},
    .repeat = repeat,
    .product = product,
    .all_storable = all_storable,
    .widen_range = widen_range,
    .quantize = quantize,
};
