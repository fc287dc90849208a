noinst_LTLIBRARIES += libemb_persist.la
libemb_persist_la_SOURCES = \
	src/persist/checkpoint.c src/persist/checkpoint.h \
	src/persist/common.c src/persist/common.h \
	src/persist/folder.c src/persist/folder.h \
	src/persist/logger.c src/persist/logger.h \
	src/persist/load.c src/persist/load.h src/persist/load_file.c src/persist/load_file.h \
	src/persist/log.h src/persist/log_read.c src/persist/log_write.c \
	src/persist/manifest.c src/persist/manifest.h \
	src/persist/persist.c src/persist/persist.h \
	src/persist/saver.c src/persist/saver.h \
	src/persist/snapshot.h src/persist/snapshot_read.c src/persist/snapshot_write.c \
	src/persist/ticker.c src/persist/ticker.h
libemb_persist_la_LIBADD = $(JANSSON_LIBS) $(XXHASH_LIBS)
