#include "tensor/pool.h"

#include "base/choices.h"
#include "tensor/kernels/kernels.h"
#include "tensor/scalar.h"

#include <inttypes.h>

static const char *const mode_names[EMB_POOL_MODE_COUNT] = {"SUM", "MEAN", "SQRTN", "MAX"};

emb_status emb_pool_mode_parse(emb_bytes text, emb_pool_mode *mode, emb_error *error)
{
    for (size_t i = 0; i < EMB_POOL_MODE_COUNT; i++) {
        if (emb_bytes_is(text, mode_names[i])) {
            *mode = (emb_pool_mode)i;
            return EMB_OK;
        }
    }
    emb_choices choices = {0};
    for (size_t i = 0; i < EMB_POOL_MODE_COUNT; i++)
        emb_choices_add(&choices, "%s", mode_names[i]);
    return emb_fail(error, EMB_ERR, "expected %s, got %s", emb_choices_either(&choices),
                    EMB_QUOTE(text));
}

const char *emb_pool_mode_name(emb_pool_mode mode)
{
    return mode_names[mode];
}

static emb_status check_offsets(const emb_bags *bags, emb_error *error)
{
    if (bags->count == 0 && bags->id_count > 0)
        return emb_fail(error, EMB_ERR, "expected offsets for %zu ids, got none", bags->id_count);
    if (bags->count > 0 && bags->offsets[0] != 0)
        return emb_fail(error, EMB_ERR, "expected the first offset to be 0, got %" PRId64,
                        bags->offsets[0]);
    for (size_t bag = 1; bag < bags->count; bag++) {
        int64_t before = bags->offsets[bag - 1];
        int64_t offset = bags->offsets[bag];
        if (offset < before || (uint64_t)offset > bags->id_count)
            return emb_fail(error, EMB_ERR,
                            "expected an offset from %" PRId64 " to %zu for bag %zu, got %" PRId64,
                            before, bags->id_count, bag, offset);
    }
    return EMB_OK;
}

static emb_status check_weights(const emb_bags *bags, emb_bytes weights, emb_error *error)
{
    if (bags->mode == EMB_POOL_MAX)
        return emb_fail(error, EMB_ERR, "expected no weights with MAX");
    if (weights.size % sizeof(float) != 0 || weights.size / sizeof(float) != bags->id_count)
        return emb_fail(error, EMB_ERR, "expected an f32 weight for each of %zu ids, got %zu bytes",
                        bags->id_count, weights.size);
    if (emb_kernels_for(EMB_F32)->all_storable(EMB_F32, weights.data, bags->id_count))
        return EMB_OK;
    size_t bad = 0;
    while (isfinite(bags->weights[bad]))
        bad++;
    return emb_fail(error, EMB_ERR, "expected a finite weight at position %zu, got %f", bad,
                    (double)bags->weights[bad]);
}

emb_status emb_bags_make(emb_pool_mode mode, size_t id_count, emb_bytes offsets,
                         const emb_bytes *weights, emb_bags *bags, emb_error *error)
{
    if (offsets.size % sizeof(int64_t) != 0)
        return emb_fail(error, EMB_ERR, "expected offsets of 8 bytes each, got %zu bytes",
                        offsets.size);
    *bags = (emb_bags){.mode = mode,
                       .count = offsets.size / sizeof(int64_t),
                       .id_count = id_count,
                       .offsets = (const emb_packed_i64 *)offsets.data,
                       .weights = weights ? (const emb_packed_f32 *)weights->data : NULL};
    EMB_TRY(check_offsets(bags, error));
    return weights ? check_weights(bags, *weights, error) : EMB_OK;
}

double emb_bags_divisor(const emb_bags *bags, size_t bag)
{
    size_t start = emb_bags_start(bags, bag);
    size_t end = emb_bags_start(bags, bag + 1);
    if (bags->mode == EMB_POOL_SUM || bags->mode == EMB_POOL_MAX)
        return start < end;
    double sum = bags->weights ? 0 : (double)(end - start);
    for (size_t i = start; bags->weights && i < end; i++) {
        double weight = bags->weights[i];
        sum += bags->mode == EMB_POOL_MEAN ? weight : weight * weight;
    }
    return bags->mode == EMB_POOL_MEAN ? sum : sqrt(sum);
}

emb_status emb_pool_make(emb_pool_mode mode, emb_dtype dtype, size_t dim, emb_pooler *pool,
                         emb_error *error)
{
    if (!emb_dtypes[dtype].is_float)
        return emb_fail(error, EMB_ERR, "expected a table of floats to pool, got one of %s",
                        emb_dtypes[dtype].name);
    const emb_dtype_kernels *kernels = &emb_kernels_for(dtype)->of[dtype];
    *pool = (emb_pooler){.kernel = mode == EMB_POOL_MAX ? kernels->pool_max : kernels->pool_sum,
                         .mode = mode,
                         .work = emb_dtypes[dtype].work,
                         .dim = dim};
    return EMB_OK;
}

void emb_pool_start(const emb_pooler *pool, void *total)
{
    double start = pool->mode == EMB_POOL_MAX ? -emb_dtypes[pool->work].largest : 0;
    emb_kernels_for(pool->work)->fill(total, pool->dim, start);
}

void emb_pool_finish(const emb_pooler *pool, double divisor, void *total)
{
    const emb_kernels *kernels = emb_kernels_for(pool->work);
    if (divisor == 0)
        kernels->fill(total, pool->dim, 0);
    else if (divisor != 1)
        kernels->divide(total, pool->dim, emb_real_bound(pool->work, divisor));
}
