noinst_LTLIBRARIES += libemb_formats.la
libemb_formats_la_SOURCES = \
	src/formats/csv.c src/formats/csv_layout.c src/formats/csv_layout.h src/formats/csv_read.c \
	src/formats/csv_records.c src/formats/csv_records.h \
	src/formats/elasticdl.c src/formats/elasticdl.h src/formats/elasticdl_read.c \
	src/formats/elasticdl_write.c \
	src/formats/feed.c src/formats/feed.h \
	src/formats/fields.c src/formats/fields.h \
	src/formats/file.c src/formats/file.h \
	src/formats/format.c src/formats/format.h \
	src/formats/input.c src/formats/input.h \
	src/formats/job.c src/formats/job.h \
	src/formats/json.c src/formats/json.h \
	src/formats/npy.c \
	src/formats/outfile.c src/formats/outfile.h \
	src/formats/projector.c \
	src/formats/safetensors.h src/formats/safetensors_format.c src/formats/safetensors_read.c \
	src/formats/safetensors_rows.c src/formats/safetensors_write.c \
	src/formats/sink.c src/formats/sink.h \
	src/formats/word2vec.c src/formats/word2vec.h src/formats/word2vec_read.c \
	src/formats/writer.c src/formats/writer.h
nodist_libemb_formats_la_SOURCES = generated/elasticdl.pb-c.c
libemb_formats_la_LIBADD = $(JANSSON_LIBS) $(ZLIB_LIBS) $(CSV_LIBS) $(PROTOBUF_C_LIBS)

EXTRA_DIST += src/formats/elasticdl.proto
BUILT_SOURCES += generated/elasticdl.pb-c.c
CLEANFILES += generated/elasticdl.pb-c.c generated/elasticdl.pb-c.h

generated/elasticdl.pb-c.c: src/formats/elasticdl.proto
	$(AM_V_GEN)$(MKDIR_P) generated && \
	$(PROTOC_C) -I$(srcdir)/src/formats --c_out=generated elasticdl.proto

# BUILT_SOURCES serves only `all`, `check` and `install`.
$(libemb_formats_la_OBJECTS): generated/elasticdl.pb-c.c

.PHONY: generated-sources
generated-sources: $(BUILT_SOURCES)

include tests/formats/Makefile.inc
