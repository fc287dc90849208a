noinst_PROGRAMS += bench-driver
bench_driver_SOURCES = bench/driver/main.c bench/driver/store.h \
	bench/driver/operations.c bench/driver/operations.h \
	bench/driver/trainer.c bench/driver/trainer.h \
	bench/driver/values.c bench/driver/values.h bench/driver/link.c bench/driver/link.h \
	bench/driver/library.c bench/driver/plain.c bench/driver/redis.c \
	bench/driver/socket.c bench/driver/dense.c bench/driver/disk.c
# At -O2, gcc would leave the peers' client-side arithmetic unvectorized.
bench_driver_CFLAGS = $(AM_CFLAGS) -ftree-vectorize
bench_driver_LDADD = libembstore.la $(HIREDIS_LIBS) -lm
bench_driver_LDFLAGS = -no-install

EXTRA_DIST += bench/in_process.py bench/tfra_driver.py bench/harness/training.py
EXTRA_DIST += bench/layer_driver.py bench/python_driver.py bench/harness/python.py
EXTRA_DIST += bench/torch_driver.py bench/harness/__init__.py bench/harness/__main__.py \
	bench/harness/jobs.py bench/harness/lab.py bench/harness/race.py bench/harness/report.py \
	bench/harness/servers.py bench/harness/speed.py bench/harness/storage.py
