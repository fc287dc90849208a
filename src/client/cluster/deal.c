/* Sorts a batch by partition. */
#include "client/cluster/split.h"
#include "view/partition.h"

emb_status emb_deal_ids(emb_split *split, size_t at)
{
    emb_bytes blob = split->words[at];
    emb_ids ids = {(const void *)blob.data, blob.size / sizeof(int64_t)};
    if (blob.size % sizeof(int64_t) != 0 || ids.count > INT32_MAX)
        return emb_fail(split->error, EMB_ERR, "%zu bytes are no batch of ids", blob.size);
    uint16_t *homes = emb_split_take(split, ids.count, sizeof *homes);
    size_t *starts = emb_split_take(split, split->partitions + 2, sizeof *starts);
    uint32_t *positions = emb_split_take(split, ids.count, sizeof *positions);
    int64_t *sorted = emb_split_take(split, ids.count, sizeof *sorted);
    if (!homes || !starts || !positions || !sorted)
        return EMB_OOM;
    emb_partition_ids(ids, split->partitions, homes);

    /* A counting sort. Each start sits one place late, until filling moves it to the next. */
    memset(starts, 0, (split->partitions + 2) * sizeof *starts);
    for (size_t i = 0; i < ids.count; i++)
        starts[homes[i] + 2]++;
    for (size_t partition = 2; partition <= split->partitions; partition++)
        starts[partition] += starts[partition - 1];
    for (size_t i = 0; i < ids.count; i++) {
        size_t place = starts[homes[i] + 1]++;
        positions[place] = (uint32_t)i;
        sorted[place] = ids.at[i];
    }
    split->deal = (emb_deal){ids.count, starts, positions, sorted};
    return EMB_OK;
}

emb_status emb_deal_items(emb_split *split, size_t at, emb_bytes *items)
{
    const emb_deal *deal = &split->deal;
    emb_bytes blob = split->words[at];
    size_t item_bytes = deal->count ? blob.size / deal->count : 0;
    if (item_bytes * deal->count != blob.size)
        return emb_fail(split->error, EMB_ERR, "expected a row for each of %zu ids, got %zu bytes",
                        deal->count, blob.size);
    char *sorted = emb_split_take(split, blob.size, 1);
    if (!sorted)
        return EMB_OOM;
    for (size_t i = 0; i < deal->count; i++)
        memcpy(sorted + i * item_bytes, blob.data + deal->positions[i] * item_bytes, item_bytes);
    *items = (emb_bytes){sorted, blob.size};
    return EMB_OK;
}

emb_bytes emb_deal_share(const emb_deal *deal, emb_bytes items, size_t partition)
{
    size_t item_bytes = deal->count ? items.size / deal->count : 0;
    size_t start = deal->starts[partition];
    return (emb_bytes){items.data + start * item_bytes,
                       (deal->starts[partition + 1] - start) * item_bytes};
}
