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

static inline unsigned look_in(const emb_bucket *bucket, uint64_t hash, emb_hit *hit)
{
    hit->version = atomic_load_explicit(&bucket->version, memory_order_acquire);
    return emb_bucket_match(bucket, emb_tag(hash));
}

static inline void take_slot(const emb_lens *lens, const emb_bucket *bucket, unsigned slots,
                             emb_hit *hit)
{
    unsigned slot = (unsigned)__builtin_ctz(slots);
    hit->slot = (uint16_t)slot;
    hit->row = emb_row_at(lens, __atomic_load_n(&bucket->rows[slot], __ATOMIC_RELAXED));
}

/* A miss needs no version check: while an id is in the table, its tag stays in its slot, and the
 * buckets before it stay marked as overflowed. `id` is NULL to trust the tag. */
static void search(const emb_lens *lens, const int64_t *id, uint64_t hash, emb_hit *hit)
{
    emb_probe_path path = emb_probe_path_from(lens->region, emb_home_of(&lens->shape, hash));
    const emb_bucket *start = path.bucket;
    do {
        hit->bucket = path.bucket;
        for (unsigned slots = look_in(path.bucket, hash, hit); slots; slots &= slots - 1) {
            take_slot(lens, path.bucket, slots, hit);
            if (!id || emb_row_id(hit->row) == *id)
                return;
        }
        emb_probe_path_advance(&path);
    } while (hit->bucket->overflow && path.bucket != start);
    hit->row = NULL;
}

void emb_probe_exactly(const emb_lens *lens, int64_t id, uint64_t hash, emb_hit *hit)
{
    search(lens, &id, hash, hit);
}

/* The few ids that went past their home wait here while their next bucket is fetched. */
typedef struct deferred {
    const emb_lens *lens;
    const uint64_t *hashes;
    emb_hit *hits;
    size_t count;
    size_t places[MOST_DEFERRED];
} deferred;

static void search_deferred(deferred *later)
{
    for (size_t i = 0; i < later->count; i++)
        search(later->lens, NULL, later->hashes[later->places[i]], &later->hits[later->places[i]]);
    later->count = 0;
}

static __attribute__((noinline)) void defer(deferred *later, size_t place)
{
    if (later->count == MOST_DEFERRED)
        search_deferred(later);
    __builtin_prefetch(later->hits[place].bucket + 1);
    later->places[later->count++] = place;
}

static inline void find_homes(const emb_lens *lens, bool is_growing, const uint64_t *hashes,
                              size_t count, emb_hit *hits)
{
    for (size_t i = 0; i < count; i++) {
        emb_home home = is_growing ? emb_home_of(&lens->shape, hashes[i])
                                   : emb_home_in(&lens->shape.index, hashes[i]);
        hits[i].bucket = emb_probe_path_from(lens->region, home).bucket;
        if (i < BUCKETS_AHEAD)
            __builtin_prefetch(hits[i].bucket);
    }
}

void emb_probe(const emb_lens *shared_lens, const uint64_t *hashes, size_t count, emb_hit *hits)
{
    /* A copy that no store can alias, so that the compiler keeps it in registers. */
    const emb_lens lens = *shared_lens;
    if (lens.shape.moved_segments)
        find_homes(shared_lens, true, hashes, count, hits);
    else
        find_homes(&lens, false, hashes, count, hits);

    deferred later;
    later.lens = shared_lens;
    later.hashes = hashes;
    later.hits = hits;
    later.count = 0;
    for (size_t i = 0; i < count; i++) {
        if (i + BUCKETS_AHEAD < count)
            __builtin_prefetch(hits[i + BUCKETS_AHEAD].bucket);
        const emb_bucket *bucket = hits[i].bucket;
        unsigned slots = look_in(bucket, hashes[i], &hits[i]);
        if (__builtin_expect(slots != 0, 1))
            take_slot(&lens, bucket, slots, &hits[i]);
        else if (bucket->overflow)
            defer(&later, i);
        else
            hits[i].row = NULL;
    }
    search_deferred(&later);
}
