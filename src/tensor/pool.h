/* Pooled lookups: bags of ids, and the kernels that reduce a bag's rows to one.
 *
 * Forward, for each bag: emb_pool_start, then emb_pool_add for its rows in order, in as many runs
 * as suit the caller (the bits are the same), then emb_pool_finish. Backward, an id's gradient is
 * emb_bags_share times its bag's. Everything may lie at any address. */
#ifndef EMB_TENSOR_POOL_H
#define EMB_TENSOR_POOL_H

#include "tensor/dtype.h"

enum { EMB_POOL_MODE_COUNT = EMB_POOL_MAX + 1 };

/* How a batch of ids falls into bags. Borrows its arrays. */
typedef struct emb_bags {
    emb_pool_mode mode;
    size_t count;
    size_t id_count;
    const emb_packed_i64 *offsets; /* where each bag starts */
    const emb_packed_f32 *weights; /* one an id, or NULL for ones */
} emb_bags;

/* Takes a name in any case. The error lists the names. */
emb_status emb_pool_mode_parse(emb_bytes text, emb_pool_mode *mode, emb_error *error);
const char *emb_pool_mode_name(emb_pool_mode mode);

/* Describes bags by their blobs; `weights` may be NULL. Refuses a blob of the wrong size, offsets
 * that do not start at 0, fall or pass `id_count`, and weights that are not finite or come with
 * MAX. All the functions below take only bags that were made here. */
emb_status emb_bags_make(emb_pool_mode mode, size_t id_count, emb_bytes offsets,
                         const emb_bytes *weights, emb_bags *bags, emb_error *error);

/* A bag's ids are those from its start up to the next bag's. `bag` may equal `bags->count`. */
static inline size_t emb_bags_start(const emb_bags *bags, size_t bag)
{
    return bag < bags->count ? (size_t)bags->offsets[bag] : bags->id_count;
}

/* What a bag's sum is divided by. 0, as for any empty bag, means that the result is zeros. */
double emb_bags_divisor(const emb_bags *bags, size_t bag);

/* The factor by which the id at `position` in the batch enters its bag's result. Not for MAX. */
static inline double emb_bags_share(const emb_bags *bags, size_t position, double divisor)
{
    return divisor == 0 ? 0 : (bags->weights ? bags->weights[position] : 1.0) / divisor;
}

typedef struct emb_pooler emb_pooler;
typedef void emb_pool_kernel(size_t dim, const void *const *rows, const emb_packed_f32 *weights,
                             size_t count, void *total);

/* What is the same for all the bags of a batch. */
struct emb_pooler {
    emb_pool_kernel *kernel;
    emb_pool_mode mode;
    emb_dtype work; /* of the total: f64 for f64 rows, else f32 */
    size_t dim;
};

/* For rows of any float dtype or q8. Refuses the others. */
emb_status emb_pool_make(emb_pool_mode mode, emb_dtype dtype, size_t dim, emb_pooler *pool,
                         emb_error *error);

/* `total` is `dim` values of the work dtype. */
void emb_pool_start(const emb_pooler *pool, void *total);

/* Takes in `count` rows, with a weight each unless `weights` is NULL. A sum that overflows stays at
 * the largest finite value. Rows that are torn by a writer spoil the total and nothing else. */
static inline void emb_pool_add(const emb_pooler *pool, const void *const *rows,
                                const emb_packed_f32 *weights, size_t count, void *total)
{
    pool->kernel(pool->dim, rows, weights, count, total);
}

/* Turns the total into the bag's result, in place. `divisor` is from emb_bags_divisor. */
void emb_pool_finish(const emb_pooler *pool, double divisor, void *total);

#endif
