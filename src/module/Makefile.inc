moduledir = $(libdir)/embstore
module_LTLIBRARIES = embstore-module.la
embstore_module_la_SOURCES = src/module/commands.c src/module/host.c src/module/host.h \
	src/module/image.c src/module/loans.c src/module/module.c src/module/module.h \
	src/module/reply.c src/module/sweeper.c src/module/transfer.c src/module/apply.c \
	src/module/memory.c
embstore_module_la_LIBADD = libemb_commands.la libemb_store.la libemb_view.la \
	libemb_tensor.la libemb_base.la
embstore_module_la_LDFLAGS = -module -avoid-version
