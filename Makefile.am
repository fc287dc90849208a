# One non-recursive build. Each folder declares its targets in its own Makefile.inc:
#
#   noinst_LTLIBRARIES += libemb_view.la
#   libemb_view_la_SOURCES = src/view/index.c src/view/index.h
#   libemb_view_la_LIBADD = $(XXHASH_LIBS)
#
#   UNIT_TESTS += tests/unit/view/test_index
#   tests_unit_view_test_index_LDADD = libemb_view.la libemb_base.la $(CMOCKA_LIBS)
#
#   FUZZERS += tests/fuzz/fuzz_resp
#   tests_fuzz_fuzz_resp_LDADD = libemb_server.la libemb_base.la
#   tests_fuzz_fuzz_resp_LDFLAGS = $(FUZZER_LDFLAGS)
#
# A libemb_*.la names only system libraries in LIBADD, and a program lists each libemb_*.la that it
# needs, users first. A program's source is NAME.c unless NAME_SOURCES says otherwise. A program
# that pytest runs goes in check_PROGRAMS, and a fuzzer's seeds in tests/fuzz/seeds/NAME/.

ACLOCAL_AMFLAGS = -I build-aux/m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/include -I$(top_srcdir)/src \
	$(EVENT_CFLAGS) $(JEMALLOC_CFLAGS) $(XXHASH_CFLAGS) $(HIREDIS_CFLAGS) $(JANSSON_CFLAGS) \
	$(ZLIB_CFLAGS) $(PROTOBUF_C_CFLAGS) $(CMOCKA_CFLAGS) -isystem generated
# Contraction into FMA would make stored bits depend on the CPU.
AM_CFLAGS = -std=gnu11 -pthread -ffp-contract=off -fno-math-errno -fvisibility=hidden \
	$(WARN_CFLAGS) $(SANITIZER_CFLAGS)

bin_PROGRAMS =
noinst_PROGRAMS =
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
check_LTLIBRARIES =
pkginclude_HEADERS =
noinst_HEADERS =
dist_doc_DATA = CHANGELOG.md LICENSE
pkgconfig_DATA = embstore.pc
UNIT_TESTS =
FUZZERS =
check_PROGRAMS = $(UNIT_TESTS)
TESTS = $(UNIT_TESTS)
EXTRA_PROGRAMS = $(FUZZERS)
BUILT_SOURCES =
CLEANFILES = $(FUZZERS)
EXTRA_DIST = .clang-format .clang-tidy .gitignore pyproject.toml requirements-lint.txt \
	requirements-test.txt scripts

include src/base/Makefile.inc
include src/tensor/Makefile.inc
include src/view/Makefile.inc
include src/store/Makefile.inc
include src/formats/Makefile.inc
include src/persist/Makefile.inc
include src/expr/Makefile.inc
include src/commands/Makefile.inc
include src/server/Makefile.inc
include src/module/Makefile.inc
include src/client/Makefile.inc
include src/cli/Makefile.inc
include python/Makefile.inc
include examples/Makefile.inc
include bench/Makefile.inc
include tests/Makefile.inc
include docs/Makefile.inc
include conf/Makefile.inc

.PHONY: fuzzers
fuzzers: $(FUZZERS)
