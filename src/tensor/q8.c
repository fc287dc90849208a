#include "tensor/q8.h"

#include "tensor/kernels/kernels.h"

bool emb_q8_pack(emb_q8_source *source, const void *context, size_t dim, void *row)
{
    const emb_kernels *kernels = emb_kernels_for(EMB_Q8);
    float piece[EMB_Q8_PIECE];
    float least = INFINITY;
    float most = -INFINITY;
    for (size_t first = 0; first < dim; first += EMB_Q8_PIECE) {
        size_t count = EMB_MIN(dim - first, EMB_Q8_PIECE);
        if (!source(context, first, count, piece))
            return false;
        kernels->widen_range(piece, count, &least, &most);
    }

    float range = most - least;
    emb_q8_tail tail = {.scale = range / 255.0F, .bias = least};
    if (!emb_q8_tail_is_finite(tail))
        return false;
    float steps_per_unit = 255.0F / (range + 1e-8F);
    for (size_t first = 0; first < dim; first += EMB_Q8_PIECE) {
        size_t count = EMB_MIN(dim - first, EMB_Q8_PIECE);
        if (dim > EMB_Q8_PIECE && !source(context, first, count, piece))
            return false;
        kernels->quantize(piece, count, least, steps_per_unit, (uint8_t *)row + first);
    }
    memcpy((char *)row + dim, &tail, sizeof tail);
    return true;
}
