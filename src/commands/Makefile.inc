noinst_LTLIBRARIES += libemb_commands.la
libemb_commands_la_SOURCES = src/commands/command.c src/commands/command.h src/commands/groups.h \
	src/commands/operands.c src/commands/operands.h src/commands/parse.c src/commands/reply.h \
	src/commands/rows.c src/commands/tables.c src/commands/training.c src/commands/usage.c
libemb_commands_la_SOURCES += src/commands/dump.c src/commands/stage.c src/commands/transfer.h
libemb_commands_la_SOURCES += src/commands/nearest.c

# The commands that need libemb_expr.la.
noinst_LTLIBRARIES += libemb_queries.la
libemb_queries_la_SOURCES = src/commands/expressions.c src/commands/predictors.c \
	src/commands/programs.c src/commands/programs.h src/commands/train.c
