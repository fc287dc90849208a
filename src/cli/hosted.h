/* Importing and exporting where the module runs in Redis or Valkey, which has neither EMB.STAGE nor
 * EMB.DUMP. A cluster's partitions are shared out and joined here. */
#ifndef EMB_CLI_HOSTED_H
#define EMB_CLI_HOSTED_H

#include "cli/upload.h"

/* hosted.c */

bool emb_hosted_is_cluster(const emb_remote *remote);

/* Runs `command` on a partition's key, or on a lone host the table's, with `argument` if any. */
emb_status emb_hosted_call(emb_remote *remote, const char *command, const char *table,
                           size_t partition, emb_bytes argument, emb_response **response);

/* The fields of an outline that spell options, with their room. */
typedef struct emb_respelled {
    char texts[2][EMB_SPEC_TEXT_BYTES];
} emb_respelled;

/* Makes an outline's options those of one partition of `partitions`, or with 0, of all of them. */
emb_status emb_hosted_respell(emb_outline *outline, int64_t partitions, emb_respelled *room,
                              emb_error *error);

/* Takes the extra called `name` out of an outline. Its count is 0 if there was none. */
emb_tensor emb_outline_take_extra(emb_outline *outline, const char *name);

/* The counters of ids that are waiting for ADMIT. Zeroed, there are none. Free `at`. */
typedef struct emb_counts {
    uint64_t *at;
    size_t count;
} emb_counts;

/* Adds those of an outline, which loses them, up to as many as one table can hold. */
emb_status emb_counts_take(emb_counts *counts, emb_outline *outline, emb_error *error);

/* Gives them to an outline that has none, and room for an extra. It then refers to `memory`. */
emb_status emb_counts_give(emb_counts counts, emb_outline *outline, emb_scratch *memory,
                           emb_error *error);

/* hosted_import.c */

/* Creates a table under a new name. */
emb_status emb_hosted_stage(emb_upload *upload);

/* Adds rows of an image to it. */
emb_status emb_hosted_add(emb_upload *upload, const emb_piece *piece);

/* Swaps it in, or sets its rows in the table that exists, a page at a time. It has `rows`. */
emb_status emb_hosted_commit(emb_upload *upload, uint64_t rows, bool replaces);

/* Drops it, if it is still there and of no more use. */
void emb_hosted_discard(emb_upload *upload);

/* hosted_export.c: as emb_download_begin and emb_download_run, but not of one moment. */

emb_status emb_hosted_describe(emb_download *download, const char *table);
emb_status emb_hosted_download(emb_download *download, emb_job *job, emb_row_sink *sink);

#endif
