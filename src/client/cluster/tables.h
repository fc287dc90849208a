/* What the commands on whole tables share. Each of these runs its rounds through. */
#ifndef EMB_CLIENT_CLUSTER_TABLES_H
#define EMB_CLIENT_CLUSTER_TABLES_H

#include "client/cluster/split.h"

/* Makes the draft `command` and a place for the key, and returns it. */
emb_draft *emb_draft_on_key(emb_draft *draft, const char *command);

/* Runs a command on the partitions from `first` up to `end`. One that only reads can be resent. */
emb_status emb_split_run_on(emb_split *split, emb_bytes table, size_t first, size_t end,
                            emb_draft *draft, bool writes);

/* Gives 0 if there is no such table. */
emb_status emb_split_count(emb_split *split, emb_bytes table, size_t *partitions);

/* Drops the partitions from `first` up to `end`, and `first` last. */
emb_status emb_split_drop(emb_split *split, emb_bytes table, size_t first, size_t end);

emb_status emb_split_answer(emb_split *split, const char *resp);

/* The caller frees it. */
redisReply *emb_errand_take_reply(emb_errand *errand);

emb_status emb_plan_rename(emb_split *split);

#endif
