#include "tensor/update.h"

#include "tensor/kernels/kernels.h"
#include "tensor/random.h"
#include "tensor/scalar.h"

/* Whether the result is an int64, which then goes to `sum`. */
static inline bool merge_integer(const emb_update *update, const void *row, const void *input,
                                 size_t column, int64_t *sum)
{
    int64_t term = ((const emb_packed_i64 *)input)[column];
    int64_t scale = 0;
    if (!emb_real_is_whole(update->scale, &scale) && term != 0)
        return false;
    __int128 exact = emb_whole_load(update->dtype, row, column) + (__int128)scale * term;
    *sum = (int64_t)exact;
    return *sum == exact;
}

bool emb_update_fits(const emb_update *update, const void *row, const void *input)
{
    int64_t sum = 0;
    for (size_t i = 0; i < update->dim; i++)
        if (!merge_integer(update, row, input, i, &sum) || !emb_whole_fits(update->dtype, sum))
            return false;
    return true;
}

static size_t merge_integers(const emb_update *update, int64_t id, void *row, const void *input)
{
    (void)id;
    int64_t sum = 0;
    for (size_t i = 0; i < update->dim; i++)
        if (merge_integer(update, row, input, i, &sum))
            emb_whole_store(update->dtype, row, i, sum);
    return 0;
}

static size_t change_nothing(const emb_update *update, int64_t id, void *row, const void *input)
{
    (void)update, (void)id, (void)row, (void)input;
    return 0;
}

static const emb_dtype_kernels *prepare_floats(emb_update *update)
{
    update->bounded_scale = emb_real_bound(emb_dtypes[update->dtype].work, update->scale);
    update->rounding_stream = emb_rounding_stream(update->seed, update->writes);
    return &emb_kernels_for(update->dtype)->of[update->dtype];
}

void emb_update_as_merge(emb_update *update)
{
    update->kernel =
        emb_dtypes[update->dtype].is_float ? prepare_floats(update)->merge : merge_integers;
}

void emb_update_as_push(emb_update *update, const emb_optimizer *optimizer, int64_t step)
{
    bool moves = emb_optimizer_prepare(optimizer, step, update->knobs);
    for (size_t knob = 0; knob < EMB_KNOB_COUNT; knob++)
        update->knobs[knob] = emb_real_bound(emb_dtypes[update->dtype].work, update->knobs[knob]);
    update->kernel = moves ? prepare_floats(update)->push[optimizer->kind] : change_nothing;
}

static size_t add_integers(size_t dim, emb_packed_i64 *sum, const emb_packed_i64 *vector)
{
    size_t overflows = 0;
    for (size_t i = 0; i < dim; i++) {
        int64_t result = 0;
        overflows += __builtin_add_overflow(sum[i], vector[i], &result);
        sum[i] = result;
    }
    return overflows;
}

size_t emb_vector_add(emb_dtype work, size_t dim, void *sum, double weight, const void *vector)
{
    if (work == EMB_I64)
        return add_integers(dim, sum, vector);
    return emb_kernels_for(work)->add(dim, sum, emb_real_bound(work, weight), vector);
}
