#include "view/probe.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { BUCKETS_AHEAD = 96, MOST_DEFERRED = 64 };

void emb_hash_ids(emb_ids ids, uint64_t seed, uint64_t *hashes)
{
    for (size_t i = 0; i < ids.count; i++) {
        int64_t id = ids.at[i];
        hashes[i] = XXH3_64bits_withSeed(&id, sizeof id, seed);
    }
}

static inline bool take_slot(const emb_lens *lens, emb_hit *hit, unsigned slots)
{
    hit->slot = (uint16_t)__builtin_ctz(slots);
    hit->row = emb_row_at(lens, __atomic_load_n(&hit->bucket->rows[hit->slot], __ATOMIC_RELAXED));
    return hit->row != NULL;
}

/* A miss needs no version check: while an id is in the table, its tag stays in its slot, and the
 * buckets before it stay marked as overflowed. `id` is NULL to trust the tag. */
static bool search(const emb_lens *lens, const int64_t *id, uint64_t hash, emb_hit *hit)
{
    emb_path path = emb_path_from(lens->region, emb_home_of(&lens->shape, hash));
    if (!path.bucket)
        return false;
    const emb_bucket *start = path.bucket;
    do {
        hit->bucket = path.bucket;
        hit->version = atomic_load_explicit(&path.bucket->version, memory_order_acquire);
        unsigned slots = emb_bucket_match(path.bucket, emb_tag(hash));
        for (; slots; slots &= slots - 1) {
            if (!take_slot(lens, hit, slots))
                return false;
            if (!id || emb_row_id(hit->row) == *id)
                return true;
        }
        emb_path_advance(&path);
    } while (hit->bucket->overflow && path.bucket != start);
    hit->row = NULL;
    return true;
}

bool emb_probe_exactly(const emb_lens *lens, int64_t id, uint64_t hash, emb_hit *hit)
{
    return search(lens, &id, hash, hit);
}

static inline bool aim(const emb_lens *lens, uint64_t hash, emb_hit *hit)
{
    hit->bucket = emb_path_from(lens->region, emb_home_of(&lens->shape, hash)).bucket;
    __builtin_prefetch(hit->bucket);
    return hit->bucket != NULL;
}

static bool search_deferred(const emb_lens *lens, const uint64_t *hashes, emb_hit *hits,
                            const size_t *deferred, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!search(lens, NULL, hashes[deferred[i]], &hits[deferred[i]]))
            return false;
    return true;
}

bool emb_probe(const emb_lens *shared_lens, const uint64_t *hashes, size_t count, emb_hit *hits)
{
    /* A copy that no store can alias, so that the compiler keeps it in registers. */
    const emb_lens lens = *shared_lens;
    /* The few ids that went past their home wait here while their next bucket is fetched. */
    size_t deferred[MOST_DEFERRED];
    size_t deferred_count = 0;

    for (size_t i = 0; i < EMB_MIN(count, (size_t)BUCKETS_AHEAD); i++)
        if (!aim(&lens, hashes[i], &hits[i]))
            return false;
    for (size_t i = 0; i < count; i++) {
        if (i + BUCKETS_AHEAD < count &&
            !aim(&lens, hashes[i + BUCKETS_AHEAD], &hits[i + BUCKETS_AHEAD]))
            return false;
        emb_hit *hit = &hits[i];
        hit->version = atomic_load_explicit(&hit->bucket->version, memory_order_acquire);
        unsigned slots = emb_bucket_match(hit->bucket, emb_tag(hashes[i]));
        if (slots) {
            if (!take_slot(&lens, hit, slots))
                return false;
            continue;
        }
        hit->row = NULL;
        if (!hit->bucket->overflow)
            continue;
        if (deferred_count == MOST_DEFERRED) {
            if (!search_deferred(shared_lens, hashes, hits, deferred, deferred_count))
                return false;
            deferred_count = 0;
        }
        __builtin_prefetch(hit->bucket + 1);
        deferred[deferred_count++] = i;
    }
    return search_deferred(shared_lens, hashes, hits, deferred, deferred_count);
}
