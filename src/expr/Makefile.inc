noinst_LTLIBRARIES += libemb_expr.la
libemb_expr_la_SOURCES = src/expr/array.c src/expr/array.h src/expr/axes.c src/expr/build.c \
	src/expr/each.c src/expr/evaluate.c src/expr/gradient.c src/expr/graph.h src/expr/help.c \
	src/expr/lexer.c src/expr/lexer.h src/expr/names.c src/expr/operator.h src/expr/operators.c \
	src/expr/parse.c src/expr/parser.h src/expr/predictor.c src/expr/predictor.h \
	src/expr/products.c src/expr/program.h src/expr/remap.c src/expr/remap.h src/expr/rules.h \
	src/expr/terms.c src/expr/views.c
libemb_expr_la_LIBADD = $(XXHASH_LIBS)

FUZZERS += tests/fuzz/fuzz_program
tests_fuzz_fuzz_program_LDADD = libemb_expr.la libemb_tensor.la libemb_base.la
tests_fuzz_fuzz_program_LDFLAGS = $(FUZZER_LDFLAGS)
