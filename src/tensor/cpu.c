#include "tensor/cpu.h"

#include "tensor/kernels/kernels.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

emb_cpu emb_cpu_in_use = EMB_CPU_BASELINE;

const emb_kernels *const emb_kernel_builds[EMB_CPU_COUNT][2] = {
    [EMB_CPU_BASELINE] = {&emb_kernels_f32_baseline, &emb_kernels_f64_baseline},
    [EMB_CPU_AVX2] = {&emb_kernels_f32_avx2, &emb_kernels_f64_avx2},
    [EMB_CPU_AVX512] = {&emb_kernels_f32_avx512, &emb_kernels_f64_avx512},
};

const emb_integer_kernels *const emb_integer_kernel_builds[EMB_CPU_COUNT] = {
    [EMB_CPU_BASELINE] = emb_kernels_integers_baseline,
    [EMB_CPU_AVX2] = emb_kernels_integers_avx2,
    [EMB_CPU_AVX512] = emb_kernels_integers_avx512,
};

emb_cpu emb_cpu_best(void)
{
#ifdef __x86_64__
    unsigned eax = 0;
    unsigned ebx = 0;
    unsigned ecx = 0;
    unsigned edx = 0;
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        return EMB_CPU_AVX512;
    /* clang's builtin does not know F16C. */
    if (__builtin_cpu_supports("avx2") && __get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx & bit_F16C)
        return EMB_CPU_AVX2;
#endif
    return EMB_CPU_BASELINE;
}

const char *emb_cpu_name(emb_cpu cpu)
{
    static const char *const names[EMB_CPU_COUNT] = {"baseline", "avx2", "avx512"};
    return names[cpu];
}

/* Not an ifunc, whose resolver would run before a sanitizer's runtime is ready. */
__attribute__((constructor)) static void choose_kernels(void)
{
    emb_cpu_in_use = emb_cpu_best();
}
