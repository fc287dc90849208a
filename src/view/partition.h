/* How a table is spread over a cluster. Stored data depends on all of this, so it never changes. */
#ifndef EMB_VIEW_PARTITION_H
#define EMB_VIEW_PARTITION_H

#include "base/bytes.h"

enum { EMB_MAX_PARTITIONS = 1024 };

/* What the module's error begins with when a client has the wrong number of partitions. */
#define EMB_REPARTITIONED "REPARTITIONED"

/* Begins the name, and the keys, of a table that is still being filled. */
#define EMB_NEW_PREFIX "embstore:new:"

static inline bool emb_name_is_new(emb_bytes name)
{
    size_t size = strlen(EMB_NEW_PREFIX);
    return name.size >= size && memcmp(name.data, EMB_NEW_PREFIX, size) == 0;
}

/* The seed of a table that was given none. All its partitions share it. */
uint64_t emb_default_seed(emb_bytes name);

/* The partition of an id, from the top 32 bits of its XXH3 with no seed. */
static inline size_t emb_partition_of_hash(uint64_t hash, size_t partitions)
{
    return (hash >> 32) * partitions >> 32;
}

/* Stores each id's partition, which is below `partitions`. */
void emb_partition_ids(emb_ids ids, size_t partitions, uint16_t *out);

#endif
