/* Which build of the kernels runs. All of them give the same bits. */
#ifndef EMB_TENSOR_CPU_H
#define EMB_TENSOR_CPU_H

typedef enum emb_cpu { EMB_CPU_BASELINE, EMB_CPU_AVX2, EMB_CPU_AVX512, EMB_CPU_COUNT } emb_cpu;

/* Set to emb_cpu_best() as the program or library is loaded. Only tests lower it. */
extern emb_cpu emb_cpu_in_use;

emb_cpu emb_cpu_best(void);

/* "baseline", "avx2" or "avx512". */
const char *emb_cpu_name(emb_cpu cpu);

#endif
