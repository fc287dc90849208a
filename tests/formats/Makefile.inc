formats_test_libs = libemb_formats.la libemb_store.la libemb_view.la libemb_tensor.la libemb_base.la

FUZZERS += tests/fuzz/fuzz_formats tests/fuzz/fuzz_outline
tests_fuzz_fuzz_formats_LDADD = $(formats_test_libs)
tests_fuzz_fuzz_formats_LDFLAGS = $(FUZZER_LDFLAGS)
tests_fuzz_fuzz_outline_LDADD = $(formats_test_libs)
tests_fuzz_fuzz_outline_LDFLAGS = $(FUZZER_LDFLAGS)
