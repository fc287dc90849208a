noinst_PROGRAMS += bench-driver
bench_driver_SOURCES = bench/driver/main.c bench/driver/store.h bench/driver/names.h \
	bench/driver/turns.c bench/driver/turns.h bench/driver/session.c bench/driver/session.h \
	bench/driver/operations.c bench/driver/operations.h bench/driver/checks.c bench/driver/checks.h \
	bench/driver/values.c bench/driver/values.h bench/driver/link.c bench/driver/link.h \
	bench/driver/library.c bench/driver/plain.c bench/driver/redis.c \
	bench/driver/keyspace.c bench/driver/keyspace.h bench/driver/trainer.c bench/driver/trainer.h \
	bench/driver/sharded.c bench/driver/socket.c bench/driver/dense.c bench/driver/disk.c
# At -O2, gcc would leave the peers' client-side arithmetic unvectorized.
bench_driver_CFLAGS = $(AM_CFLAGS) -ftree-vectorize
bench_driver_LDADD = libembstore.la libemb_bench.la libemb_tensor.la libemb_base.la $(HIREDIS_LIBS)
bench_driver_LDFLAGS = -no-install
