/* Rows of q8, laid out and rounded as PyTorch's embedding_bag_byte_prepack does it. A value is
 * byte * scale + bias, in f32. Where a row's least value is 0 with both signs, the bias is -0. */
#ifndef EMB_TENSOR_Q8_H
#define EMB_TENSOR_Q8_H

#include "tensor/dtype.h"

#include <math.h>

typedef struct __attribute__((packed, may_alias)) emb_q8_tail {
    float scale, bias;
} emb_q8_tail;

static inline emb_q8_tail emb_q8_tail_of(const void *row, size_t dim)
{
    return *(const emb_q8_tail *)((const char *)row + dim);
}

static inline float emb_q8_value(emb_q8_tail tail, uint8_t byte)
{
    return (float)byte * tail.scale + tail.bias;
}

/* Whether every byte stands for a finite value. */
static inline bool emb_q8_tail_is_finite(emb_q8_tail tail)
{
    return isfinite(emb_q8_value(tail, UINT8_MAX));
}

enum { EMB_Q8_PIECE = 1024 };

/* Writes `count` finite values of a row from column `first` on, at most EMB_Q8_PIECE; or fails. */
typedef bool emb_q8_source(const void *context, size_t first, size_t count, float *values);

/* Packs one row, taking it in pieces so that no dim needs more memory. Fails if the source does, or
 * if the row's range overflows f32. */
bool emb_q8_pack(emb_q8_source *source, const void *context, size_t dim, void *row);

#endif
