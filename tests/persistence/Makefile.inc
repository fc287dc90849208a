# Built without the sanitizers, since they are loaded before their runtime.
check_LTLIBRARIES += tests/persistence/disk_shim.la
tests_persistence_disk_shim_la_CFLAGS = -std=gnu11 $(WARN_CFLAGS)
tests_persistence_disk_shim_la_LDFLAGS = -module -avoid-version -rpath /nowhere
tests_persistence_disk_shim_la_LIBADD = -ldl
check_LTLIBRARIES += tests/persistence/memory_shim.la
tests_persistence_memory_shim_la_CFLAGS = $(tests_persistence_disk_shim_la_CFLAGS)
tests_persistence_memory_shim_la_LDFLAGS = $(tests_persistence_disk_shim_la_LDFLAGS)
tests_persistence_memory_shim_la_LIBADD = -ldl

check_PROGRAMS += tests/persistence/hiredis_get
tests_persistence_hiredis_get_LDADD = $(HIREDIS_LIBS)

persist_test_libs = libemb_persist.la libemb_formats.la libemb_store.la libemb_view.la \
	libemb_tensor.la libemb_base.la

FUZZERS += tests/fuzz/fuzz_safetensors tests/fuzz/fuzz_manifest tests/fuzz/fuzz_log
noinst_HEADERS += tests/fuzz/input_file.h
tests_fuzz_fuzz_safetensors_LDADD = $(persist_test_libs)
tests_fuzz_fuzz_safetensors_LDFLAGS = $(FUZZER_LDFLAGS)
tests_fuzz_fuzz_manifest_SOURCES = tests/fuzz/fuzz_manifest.c src/cli/private_store.c
tests_fuzz_fuzz_manifest_LDADD = $(persist_test_libs)
tests_fuzz_fuzz_manifest_LDFLAGS = $(FUZZER_LDFLAGS)
tests_fuzz_fuzz_log_SOURCES = tests/fuzz/fuzz_log.c src/cli/private_store.c
tests_fuzz_fuzz_log_LDADD = $(persist_test_libs)
tests_fuzz_fuzz_log_LDFLAGS = $(FUZZER_LDFLAGS)

UNIT_TESTS += tests/unit/persist/test_log tests/unit/persist/test_snapshot
noinst_HEADERS += tests/unit/persist/temporary.h
tests_unit_persist_test_log_LDADD = $(persist_test_libs) $(CMOCKA_LIBS)
tests_unit_persist_test_snapshot_SOURCES = tests/unit/persist/test_snapshot.c \
	src/cli/private_store.c
tests_unit_persist_test_snapshot_LDADD = $(persist_test_libs) $(CMOCKA_LIBS)
