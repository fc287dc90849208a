/* Arithmetic on runs of values, for expressions and searches.
 *
 * `work` is f32, f64 or i64. Floats follow IEEE, so a result may be NaN or infinite; every CPU
 * gives the same bits, but for the sign of a NaN. Values may lie at any address. */
#ifndef EMB_TENSOR_COMPUTE_H
#define EMB_TENSOR_COMPUTE_H

#include "tensor/dtype.h"

/* What is done to each value, or pair of values. Those from EMB_MAP_DIVIDE on take only floats. */
typedef enum emb_map {
    EMB_MAP_ADD,
    EMB_MAP_SUBTRACT,
    EMB_MAP_MULTIPLY,
    EMB_MAP_REMAINDER,
    EMB_MAP_MINIMUM,
    EMB_MAP_MAXIMUM,
    EMB_MAP_GREATER,
    EMB_MAP_EQUAL,
    EMB_MAP_NEGATE,
    EMB_MAP_ABS,
    EMB_MAP_RELU,
    EMB_MAP_DIVIDE,
    EMB_MAP_SQRT,
    EMB_MAP_EXP,
    EMB_MAP_LOG,
    EMB_MAP_TANH,
    EMB_MAP_SIGMOID,
    EMB_MAP_COUNT
} emb_map;

/* What makes one number of a row, or of a pair of rows. */
typedef enum emb_fold {
    EMB_FOLD_DOT,
    EMB_FOLD_DISTANCE, /* squared */
    EMB_FOLD_SQUARES,
    EMB_FOLD_SUM,
    EMB_FOLD_MAX,
    EMB_FOLD_COUNT
} emb_fold;

/* Rows at even distances. With a stride of 0, one row stands for all. */
typedef struct emb_strided {
    const void *first;
    size_t stride_bytes;
} emb_strided;

static inline emb_strided emb_strided_from(emb_strided rows, size_t row)
{
    return (emb_strided){(const char *)rows.first + row * rows.stride_bytes, rows.stride_bytes};
}

/* `rows` by `depth` values, times `depth` by `columns`. */
typedef struct emb_product {
    size_t rows, depth, columns;
} emb_product;

typedef void emb_map_kernel(const void *x, const void *y, size_t count, void *out);
typedef void emb_fold_kernel(emb_strided x, emb_strided y, size_t count, size_t dim, void *out);
typedef void emb_dots_kernel(const void *const *rows, emb_strided y, size_t count, size_t dim,
                             void *out);

/* A map of one value ignores `y`, which must be readable all the same. `out` may be either. These
 * two fail if an integer overflows or is divided by 0. */
bool emb_compute_map(emb_map map, emb_dtype work, const void *x, const void *y, size_t count,
                     void *out);
bool emb_compute_product(emb_dtype work, emb_product sizes, const void *x, const void *y,
                         void *out);

/* For `x` of any float dtype or q8; `y` and `out` are in its work dtype. EMB_FOLD_SUM and
 * EMB_FOLD_MAX take only a work dtype. What lies between the rows of `x` must be readable. */
emb_fold_kernel *emb_compute_fold(emb_fold fold, emb_dtype dtype);

/* EMB_FOLD_DOT, to the bit, for rows that lie anywhere. The list goes on for EMB_DOTS_AHEAD more,
 * at any addresses. Each is prefetched that far ahead, from the byte before it on. */
enum { EMB_DOTS_AHEAD = 16 };
emb_dots_kernel *emb_compute_dots(emb_dtype dtype);

/* Writes `times` copies of each of `count` values. */
void emb_compute_repeat(emb_dtype work, const void *values, size_t count, size_t times, void *out);

#endif
