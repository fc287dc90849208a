/* A table's keys on a cluster. Partition 3 of `users` is `{users:3}`.
 *
 * What is to become `users` is first filled under a new name, `embstore:new:TOKEN:users`. Its keys,
 * `embstore:new:TOKEN:{users:3}` and so on, are in the slots of those that they will replace, so a
 * node can swap each in at no cost. */
#ifndef EMB_CLIENT_CLUSTER_NAMES_H
#define EMB_CLIENT_CLUSTER_NAMES_H

#include "base/error.h"
#include "view/partition.h"

enum {
    EMB_DEFAULT_PARTITIONS = 16,
    EMB_KEY_EXTRA_BYTES = sizeof "{:1023}", /* than the name, with a NUL */
    EMB_KEY_BYTES = 256                     /* for any key of a good name, with a NUL */
};

/* Each partition's part of MAXROWS. */
static inline int64_t emb_partition_share(int64_t rows, int64_t partitions)
{
    return rows / partitions + (rows % partitions != 0);
}

/* Refuses a name that would not make good keys. */
emb_status emb_spread_name_check(emb_bytes name, emb_error *error);

/* The name itself, or for a new one, the name that the table is to have. */
emb_bytes emb_final_name(emb_bytes name);

/* Draws a new name for what is to become `name`, which must be good or empty. */
emb_status emb_new_name(emb_bytes name, char out[EMB_KEY_BYTES], emb_error *error);

/* `out` has room for the name and the extra bytes. The key ends with a NUL. */
emb_bytes emb_partition_key(emb_bytes name, size_t partition, char *out);

/* If `key` is a table's first, turns it into that table's name, in place. Otherwise gives none. */
emb_bytes emb_first_key_to_name(char *key, size_t size);

#endif
