bin_PROGRAMS += embstore
embstore_SOURCES = src/cli/cli.h src/cli/export.c src/cli/import.c src/cli/inspect.c src/cli/main.c \
	src/cli/private_store.c src/cli/private_store.h src/cli/redis_format.c src/cli/remote.c \
	src/cli/remote.h src/cli/salvage.c src/cli/snapshot_format.c src/cli/terminal.c \
	src/cli/terminal.h src/cli/transfer.c src/cli/transfer.h src/cli/upload.c src/cli/upload.h
embstore_SOURCES += src/cli/flags.c src/cli/mirror.c src/cli/mirror.h src/cli/model.h \
	src/cli/model_export.c src/cli/model_import.c src/cli/sync.c
embstore_SOURCES += src/cli/hosted.c src/cli/hosted.h src/cli/hosted_export.c \
	src/cli/hosted_import.c
embstore_SOURCES += src/cli/bench.c src/cli/bench_load.c src/cli/bench_load.h \
	src/cli/bench_table.c src/cli/bench_table.h
embstore_LDADD = libemb_bench.la libemb_persist.la libemb_formats.la libemb_store.la $(CLIENT_LIBS)

# What `embstore bench` shares with bench-driver.
noinst_LTLIBRARIES += libemb_bench.la
libemb_bench_la_SOURCES = src/cli/bench_ids.c src/cli/bench_ids.h src/cli/bench_latency.c \
	src/cli/bench_latency.h
libemb_bench_la_LIBADD = -lm
