/* The kernels that compute in f64. */
#define REAL_IS_F64

#include "tensor/kernels/convert.h"
#include "tensor/kernels/folds.h"
#include "tensor/kernels/pool.h"
#include "tensor/kernels/update.h"

DEFINE_CONVERT(F32, F64)
DEFINE_CONVERT(F64, F32)
DEFINE_UPDATES(F64)
DEFINE_POOLS(F64)
DEFINE_SCORES(F64)
DEFINE_REDUCTIONS(F64)

const emb_kernels EMB_FOR_THIS_CPU(emb_kernels_f64) = {
    .of[EMB_F32] = {.convert_to[EMB_F64] = F32_to_F64},
    .of[EMB_F64] =
        {.convert_to[EMB_F32] = F64_to_F32, UPDATES(F64), POOLS(F64), SCORES(F64), REDUCTIONS(F64)},
    .add = add,
    .fill = fill,
    .divide = divide,
    .map = {EACH_MAP(LIST_MAP)},
    .repeat = repeat,
    .product = product,
};
