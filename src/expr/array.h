/* Values of any shape, and their text: `7`, `[1,2.5]`, `[[1,2],[3,4]]`. */
#ifndef EMB_EXPR_ARRAY_H
#define EMB_EXPR_ARRAY_H

#include "base/scratch.h"
#include "tensor/dtype.h"

/* In any one value, counting an empty axis as 1. */
#define EMB_MAX_ELEMENTS ((size_t)1 << 28)

/* Borrows its values, which are in row-major order at any address. Never q8. */
typedef struct emb_value {
    emb_dtype dtype;
    emb_dims dims;
    const void *data;
    emb_bytes text; /* the literal that it was read from, if any */
} emb_value;

/* Refuses more than EMB_MAX_ELEMENTS. */
emb_status emb_dims_check(const emb_dims *dims, emb_error *error);

/* The product of the sizes from axis `first` on, for dims that passed the check. */
static inline size_t emb_dims_count(const emb_dims *dims, size_t first)
{
    size_t count = 1;
    for (size_t axis = first; axis < dims->rank; axis++)
        count *= dims->sizes[axis];
    return count;
}

static inline size_t emb_dims_last(const emb_dims *dims)
{
    return dims->rank ? dims->sizes[dims->rank - 1] : 1;
}

static inline bool emb_dims_equal(const emb_dims *one, const emb_dims *other)
{
    return one->rank == other->rank &&
           memcmp(one->sizes, other->sizes, one->rank * sizeof *one->sizes) == 0;
}

typedef struct emb_dims_text {
    char text[EMB_MAX_RANK * 21 + 3];
} emb_dims_text;

/* "[2,3]". The result lives until the end of the statement. */
#define EMB_DIMS(dims) (emb_dims_format(dims).text)
emb_dims_text emb_dims_format(const emb_dims *dims);

/* Reads that, spelled like any vector, and checks it. */
emb_status emb_dims_parse(emb_bytes text, emb_dims *dims, emb_error *error);

/* Reads a literal, with commas or spaces between its items; a flat list needs no brackets. It is
 * i64 if it holds only whole numbers, else f32, or f64 if that is too narrow. */
emb_status emb_value_parse(emb_bytes text, emb_scratch *scratch, emb_value *value,
                           emb_error *error);

/* Reads a value's text again as f64, so that 0.1 loses no digits to f32 on the way. */
emb_status emb_value_widen(emb_value *value, emb_scratch *scratch, emb_error *error);

/* The most that emb_value_format writes. */
size_t emb_value_text_bytes(emb_dtype dtype, const emb_dims *dims);

/* Writes no NUL, and returns the length. */
size_t emb_value_format(const emb_value *value, char *out);

#endif
