# The parsers stand apart, so that fuzzers can link them without jemalloc and libevent.
noinst_LTLIBRARIES += libemb_server_parsers.la
libemb_server_parsers_la_SOURCES = src/server/buffer.c src/server/buffer.h src/server/host.c \
	src/server/host.h src/server/output.c src/server/output.h src/server/request.c \
	src/server/request.h src/server/settings.c src/server/settings.h src/server/settings_list.c

bin_PROGRAMS += embstore-server
embstore_server_SOURCES = src/server/admin_commands.c src/server/arena.c src/server/arena.h \
	src/server/budget.c src/server/budget.h src/server/connection.c src/server/connection.h \
	src/server/connection_commands.c src/server/crew.c src/server/crew.h src/server/dispatch.c \
	src/server/dispatch.h src/server/info.c src/server/info.h src/server/introspection_commands.c \
	src/server/listen.c src/server/listen.h src/server/log.c src/server/log.h src/server/loop.c \
	src/server/loop.h src/server/main.c src/server/metrics.c src/server/metrics.h \
	src/server/reference.c src/server/reference.h src/server/registry.c src/server/registry.h \
	src/server/server.c src/server/server.h src/server/sharing_commands.c src/server/slowlog.c \
	src/server/slowlog.h src/server/sockets.c src/server/sockets.h src/server/text.c \
	src/server/text.h src/server/transaction.c
embstore_server_SOURCES += src/server/checkpoint_commands.c src/server/serving_commands.c
embstore_server_LDADD = libemb_queries.la libemb_expr.la \
	libemb_server_parsers.la libemb_commands.la libemb_persist.la \
	libemb_formats.la libemb_store.la libemb_view.la libemb_tensor.la libemb_base.la \
	$(EVENT_LIBS) $(JEMALLOC_LIBS)

FUZZERS += tests/fuzz/fuzz_commands tests/fuzz/fuzz_conf tests/fuzz/fuzz_request
SERVER_FUZZER_LIBS = libemb_server_parsers.la libemb_commands.la libemb_store.la libemb_view.la \
	libemb_tensor.la libemb_base.la
tests_fuzz_fuzz_commands_LDADD = $(SERVER_FUZZER_LIBS)
tests_fuzz_fuzz_commands_LDFLAGS = $(FUZZER_LDFLAGS)
tests_fuzz_fuzz_conf_LDADD = $(SERVER_FUZZER_LIBS)
tests_fuzz_fuzz_conf_LDFLAGS = $(FUZZER_LDFLAGS)
tests_fuzz_fuzz_request_LDADD = $(SERVER_FUZZER_LIBS)
tests_fuzz_fuzz_request_LDFLAGS = $(FUZZER_LDFLAGS)
