pkginclude_HEADERS += include/embstore/types.h

noinst_LTLIBRARIES += libemb_base.la
libemb_base_la_SOURCES = src/base/bytes.h src/base/choices.c src/base/choices.h src/base/clock.h \
	src/base/error.c src/base/error.h src/base/hash.h src/base/scratch.c src/base/scratch.h \
	src/base/socket.c src/base/socket.h src/base/spin.h src/base/words.c src/base/words.h
libemb_base_la_LIBADD = $(UNISTRING_LIBS)
