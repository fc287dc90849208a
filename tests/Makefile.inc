EXTRA_DIST += tests/tsan.supp

# `make check` runs the C unit tests; scripts/test adds pytest. The archive takes pytest's files by
# pattern, so that a new test, fixture or seed needs no line here.
dist-hook:
	out=$$(cd $(distdir) && pwd) && cd $(srcdir) && \
	find tests -type f \( -name '*.py' -o -name '*.js' -o -path '*/fixtures/*' -o -path '*/seeds/*' \) \
		-exec cp -f --parents --no-preserve=mode -t "$$out" {} +

include tests/persistence/Makefile.inc
