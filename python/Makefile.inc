# Python files go by pattern, like pytest's, so that a new module needs no line here.
EXTRA_DIST += $(shell cd $(srcdir) && find bench examples python -name '*.py' -o -name py.typed)
