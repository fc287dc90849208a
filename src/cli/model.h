/* What `import` and `export` do with whole models: snapshots of several tables, and checkpoints. */
#ifndef EMB_CLI_MODEL_H
#define EMB_CLI_MODEL_H

#include "cli/transfer.h"
#include "formats/writer.h"

/* Stages every table of the snapshot at the job's path, and swaps them all in at once. */
emb_status emb_model_import(emb_transfer *transfer);

/* Copies the checkpoint to a folder at the job's path. */
emb_status emb_model_export(emb_transfer *self);

/* Hands the job's table, as the checkpoint has it, to `writer`. */
emb_status emb_model_export_table(emb_transfer *self, emb_writer *writer);

#endif
