noinst_LTLIBRARIES += libemb_formats.la
libemb_formats_la_SOURCES = \
	src/formats/file.c src/formats/file.h \
	src/formats/safetensors.h \
	src/formats/safetensors_read.c \
	src/formats/safetensors_rows.c \
	src/formats/safetensors_write.c
libemb_formats_la_LIBADD = $(JANSSON_LIBS)
