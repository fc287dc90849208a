bin_PROGRAMS += embstore
embstore_SOURCES = src/cli/cli.h src/cli/inspect.c src/cli/main.c src/cli/private_store.c \
	src/cli/private_store.h src/cli/salvage.c
embstore_LDADD = libemb_persist.la libemb_formats.la libemb_store.la libemb_view.la \
	libemb_tensor.la libemb_base.la
