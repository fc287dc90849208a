noinst_LTLIBRARIES += libemb_view.la
libemb_view_la_SOURCES = src/view/dots.c src/view/dots.h src/view/layout.c src/view/layout.h \
	src/view/partition.c src/view/partition.h src/view/probe.c src/view/probe.h \
	src/view/read.c src/view/read.h src/view/reader.h src/view/pooling.c src/view/pooling.h
