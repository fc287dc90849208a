/* Importing and exporting where the module runs in Redis or Valkey, which has neither EMB.STAGE nor
 * EMB.DUMP. Rows go through the ordinary calls, which a cluster splits. They keep their optimizer
 * state and the table its step, but not their ages, the counts for ADMIT or the ONCE marks. */
#ifndef EMB_CLI_HOSTED_H
#define EMB_CLI_HOSTED_H

#include "cli/upload.h"

/* Creates and opens a table under a name of its own. */
emb_status emb_hosted_stage(emb_upload *upload);
emb_status emb_hosted_add(emb_upload *upload, const emb_piece *piece);

/* Sets the staged rows in the table that exists, a page at a time. */
emb_status emb_hosted_apply(emb_upload *upload);

/* Drops the staged table, if there still is one and the host can be reached. */
void emb_hosted_discard(emb_upload *upload);

/* As emb_download_begin and emb_download_run, but not of one moment. */
emb_status emb_hosted_describe(emb_download *download, const char *table);
emb_status emb_hosted_download(emb_download *download, emb_job *job, emb_row_sink *sink);

#endif
