/* Kernels that change one row in place: a merge, or an optimizer's step.
 *
 * Given finite input, they store only finite values: a result that overflows stays at the largest
 * one. f16 and bf16 rows are rounded stochastically, by the seed, the id, the column and the count
 * of writes. Every CPU gives the same bits. Rows and inputs may lie at any address. */
#ifndef EMB_TENSOR_UPDATE_H
#define EMB_TENSOR_UPDATE_H

#include "tensor/optimizer.h"

typedef struct emb_update emb_update;

/* `row` holds the values, and the optimizer's state right after them. `input` is a vector in the
 * table's work dtype. Returns how many values overflowed. */
typedef size_t emb_update_kernel(const emb_update *update, int64_t id, void *row,
                                 const void *input);

/* What is the same for all the rows of a batch. Set the first six fields, then call one of the two
 * functions below. A scale beyond the work dtype's range counts as its largest value. */
struct emb_update {
    emb_dtype dtype;
    size_t dim;
    double scale; /* multiplies the input */
    uint64_t seed;
    uint64_t writes;
    bool is_narrow; /* for integers: the input is in `dtype` itself, and not in i64 */
    /* Filled by the functions below. */
    emb_update_kernel *kernel;
    double knobs[EMB_KNOB_COUNT]; /* as the kernel wants them, and within the work dtype's range */
    double bounded_scale;
    uint64_t rounding_stream;
    int64_t whole_scale;
    int64_t safe_input; /* up to this magnitude, scale * input fits the signed form of `dtype` */
};

/* row += scale * input. Not for q8. An integer dtype takes a whole scale of at most 2^53, and only
 * rows that passed emb_update_fits. */
void emb_update_as_merge(emb_update *update);

/* The optimizer's `step`th step, with scale * input as the gradient. For f32, f16, bf16 and f64.
 * Where the formula would divide by 0, the quotient is 0; FTRL with an LR of 0 changes nothing. An
 * optimizer that squares gradients takes one whose square overflows as the largest that does not,
 * and counts it. */
void emb_update_as_push(emb_update *update, const emb_optimizer *optimizer, int64_t step);

/* For a merge into an integer dtype: whether every result is in range. */
bool emb_update_fits(const emb_update *update, const void *row, const void *input);

/* sum += weight * vector, both in `dtype`: f32, f64, or any integer dtype with a weight of 1.
 * Floats that overflow stay at the largest finite value, and it returns how many did. If an integer
 * would, it changes nothing and returns 1. */
size_t emb_vector_add(emb_dtype dtype, size_t dim, void *sum, double weight, const void *vector);

#endif
