/* What the commands on whole tables share. Each of these runs its rounds through. */
#ifndef EMB_CLIENT_CLUSTER_TABLES_H
#define EMB_CLIENT_CLUSTER_TABLES_H

#include "client/cluster/split.h"

/* Gives 0 if there is no such table. */
emb_status emb_split_count(emb_split *split, emb_bytes table, size_t *partitions);

/* Drops the partitions from `first` up to `end`, and `first` last. */
emb_status emb_split_drop(emb_split *split, emb_bytes table, size_t first, size_t end);

emb_status emb_plan_rename(emb_split *split);

#endif
