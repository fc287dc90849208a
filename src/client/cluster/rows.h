/* What the commands on rows and those on bags share. */
#ifndef EMB_CLIENT_CLUSTER_ROWS_H
#define EMB_CLIENT_CLUSTER_ROWS_H

#include "client/cluster/split.h"

/* Where the words are in `EMB.MSET table BLOB ids rows` and its like. */
enum { EMB_IDS_AT = 3, EMB_ROWS_AT = 4 };

/* Deals the ids, and begins a round and a draft. */
emb_status emb_rows_begin(emb_split *split, size_t ids_at, emb_draft *draft);

/* Whether a partition has any of the ids. An empty batch goes to the first, which checks the rest.
 */
bool emb_rows_involve(const emb_split *split, size_t partition);
emb_bytes emb_rows_ids(const emb_split *split, size_t partition);

/* What AS names. Leaves `dtype` alone without it. */
emb_status emb_rows_dtype(emb_split *split, size_t options_at, emb_dtype *dtype);

/* Refuses a write's rows if they hold a NaN, since only some partitions would. */
emb_status emb_rows_check(emb_split *split, size_t count);

emb_status emb_plan_pool(emb_split *split);
emb_status emb_join_pool(emb_split *split);
emb_status emb_plan_pooled_push(emb_split *split, size_t mode_at);

#endif
