/* What the tests of src/tensor share: seeded numbers, and a way to visit each build of the kernels.
 */
#ifndef TESTS_UNIT_TENSOR_SUPPORT_H
#define TESTS_UNIT_TENSOR_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <float.h>
#include <stdio.h>
#include <stdlib.h>

#include "tensor/convert.h"
#include "tensor/cpu.h"
#include "tensor/scalar.h"

#define FOR_EACH_CPU for (int cpu = 0; use_cpu(cpu); cpu++)

static inline bool use_cpu(int cpu)
{
    emb_cpu_in_use = EMB_MIN((emb_cpu)cpu, emb_cpu_best());
    return cpu == (int)emb_cpu_in_use;
}

static const emb_dtype trainable[] = {EMB_F32, EMB_F16, EMB_BF16, EMB_F64};
static emb_error error;
static unsigned short random_state[3] = {1, 2, 3};

static inline uint64_t random_bits(void)
{
    uint64_t high = (uint32_t)jrand48(random_state);
    return high << 32 | (uint32_t)jrand48(random_state);
}

/* From -1 to 1. */
static inline double random_real(void)
{
    return 2 * erand48(random_state) - 1;
}

/* Any finite value of a float dtype, every exponent being as likely. */
static inline double random_value(emb_dtype dtype)
{
    for (;;) {
        uint64_t bits = random_bits();
        double value = emb_real_load(dtype, &bits, 0);
        if (isfinite(value))
            return value;
    }
}

/* A value of an integer dtype, of any magnitude, and often at an end of its range. */
static inline int64_t random_whole(emb_dtype dtype)
{
    int64_t value = (int64_t)random_bits() >>
                    (63 - random_bits() % (8 * emb_dtypes[dtype].value_bytes + 1) % 64);
    if (random_bits() % 8 == 0)
        value = random_bits() % 2 ? INT64_MIN : INT64_MAX;
    return EMB_MIN(EMB_MAX(value, emb_dtypes[dtype].least), emb_dtypes[dtype].most);
}

static inline void expect_refusal(emb_status status, const char *words)
{
    assert_int_equal(status, EMB_ERR);
    if (!strstr(error.message, words))
        fail_msg("expected '%s' in '%s'", words, error.message);
}

static inline void expect_near(double got, double expected, double tolerance)
{
    if (!(fabs(got - expected) <= tolerance))
        fail_msg("expected %.17g within %g, got %.17g", expected, tolerance, got);
}

static inline emb_status convert(const void *from, emb_dtype dtype, size_t dim, emb_dtype to,
                                 void *out)
{
    return emb_matrix_convert((emb_matrix){from, dtype, 1, dim}, to, EMB_FRACTIONS_REFUSED, out,
                              &error);
}

#endif
