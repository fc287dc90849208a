/* Checks rows and converts them between dtypes. Rows may lie at any address. */
#ifndef EMB_TENSOR_CONVERT_H
#define EMB_TENSOR_CONVERT_H

#include "tensor/dtype.h"

/* `count` rows of `dim` values, one after another. */
typedef struct emb_matrix {
    const void *data;
    emb_dtype dtype;
    size_t count;
    size_t dim;
} emb_matrix;

/* What becomes of 1.5 on its way to an integer dtype. */
typedef enum emb_fractions { EMB_FRACTIONS_REFUSED, EMB_FRACTIONS_ROUNDED } emb_fractions;

/* Refuses what is never stored: NaN, infinity, and a bool that is not 0 or 1. The error gives the
 * value, its row and its column. */
emb_status emb_matrix_check(emb_matrix rows, emb_error *error);

/* Writes `rows` to `out` as `to`, with one rounding, to nearest even. Refuses all that
 * emb_matrix_check does and any value beyond the range of `to`; `out` is then undefined. */
emb_status emb_matrix_convert(emb_matrix rows, emb_dtype to, emb_fractions fractions, void *out,
                              emb_error *error);

/* Whether every value that `from` can store converts to `to` without an error. */
bool emb_convert_is_total(emb_dtype from, emb_dtype to);

#endif
