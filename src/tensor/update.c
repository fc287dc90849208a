#include "tensor/update.h"

#include "tensor/kernels/kernels.h"
#include "tensor/random.h"
#include "tensor/scalar.h"

#include <stdlib.h>

bool emb_update_fits(const emb_update *update, const void *row, const void *input)
{
    emb_dtype dtype = update->dtype;
    if (emb_integer_kernels_for(dtype)->surely_fits[update->is_narrow](update, row, input))
        return true;
    for (size_t i = 0; i < update->dim; i++) {
        __int128 given = emb_whole_load(update->is_narrow ? dtype : EMB_I64, input, i);
        __int128 sum = emb_whole_load(dtype, row, i) + update->whole_scale * given;
        if (sum < emb_dtypes[dtype].least || sum > emb_dtypes[dtype].most)
            return false;
    }
    return true;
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

static emb_update_kernel *prepare_integers(emb_update *update, int64_t scale)
{
    int64_t largest_term = INT64_MAX >> (64 - 8 * emb_dtypes[update->dtype].value_bytes);
    update->whole_scale = scale;
    update->safe_input = llabs(scale) > 1 ? largest_term / llabs(scale) : largest_term;
    return emb_integer_kernels_for(update->dtype)->merge[update->is_narrow];
}

void emb_update_as_merge(emb_update *update)
{
    update->kernel = emb_dtypes[update->dtype].is_float
                         ? prepare_floats(update)->merge
                         : prepare_integers(update, (int64_t)update->scale);
}

void emb_update_as_push(emb_update *update, const emb_optimizer *optimizer, int64_t step)
{
    bool moves = emb_optimizer_prepare(optimizer, step, update->knobs);
    for (size_t knob = 0; knob < EMB_KNOB_COUNT; knob++)
        update->knobs[knob] = emb_real_bound(emb_dtypes[update->dtype].work, update->knobs[knob]);
    update->kernel = moves ? prepare_floats(update)->push[optimizer->kind] : change_nothing;
}

static size_t add_integers(emb_dtype dtype, size_t dim, void *sum, const void *vector)
{
    emb_update update = {.dtype = dtype, .dim = dim, .is_narrow = true};
    emb_update_kernel *merge = prepare_integers(&update, 1);
    return emb_update_fits(&update, sum, vector) ? merge(&update, 0, sum, vector) : 1;
}

size_t emb_vector_add(emb_dtype dtype, size_t dim, void *sum, double weight, const void *vector)
{
    if (!emb_dtypes[dtype].is_float)
        return add_integers(dtype, dim, sum, vector);
    return emb_kernels_for(dtype)->add(dim, sum, emb_real_bound(dtype, weight), vector);
}
