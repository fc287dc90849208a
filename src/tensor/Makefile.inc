TENSOR_KERNELS = src/tensor/kernels/f32.c src/tensor/kernels/f64.c src/tensor/kernels/integers.c

noinst_LTLIBRARIES += libemb_tensor.la
libemb_tensor_la_SOURCES = \
	src/tensor/compute.c src/tensor/compute.h \
	src/tensor/convert.c src/tensor/convert.h \
	src/tensor/cpu.c src/tensor/cpu.h \
	src/tensor/decimal.h src/tensor/decimal_read.c src/tensor/decimal_shortest.c \
	src/tensor/dtype.c src/tensor/dtype.h \
	src/tensor/init.c src/tensor/init.h src/tensor/init_row.c \
	src/tensor/literal.h src/tensor/literal_format.c src/tensor/literal_parse.c \
	src/tensor/optimizer.c src/tensor/optimizer.h \
	src/tensor/pool.c src/tensor/pool.h \
	src/tensor/q8.c src/tensor/q8.h \
	src/tensor/random.h src/tensor/scalar.h \
	src/tensor/update.c src/tensor/update.h \
	src/tensor/kernels/convert.h src/tensor/kernels/kernels.h src/tensor/kernels/pool.h \
	src/tensor/kernels/random.h src/tensor/kernels/simd.h src/tensor/kernels/simd_avx.h \
	src/tensor/kernels/simd_baseline.h src/tensor/kernels/steps.h src/tensor/kernels/update.h \
	src/tensor/kernels/folds.h src/tensor/kernels/maps.h src/tensor/kernels/values.h
libemb_tensor_la_LIBADD = libkernels_baseline.la libkernels_avx2.la libkernels_avx512.la

# The kernels three times. Off x86-64 the last two get no flags, and are never chosen.
KERNEL_CFLAGS = $(AM_CFLAGS) -ftree-vectorize $(KERNEL_SANITIZER_CFLAGS)
AVX2_CFLAGS_x86_64 = -mavx2 -mf16c
AVX512_CFLAGS_x86_64 = -mavx512f -mavx512bw -mavx512dq -mavx512vl
noinst_LTLIBRARIES += libkernels_baseline.la libkernels_avx2.la libkernels_avx512.la
libkernels_baseline_la_SOURCES = $(TENSOR_KERNELS)
libkernels_baseline_la_CFLAGS = $(KERNEL_CFLAGS)
libkernels_avx2_la_SOURCES = $(TENSOR_KERNELS)
libkernels_avx2_la_CFLAGS = $(KERNEL_CFLAGS) -DEMB_BUILD_AVX2 $(AVX2_CFLAGS_$(host_cpu))
libkernels_avx512_la_SOURCES = $(TENSOR_KERNELS)
libkernels_avx512_la_CFLAGS = $(KERNEL_CFLAGS) -DEMB_BUILD_AVX512 $(AVX512_CFLAGS_$(host_cpu))

UNIT_TESTS += tests/unit/tensor/test_convert tests/unit/tensor/test_cpus \
	tests/unit/tensor/test_literal tests/unit/tensor/test_pool tests/unit/tensor/test_update
noinst_HEADERS += tests/unit/tensor/support.h
TENSOR_TEST_LIBS = libemb_tensor.la libemb_base.la $(CMOCKA_LIBS)
tests_unit_tensor_test_convert_LDADD = $(TENSOR_TEST_LIBS)
tests_unit_tensor_test_cpus_LDADD = $(TENSOR_TEST_LIBS)
tests_unit_tensor_test_literal_LDADD = $(TENSOR_TEST_LIBS)
tests_unit_tensor_test_pool_LDADD = $(TENSOR_TEST_LIBS)
tests_unit_tensor_test_update_LDADD = $(TENSOR_TEST_LIBS)

FUZZERS += tests/fuzz/fuzz_literal
tests_fuzz_fuzz_literal_LDADD = libemb_tensor.la libemb_base.la
tests_fuzz_fuzz_literal_LDFLAGS = $(FUZZER_LDFLAGS)
