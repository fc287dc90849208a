/* The vector kernels, as the rest of src/tensor calls them.
 *
 * Each is written once, in a header of this folder, for vectors of `real` of any width. f32.c and
 * f64.c say what `real` is, and the build compiles both for every kind of CPU, as it does
 * integers.c. */
#ifndef EMB_TENSOR_KERNELS_KERNELS_H
#define EMB_TENSOR_KERNELS_KERNELS_H

#include "tensor/compute.h"
#include "tensor/cpu.h"
#include "tensor/init.h"
#include "tensor/pool.h"
#include "tensor/update.h"

/* A row's random values: centre + spread * draw, kept from low to high. */
typedef struct emb_draw {
    emb_init_kind kind;
    uint64_t key;
    float centre, spread, low, high;
} emb_draw;

/* Converts `count` rows. Returns whether every result is in range. */
typedef bool emb_convert_kernel(const void *rows, size_t count, size_t dim, void *out);

/* The kernels for rows of one dtype; NULL where there is none. */
typedef struct emb_dtype_kernels {
    emb_convert_kernel *convert_to[EMB_DTYPE_COUNT];
    /* Writes `count` columns from `first` on. */
    void (*draw)(const emb_draw *draw, size_t first, size_t count, void *out);
    emb_update_kernel *merge;
    emb_update_kernel *push[EMB_OPTIMIZER_COUNT];
    emb_pool_kernel *pool_sum;
    emb_pool_kernel *pool_max;
    emb_fold_kernel *fold[EMB_FOLD_COUNT];
    emb_dots_kernel *dots;
} emb_dtype_kernels;

typedef struct emb_kernels {
    emb_dtype_kernels of[EMB_DTYPE_COUNT];

    /* On vectors of the work dtype, within whose range each double must lie. */
    size_t (*add)(size_t dim, void *sum, double weight, const void *vector);
    void (*fill)(void *vector, size_t dim, double value);
    void (*divide)(void *vector, size_t dim, double divisor);
    emb_map_kernel *map[EMB_MAP_COUNT];
    void (*repeat)(const void *values, size_t count, size_t times, void *out);
    void (*product)(emb_product sizes, const void *x, const void *y, void *out);

    /* Among the f32 kernels only. */
    bool (*all_storable)(emb_dtype dtype, const void *values, size_t count);
    void (*widen_range)(const float *values, size_t count, float *least, float *most);
    void (*quantize)(const float *values, size_t count, float bias, float steps_per_unit,
                     uint8_t *out);
} emb_kernels;

/* The kernels for rows of one integer dtype. The pairs go by an update's `is_narrow`. */
typedef struct emb_integer_kernels {
    emb_convert_kernel *convert_to[EMB_DTYPE_COUNT];
    /* Also false if an input is beyond `safe_input`, when the results may yet be in range. */
    bool (*surely_fits[2])(const emb_update *update, const void *row, const void *input);
    emb_update_kernel *merge[2];
} emb_integer_kernels;

#if defined(EMB_BUILD_AVX512)
#define EMB_FOR_THIS_CPU(name) name##_avx512
#elif defined(EMB_BUILD_AVX2)
#define EMB_FOR_THIS_CPU(name) name##_avx2
#else
#define EMB_FOR_THIS_CPU(name) name##_baseline
#endif

extern const emb_kernels emb_kernels_f32_baseline, emb_kernels_f64_baseline;
extern const emb_kernels emb_kernels_f32_avx2, emb_kernels_f64_avx2;
extern const emb_kernels emb_kernels_f32_avx512, emb_kernels_f64_avx512;
extern const emb_kernels *const emb_kernel_builds[EMB_CPU_COUNT][2];

extern const emb_integer_kernels emb_kernels_integers_baseline[], emb_kernels_integers_avx2[],
    emb_kernels_integers_avx512[];
extern const emb_integer_kernels *const emb_integer_kernel_builds[EMB_CPU_COUNT];

/* The kernels that compute in f64 for f64, and in f32 for any other dtype. */
static inline const emb_kernels *emb_kernels_for(emb_dtype dtype)
{
    return emb_kernel_builds[emb_cpu_in_use][dtype == EMB_F64];
}

static inline const emb_integer_kernels *emb_integer_kernels_for(emb_dtype dtype)
{
    return &emb_integer_kernel_builds[emb_cpu_in_use][dtype];
}

#endif
