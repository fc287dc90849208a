/* Every build of the kernels that this CPU can run gives the baseline's bits, at any address, and
 * touches nothing past the end of a row. */
#include "support.h"
#include "tensor/compute.h"
#include "tensor/init.h"
#include "tensor/pool.h"
#include "tensor/update.h"

#include <sys/mman.h>

enum { MOST_DIM = 1100, ROOM_BYTES = 65536, ROWS = 3, MOST_ROWS = 35 };

typedef struct trial {
    emb_dtype dtype;
    size_t dim;
    bool wild; /* values of every magnitude, so that sums overflow */
} trial;

static uint64_t digest;

static void note(const void *data, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        digest = (digest ^ ((const uint8_t *)data)[i]) * 0x100000001b3;
}

/* Ends at a page that faults, since sanitizers do not see masked loads and stores; or, for an odd
 * address, a byte before it. */
static char *buffer(size_t slot, size_t bytes, trial at)
{
    static char *ends[ROWS + 2];
    if (!ends[slot]) {
        char *start = mmap(NULL, 2 * ROOM_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert_int_equal(mprotect(start, ROOM_BYTES, PROT_READ | PROT_WRITE), 0);
        ends[slot] = start + ROOM_BYTES;
    }
    return ends[slot] - bytes - at.wild;
}

static char *random_row(size_t slot, emb_dtype dtype, trial at, size_t state_bytes)
{
    char *row = buffer(slot, emb_row_bytes(dtype, at.dim) + state_bytes, at);
    double values[MOST_DIM];
    for (size_t i = 0; i < at.dim; i++) {
        values[i] = at.wild && dtype != EMB_Q8 ? random_value(dtype) : random_real();
        values[i] *= random_bits() % 4 != 0;
    }
    assert_int_equal(convert(values, EMB_F64, at.dim, dtype, row), EMB_OK);
    note(row, emb_row_bytes(dtype, at.dim));
    return row;
}

static void run_conversions(trial at)
{
    const char *row = random_row(0, at.dtype, at, 0);
    for (emb_dtype to = 0; to <= EMB_Q8; to++) {
        char *out = buffer(1, emb_row_bytes(to, at.dim), at);
        if (convert(row, at.dtype, at.dim, to, out) == EMB_OK)
            note(out, emb_row_bytes(to, at.dim));
        else
            note(error.message, strlen(error.message));
    }
}

static void run_initializers(trial at)
{
    for (int kind = EMB_INIT_CONSTANT; kind <= EMB_INIT_TRUNCNORMAL; kind++) {
        double size = at.wild ? 1e-6 : 1;
        emb_row_recipe recipe = {{kind, -0.1 * size, 0.3 * size, 0}, 5, at.dtype, at.dim};
        char *row = buffer(0, emb_row_bytes(at.dtype, at.dim), at);
        emb_init_row(&recipe, (int64_t)random_bits(), row);
        note(row, emb_row_bytes(at.dtype, at.dim));
    }
}

static void run_updates(trial at)
{
    emb_dtype work = emb_dtypes[at.dtype].work;
    for (int kind = 0; at.dtype != EMB_Q8 && kind < EMB_OPTIMIZER_COUNT; kind++) {
        emb_optimizer optimizer = emb_optimizer_defaults(kind);
        size_t value_bytes = emb_row_bytes(at.dtype, at.dim);
        size_t state_bytes = emb_row_bytes(work, emb_optimizer_state_dim(kind, at.dim));
        char *row = random_row(0, at.dtype, at, state_bytes);
        emb_optimizer_init_state(&optimizer, at.dtype, at.dim, row + value_bytes);
        for (int step = 0; step < 3; step++) {
            emb_update update = {.dtype = at.dtype, .dim = at.dim, .scale = 30.1, .writes = step};
            if (step == 0)
                emb_update_as_merge(&update);
            else
                emb_update_as_push(&update, &optimizer, step);
            char *input = random_row(1, work, at, 0);
            size_t overflows = emb_vector_add(work, at.dim, input, 0.7, random_row(2, work, at, 0));
            overflows += update.kernel(&update, kind, row, input);
            note(&overflows, sizeof overflows);
            note(row, value_bytes + state_bytes);
        }
    }
}

static void run_pools(trial at)
{
    const void *rows[ROWS];
    for (size_t i = 0; i < ROWS; i++)
        rows[i] = random_row(i, at.dtype, at, 0);
    for (int mode = 0; mode < EMB_POOL_MODE_COUNT; mode++) {
        emb_pooler pool;
        assert_int_equal(emb_pool_make(mode, at.dtype, at.dim, &pool, &error), EMB_OK);
        char *total = buffer(ROWS, emb_row_bytes(pool.work, at.dim), at);
        emb_pool_start(&pool, total);
        emb_pool_add(&pool, rows, (float[]){0.3F, -70, 11}, ROWS, total);
        emb_pool_add(&pool, rows, NULL, 1, total);
        emb_pool_finish(&pool, 0.7, total);
        note(total, emb_row_bytes(pool.work, at.dim));
    }
}

/* The sign of a NaN may differ. */
static void note_reals(emb_dtype work, const void *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        double value = emb_real_load(work, values, i);
        value = isnan(value) ? NAN : value;
        note(&value, sizeof value);
    }
}

static void run_maps(trial at)
{
    if (at.dtype != emb_dtypes[at.dtype].work)
        return;
    const char *x = random_row(0, at.dtype, at, 0);
    char *y = random_row(1, at.dtype, at, 0);
    char *out = buffer(2, emb_row_bytes(at.dtype, at.dim), at);
    /* The second time, one side has infinities and NaNs. */
    for (int time = 0; time < 2; time++) {
        for (int map = 0; map < 2 * EMB_MAP_COUNT; map++) {
            emb_compute_map(map / 2, at.dtype, map % 2 ? x : y, map % 2 ? y : x, at.dim, out);
            note_reals(at.dtype, out, at.dim);
        }
        emb_compute_map(EMB_MAP_DIVIDE, at.dtype, x, y, at.dim, y);
    }
    const size_t count = EMB_MIN(at.dim, ROWS);
    out = buffer(2, count * emb_row_bytes(at.dtype, at.dim), at);
    emb_compute_repeat(at.dtype, y, count, at.dim, out);
    note_reals(at.dtype, out, count * at.dim);
}

/* As many rows as fit, up to two tiles of the widest vectors and a few more. */
static emb_strided random_rows(size_t slot, emb_dtype dtype, trial at, size_t *count)
{
    const size_t row_bytes = emb_row_bytes(dtype, at.dim);
    *count = EMB_MIN(MOST_ROWS, ROOM_BYTES / emb_row_bytes(EMB_F64, at.dim + 1));
    char *rows = buffer(slot, *count * row_bytes, at);
    for (size_t i = 0; i < *count; i++)
        memcpy(rows + i * row_bytes, random_row(ROWS, dtype, at, 0), row_bytes);
    return (emb_strided){rows, row_bytes};
}

/* A row gives the same bits among others, alone, and by its address in a list. */
static void run_fold(trial at, emb_fold fold, emb_strided x, emb_strided y, size_t count)
{
    const emb_dtype work = emb_dtypes[at.dtype].work;
    const size_t bytes = emb_row_bytes(work, 1);
    const void *list[MOST_ROWS + EMB_DOTS_AHEAD] = {0};
    char *out = buffer(2, count * bytes, at);
    const uint64_t before = digest;
    emb_compute_fold(fold, at.dtype)(x, y, count, at.dim, out);
    note_reals(work, out, count);
    const uint64_t together = digest;
    for (int is_listed = 0; is_listed <= (fold == EMB_FOLD_DOT); is_listed++) {
        memset(out, 0, count * bytes);
        for (size_t i = 0; i < count && !is_listed; i++) {
            list[i] = emb_strided_from(x, i).first;
            emb_compute_fold(fold, at.dtype)(emb_strided_from(x, i), emb_strided_from(y, i), 1,
                                             at.dim, out + i * bytes);
        }
        if (is_listed)
            emb_compute_dots(at.dtype)(list, y, count, at.dim, out);
        digest = before;
        note_reals(work, out, count);
        assert_int_equal(digest, together);
    }
}

static void run_folds(trial at)
{
    const emb_dtype work = emb_dtypes[at.dtype].work;
    size_t count;
    emb_strided x = random_rows(0, at.dtype, at, &count);
    emb_strided y = random_rows(1, work, at, &count);
    for (int fold = 0; fold < (at.dtype == work ? EMB_FOLD_COUNT : EMB_FOLD_SUM); fold++) {
        run_fold(at, fold, x, y, count);
        run_fold(at, fold, x, (emb_strided){y.first, 0}, count);
    }
}

static void run_products(trial at)
{
    size_t count;
    if (at.dtype != emb_dtypes[at.dtype].work)
        return;
    const void *x = random_rows(0, at.dtype, at, &count).first;
    const void *y = random_rows(1, at.dtype, at, &count).first;
    const emb_product shapes[] = {{count, at.dim, count}, {EMB_MIN(count, at.dim), count, at.dim}};
    for (const emb_product *sizes = shapes; sizes < shapes + EMB_COUNT_OF(shapes); sizes++) {
        char *out = buffer(2, emb_row_bytes(at.dtype, sizes->rows * sizes->columns), at);
        emb_compute_product(at.dtype, *sizes, x, y, out);
        note_reals(at.dtype, out, sizes->rows * sizes->columns);
    }
}

static void expect_agreement(void (*run)(trial), trial at)
{
    uint64_t seed = random_bits();
    uint64_t baseline = 0;
    FOR_EACH_CPU
    {
        memcpy(random_state, &seed, sizeof random_state);
        digest = 0;
        run(at);
        baseline = cpu == EMB_CPU_BASELINE ? digest : baseline;
        if (digest != baseline)
            fail_msg("%s differs for %zu values of %s", emb_cpu_name(cpu), at.dim,
                     emb_dtypes[at.dtype].name);
    }
}

static void agree(void (*run)(trial))
{
    static const emb_dtype dtypes[] = {EMB_F32, EMB_F16, EMB_BF16, EMB_F64, EMB_Q8};
    for (size_t dim = 1; dim <= MOST_DIM; dim += dim < 70 ? 1 : 103)
        for (size_t i = 0; i < 2 * EMB_COUNT_OF(dtypes); i++)
            expect_agreement(run, (trial){dtypes[i / 2], dim, i % 2});
}

#define AGREEMENT_TEST(kernels)                                                                    \
    static void kernels##_agree(void **state)                                                      \
    {                                                                                              \
        (void)state;                                                                               \
        agree(run_##kernels);                                                                      \
    }

AGREEMENT_TEST(conversions)
AGREEMENT_TEST(initializers)
AGREEMENT_TEST(updates)
AGREEMENT_TEST(pools)
AGREEMENT_TEST(maps)
AGREEMENT_TEST(folds)
AGREEMENT_TEST(products)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(conversions_agree), cmocka_unit_test(initializers_agree),
        cmocka_unit_test(updates_agree),     cmocka_unit_test(pools_agree),
        cmocka_unit_test(maps_agree),        cmocka_unit_test(folds_agree),
        cmocka_unit_test(products_agree),
    };
    print_message("comparing up to %s\n", emb_cpu_name(emb_cpu_best()));
    return cmocka_run_group_tests(tests, NULL, NULL);
}
