/* What each dtype is, declared once. */
#ifndef EMB_TENSOR_DTYPE_H
#define EMB_TENSOR_DTYPE_H

#include "base/error.h"

enum { EMB_DTYPE_COUNT = EMB_Q8 + 1, EMB_MAX_DIM = 65536 };

typedef struct emb_dtype_info {
    const char *name;        /* "f32" */
    const char *aliases;     /* NumPy's spellings, with spaces between */
    const char *safetensors; /* "F32"; NULL for q8, which is kept there as rows of U8 */
    uint8_t value_bytes;
    uint8_t extra_bytes; /* after a row's values: q8's scale and bias */
    bool is_float;       /* true for q8 too */
    emb_dtype wire;      /* how rows travel unless AS is given: f32 for q8, else the dtype itself */
    emb_dtype work;      /* what sums are done in: f32, f64 or i64 */
    /* For floats. Those of q8 are f32's. */
    int fraction_bits;
    int min_exponent; /* of the smallest normal value */
    double largest;
    /* For integers and bool. */
    int64_t least, most;
} emb_dtype_info;

extern const emb_dtype_info emb_dtypes[EMB_DTYPE_COUNT];

/* Takes a name or an alias, in any case. The error lists the names. */
emb_status emb_dtype_parse(emb_bytes text, emb_dtype *dtype, emb_error *error);

typedef struct emb_dtype_description {
    char text[96];
} emb_dtype_description;

/* What the dtype can hold, for errors: "a whole number from 0 to 255 (u8)". */
emb_dtype_description emb_dtype_describe(emb_dtype dtype);

static inline size_t emb_row_bytes(emb_dtype dtype, size_t dim)
{
    return dim * emb_dtypes[dtype].value_bytes + emb_dtypes[dtype].extra_bytes;
}

#endif
