/* What `import` and `export` have in common: their flags, their formats and their connection. */
#ifndef EMB_CLI_TRANSFER_H
#define EMB_CLI_TRANSFER_H

#include "cli/remote.h"

typedef struct emb_transfer {
    bool is_export;
    int64_t partitions; /* or 0 */
    bool replaces;
    bool for_serving;
    const char *checkpoint; /* or NULL */
    const char *url;
    const emb_format *format;
    const emb_dtype *wanted; /* --dtype, or NULL */
    emb_dtype dtype;
    emb_job job; /* it has no table if it is for a whole model */
    emb_remote remote;
} emb_transfer;

/* Reads the words after the subcommand, connects, and calls `work`. */
emb_status emb_transfer_run(char **words, bool is_export, emb_status (*work)(emb_transfer *),
                            emb_error *error);

void emb_transfer_print_help(FILE *out, bool is_export);

/* The formats that only the tool has. */
extern const emb_format emb_format_snapshot, emb_format_redis;

#endif
