pkginclude_HEADERS += include/embstore/embstore.h include/embstore/query.h include/embstore/serving.h

noinst_LTLIBRARIES += libemb_client.la
libemb_client_la_SOURCES = src/client/address.c src/client/address.h \
	src/client/channel.c src/client/channel.h src/client/client.c src/client/client.h \
	src/client/deadline.c src/client/deadline.h src/client/dial.c src/client/dial.h \
	src/client/link.c src/client/link.h src/client/local.c src/client/local.h \
	src/client/mapping.c src/client/mapping.h src/client/process.c src/client/process.h \
	src/client/local_programs.c src/client/nearest.c src/client/programs.c src/client/programs.h \
	src/client/reads.c src/client/receiver.c src/client/receiver.h \
	src/client/request.c src/client/request.h src/client/response.c src/client/scan.c \
	src/client/narrow.c src/client/narrow.h src/client/serving.c \
	src/client/tables.c src/client/writes.c
libemb_client_la_SOURCES += src/client/cluster/bags.c src/client/cluster/cluster.c \
	src/client/cluster/cluster.h src/client/cluster/deal.c src/client/cluster/fanout.c \
	src/client/cluster/fanout.h src/client/cluster/nodes.c src/client/cluster/nodes.h \
	src/client/cluster/queries.c src/client/cluster/rows.c src/client/cluster/rows.h \
	src/client/cluster/split.c src/client/cluster/split.h src/client/cluster/tables.c \
	src/client/cluster/names.c src/client/cluster/names.h src/client/cluster/nearest.c \
	src/client/cluster/answer.c src/client/cluster/rename.c src/client/cluster/tables.h
libemb_client_la_LIBADD = $(HIREDIS_LIBS)

CLIENT_LIBS = libemb_client.la libemb_expr.la libemb_view.la libemb_tensor.la libemb_base.la

lib_LTLIBRARIES += libembstore.la
libembstore_la_SOURCES =
libembstore_la_LIBADD = $(CLIENT_LIBS)
libembstore_la_LDFLAGS = -version-info 0:0:0

include tests/client/Makefile.inc
