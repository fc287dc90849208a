#include "view/partition.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t emb_default_seed(emb_bytes name)
{
    return XXH3_64bits(name.data, name.size);
}

void emb_partition_ids(emb_ids ids, size_t partitions, uint16_t *out)
{
    for (size_t i = 0; i < ids.count; i++) {
        int64_t id = ids.at[i];
        out[i] = (uint16_t)emb_partition_of_hash(XXH3_64bits(&id, sizeof id), partitions);
    }
}
