/* The subcommands of the `embstore` tool. Results go to stdout, and errors to stderr. */
#ifndef EMB_CLI_CLI_H
#define EMB_CLI_CLI_H

#include <getopt.h>
#include <stdio.h>

#include "base/error.h"

#define EMB_LOCAL_URL "127.0.0.1:7379"

typedef struct emb_subcommand {
    const char *name;
    const char *operands; /* as the usage line shows them */
    size_t least_operands;
    size_t most_operands;
    const char *summary;
    const char *details;
    void (*print_flags)(FILE *out); /* may be NULL */
    /* `operands` ends with NULL. An error is printed, and makes the exit status 1. */
    emb_status (*run)(char **operands, emb_error *error);
} emb_subcommand;

/* As getopt_long, on the words that `run` got. Once `found` is negative, the operands are left. */
emb_status emb_cli_next_flag(char **words, const struct option *options, int *found,
                             emb_error *error);
char **emb_cli_operands(char **words);

extern const emb_subcommand emb_cli_import;
extern const emb_subcommand emb_cli_export;
extern const emb_subcommand emb_cli_sync;
extern const emb_subcommand emb_cli_inspect;
extern const emb_subcommand emb_cli_salvage;
extern const emb_subcommand emb_cli_bench;

#endif
