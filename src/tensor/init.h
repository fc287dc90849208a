/* Initial values of rows. They depend on the initializer, the seed and the id alone, and have the
 * same bits in every process, on every CPU and in every release. */
#ifndef EMB_TENSOR_INIT_H
#define EMB_TENSOR_INIT_H

#include "tensor/dtype.h"

typedef enum emb_init_kind {
    EMB_INIT_NONE,
    EMB_INIT_ZEROS,
    EMB_INIT_CONSTANT,
    EMB_INIT_UNIFORM,
    EMB_INIT_NORMAL,
    EMB_INIT_TRUNCNORMAL
} emb_init_kind;

/* Plain data, so that it can lie in shared memory. */
typedef struct emb_init {
    emb_init_kind kind;
    double first, second; /* the constant; min and max; or mean and std */
    int64_t whole;        /* the constant exactly, if it is an int64 */
} emb_init;

/* All that a row's initial value depends on, but its id. */
typedef struct emb_row_recipe {
    emb_init init;
    uint64_t seed;
    emb_dtype dtype;
    uint32_t dim;
} emb_row_recipe;

enum { EMB_INIT_TEXT_BYTES = 96 };

/* Reads an initializer from the start of `words`, as in `UNIFORM -1 1`; says how many it `used`. */
emb_status emb_init_parse(const emb_bytes *words, size_t count, emb_init *init, size_t *used,
                          emb_error *error);

/* Writes the words that read back to `init`, and a NUL. Equal initializers give equal text. */
void emb_init_format(const emb_init *init, char out[EMB_INIT_TEXT_BYTES]);

/* Refuses an initializer that could make a value which `dtype` cannot store. */
emb_status emb_init_check(const emb_init *init, emb_dtype dtype, emb_error *error);

/* Writes one row, at any address. The recipe must have passed emb_init_check; NONE gives zeros. */
void emb_init_row(const emb_row_recipe *recipe, int64_t id, void *out);

#endif
