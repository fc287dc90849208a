# By pattern, like pytest's files, so that a new module needs no line here.
EXTRA_DIST += $(shell cd $(srcdir) && find python examples -name '*.py' -o -name py.typed)
