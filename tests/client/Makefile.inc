check_PROGRAMS += tests/client/calls tests/client/faults tests/client/sharing tests/client/training \
	tests/client/queries tests/client/serving tests/client/stress tests/client/stress_unchecked

CLIENT_RIG = tests/client/rig.c tests/client/rig.h
tests_client_calls_SOURCES = tests/client/calls.c $(CLIENT_RIG)
tests_client_calls_LDADD = libembstore.la $(CMOCKA_LIBS)
tests_client_faults_SOURCES = tests/client/faults.c $(CLIENT_RIG)
tests_client_faults_LDADD = libembstore.la $(CMOCKA_LIBS)
tests_client_queries_SOURCES = tests/client/queries.c $(CLIENT_RIG)
tests_client_queries_LDADD = libembstore.la $(CMOCKA_LIBS)
tests_client_serving_SOURCES = tests/client/serving.c $(CLIENT_RIG)
tests_client_serving_LDADD = libembstore.la $(CMOCKA_LIBS)
tests_client_sharing_SOURCES = tests/client/sharing.c $(CLIENT_RIG)
tests_client_sharing_LDADD = libembstore.la $(CMOCKA_LIBS)
tests_client_training_SOURCES = tests/client/training.c $(CLIENT_RIG)
tests_client_training_LDADD = libembstore.la $(CMOCKA_LIBS)
tests_client_stress_LDADD = libembstore.la

# The stress test on a reader that lacks the version check, to show that the test can fail.
tests_client_stress_unchecked_SOURCES = tests/client/stress.c
nodist_tests_client_stress_unchecked_SOURCES = tests/client/read_unchecked.c
tests_client_stress_unchecked_LDADD = $(CLIENT_LIBS)
CLEANFILES += tests/client/read_unchecked.c

tests/client/read_unchecked.c: $(srcdir)/src/view/read.c
	$(AM_V_GEN)$(MKDIR_P) tests/client && \
	sed 's/emb_bucket_unchanged(hit)/true/' \
		$(srcdir)/src/view/read.c >$@

FUZZERS += tests/fuzz/fuzz_client_reply
tests_fuzz_fuzz_client_reply_LDADD = $(CLIENT_LIBS)
tests_fuzz_fuzz_client_reply_LDFLAGS = $(FUZZER_LDFLAGS)
