# `make check` runs the C unit tests; scripts/test adds pytest. The archive takes the whole folder,
# so that a new test or fixture needs no line here.
EXTRA_DIST += tests

dist-hook:
	chmod -R u+w $(distdir)/tests
	find $(distdir)/tests -name __pycache__ -prune -exec rm -r {} +
