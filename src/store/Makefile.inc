noinst_LTLIBRARIES += libemb_store.la
libemb_store_la_SOURCES = src/store/admission.c src/store/admission.h src/store/ages.c \
	src/store/ages.h src/store/limits.c src/store/plan_admission.c src/store/plan_eviction.c \
	src/store/apply.c src/store/plan.c src/store/plan.h \
	src/store/batch.c src/store/batch.h src/store/catalog.c src/store/image.c \
	src/store/image.h src/store/index.c src/store/index.h src/store/locks.c src/store/nearest.c src/store/nearest.h \
	src/store/once.c \
	src/store/once.h src/store/options.c src/store/query.c src/store/query.h src/store/record.c \
	src/store/record.h src/store/restore.c src/store/rows.c src/store/rows.h src/store/spec.c \
	src/store/spec.h src/store/store.c src/store/store.h src/store/table.c src/store/table.h \
	src/store/write.c
libemb_store_la_SOURCES += src/store/outline.c src/store/staging.c src/store/staging.h
libemb_store_la_SOURCES += src/store/changes.c src/store/changes.h src/store/history.c \
	src/store/history.h src/store/swap.c src/store/swap.h
libemb_store_la_LIBADD = $(XXHASH_LIBS)

UNIT_TESTS += tests/unit/store/test_store
tests_unit_store_test_store_SOURCES = tests/unit/store/test_store.c tests/unit/store/heap_store.h
tests_unit_store_test_store_LDADD = libemb_store.la libemb_view.la libemb_tensor.la \
	libemb_base.la $(CMOCKA_LIBS)

UNIT_TESTS += tests/unit/store/test_training
tests_unit_store_test_training_SOURCES = tests/unit/store/test_training.c \
	tests/unit/store/heap_store.h
tests_unit_store_test_training_LDADD = $(tests_unit_store_test_store_LDADD)
