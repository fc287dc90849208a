/* Makes initial values. Frozen: docs/formats.md gives the algorithm. */
#include "tensor/init.h"

#include "tensor/kernels/kernels.h"
#include "tensor/q8.h"
#include "tensor/random.h"
#include "tensor/scalar.h"

/* A value is centre + spread * draw, kept from low to high. */
typedef struct shape {
    double centre, spread, low, high;
} shape;

static inline shape shape_of(const emb_init *init)
{
    double a = init->first;
    double b = init->second;
    if (init->kind == EMB_INIT_UNIFORM)
        return (shape){a / 2 + b / 2, b / 2 - a / 2, a, b};
    double reach = (init->kind == EMB_INIT_NORMAL ? 7 : 2) * b;
    return (shape){a, b, a - reach, a + reach};
}

/* The least value of f32, f16 or bf16 that is `value` or more. */
static inline double round_up(emb_dtype dtype, double value)
{
    double nearest = emb_real_round(dtype, value);
    return nearest >= value
               ? nearest
               : nearest + emb_power_of_two(emb_spacing_exponent(&emb_dtypes[dtype], value));
}

/* Bounds that are values of the dtype still hold after rounding to it. */
static inline emb_draw draw_of(const emb_init *init, emb_dtype dtype, uint64_t key)
{
    shape form = shape_of(init);
    double low = round_up(dtype, form.low);
    double high = -round_up(dtype, -form.high);
    if (low > high)
        low = high = emb_real_round(dtype, form.centre);
    return (emb_draw){init->kind,         key,        (float)form.centre,
                      (float)form.spread, (float)low, (float)high};
}

static void draw_f64(const emb_init *init, uint64_t key, size_t dim, emb_packed_f64 *out)
{
    enum { PIECE = 256 };
    shape form = shape_of(init);
    emb_draw standard = {init->kind, key, .spread = 1, .low = -INFINITY, .high = INFINITY};
    float draws[PIECE];
    for (size_t first = 0; first < dim; first += PIECE) {
        size_t count = EMB_MIN(dim - first, PIECE);
        emb_kernels_for(EMB_F32)->of[EMB_F32].draw(&standard, first, count, draws);
        for (size_t i = 0; i < count; i++) {
            double value = form.centre + form.spread * draws[i];
            out[first + i] = EMB_MIN(EMB_MAX(value, form.low), form.high);
        }
    }
}

static void draw_integers(const emb_row_recipe *recipe, uint64_t key, void *out)
{
    int64_t least = (int64_t)recipe->init.first;
    uint64_t choices = (uint64_t)((int64_t)recipe->init.second - least) + 1;
    for (size_t i = 0; i < recipe->dim; i++) {
        unsigned __int128 scaled = (unsigned __int128)emb_random_at(key, i) * choices;
        emb_whole_store(recipe->dtype, out, i, least + (int64_t)(scaled >> 64));
    }
}

static bool draw_piece(const void *draw, size_t first, size_t count, float *values)
{
    emb_kernels_for(EMB_F32)->of[EMB_F32].draw(draw, first, count, values);
    return true;
}

static void draw_row(const emb_row_recipe *recipe, uint64_t key, void *out)
{
    emb_dtype dtype = recipe->dtype;
    if (!emb_dtypes[dtype].is_float) {
        draw_integers(recipe, key, out);
    } else if (dtype == EMB_F64) {
        draw_f64(&recipe->init, key, recipe->dim, out);
    } else {
        emb_draw draw = draw_of(&recipe->init, dtype, key);
        if (dtype == EMB_Q8)
            emb_q8_pack(draw_piece, &draw, recipe->dim, out);
        else
            emb_kernels_for(dtype)->of[dtype].draw(&draw, 0, recipe->dim, out);
    }
}

static void fill_row(const emb_row_recipe *recipe, char *out)
{
    emb_dtype dtype = recipe->dtype;
    size_t row_bytes = emb_row_bytes(dtype, recipe->dim);
    if (dtype == EMB_Q8) {
        emb_q8_tail tail = {.scale = 0, .bias = (float)recipe->init.first};
        memset(out, 0, recipe->dim);
        memcpy(out + recipe->dim, &tail, sizeof tail);
        return;
    }
    if (emb_dtypes[dtype].is_float)
        emb_real_store(dtype, out, 0, emb_real_round(dtype, recipe->init.first));
    else
        emb_whole_store(dtype, out, 0, recipe->init.whole);
    for (size_t done = emb_dtypes[dtype].value_bytes; done < row_bytes; done *= 2)
        memcpy(out + done, out, EMB_MIN(done, row_bytes - done));
}

void emb_init_row(const emb_row_recipe *recipe, int64_t id, void *out)
{
    switch (recipe->init.kind) {
    case EMB_INIT_NONE:
    case EMB_INIT_ZEROS:
        memset(out, 0, emb_row_bytes(recipe->dtype, recipe->dim));
        break;
    case EMB_INIT_CONSTANT:
        fill_row(recipe, out);
        break;
    default:
        draw_row(recipe, emb_random_at(emb_init_stream(recipe->seed), (uint64_t)id), out);
    }
}
