noinst_PROGRAMS += examples/trainer examples/trainer_hiredis
examples_trainer_SOURCES = examples/trainer.c examples/model.h
examples_trainer_LDADD = libembstore.la
examples_trainer_hiredis_SOURCES = examples/trainer_hiredis.c examples/model.h
examples_trainer_hiredis_LDADD = $(HIREDIS_LIBS)
