/* The way from an id to its bucket and its row, for readers and the writer alike.
 *
 * Every address that these functions return or follow lies inside the region, whatever has become
 * of the table meanwhile. Whether it means anything is for the counters to say. */
#ifndef EMB_VIEW_PROBE_H
#define EMB_VIEW_PROBE_H

#include "view/layout.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { EMB_CACHE_LINE_BYTES = 64 };

/* A private copy of a table's shape, as it was in one generation. */
typedef struct emb_lens {
    emb_region region;
    emb_shape shape;
} emb_lens;

/* Where an id's search begins. */
typedef struct emb_home {
    const emb_index_shape *index;
    uint64_t position; /* among all the buckets of that index */
} emb_home;

/* The buckets that a search may visit, and where it is among them. */
typedef struct emb_probe_path {
    emb_bucket *bucket;
    emb_bucket *first, *end;
} emb_probe_path;

/* What a search found. */
typedef struct emb_hit {
    char *row;          /* NULL for a miss */
    emb_bucket *bucket; /* the one that names the row; for a miss, one on the way */
    uint16_t version;   /* the bucket's, from before the slot was read */
    uint16_t slot;
} emb_hit;

void emb_hash_ids(emb_ids ids, uint64_t seed, uint64_t *hashes);

/* Tells a table under one name, in one run of the server, from all others. */
static inline uint64_t emb_instance_of(uint64_t hash_seed, uint64_t binding)
{
    uint64_t hash;
    emb_hash_ids((emb_ids){&(int64_t){(int64_t)binding}, 1}, ~hash_seed, &hash);
    return hash >> 1;
}

/* Finds each id's row by its tag alone, with many cache misses in flight. Misses are certain; a hit
 * is another id's about once in 5,000, and emb_probe_exactly then settles it. */
void emb_probe(const emb_lens *lens, const uint64_t *hashes, size_t count, emb_hit *hits);

/* Finds one id's row, comparing ids. */
void emb_probe_exactly(const emb_lens *lens, int64_t id, uint64_t hash, emb_hit *hit);

static inline uint64_t emb_scale_down(uint64_t fraction, uint64_t range)
{
    return (uint64_t)(((unsigned __int128)fraction * range) >> 64);
}

static inline uint16_t emb_tag(uint64_t hash)
{
    return (uint16_t)(hash | 1);
}

static inline uint64_t emb_segment_buckets(const emb_index_shape *index)
{
    return EMB_MIN(index->bucket_count, (uint64_t)EMB_SEGMENT_BUCKETS);
}

static inline emb_home emb_home_in(const emb_index_shape *index, uint64_t hash)
{
    return (emb_home){index, emb_scale_down(hash, index->bucket_count)};
}

static inline emb_home emb_home_of(const emb_shape *shape, uint64_t hash)
{
    emb_home home = emb_home_in(&shape->index, hash);
    if (home.position >> EMB_SEGMENT_SHIFT < shape->moved_segments)
        return emb_home_in(&shape->next_index, hash);
    return home;
}

/* A list that was freed holds anything, so what it gives is clamped to the region. */
static inline uint64_t emb_list_entry(emb_region region, uint64_t list, uint64_t number)
{
    const uint64_t *offsets = emb_region_at(region, list);
    return __atomic_load_n(&offsets[number], __ATOMIC_RELAXED);
}

static inline emb_bucket *emb_segment_at(emb_region region, const emb_index_shape *index,
                                         uint64_t number)
{
    uint64_t offset = emb_list_entry(region, index->segments, number);
    offset = EMB_MIN(offset, region.bytes - EMB_SEGMENT_BUCKETS * sizeof(emb_bucket));
    return emb_region_at(region, offset & -sizeof(emb_bucket));
}

static inline emb_probe_path emb_probe_path_from(emb_region region, emb_home home)
{
    emb_bucket *first = emb_segment_at(region, home.index, home.position >> EMB_SEGMENT_SHIFT);
    return (emb_probe_path){first + home.position % EMB_SEGMENT_BUCKETS, first,
                            first + emb_segment_buckets(home.index)};
}

static inline void emb_probe_path_advance(emb_probe_path *path)
{
    if (++path->bucket == path->end)
        path->bucket = path->first;
}

/* A bit for each slot that holds `tag`. */
static inline unsigned emb_bucket_match(const emb_bucket *bucket, uint16_t tag)
{
#ifdef __SSE2__
    const __m128i *halves = (const __m128i *)bucket;
    __m128i tags = _mm_set1_epi16((short)tag);
    __m128i equal = _mm_packs_epi16(_mm_cmpeq_epi16(_mm_load_si128(halves), tags),
                                    _mm_cmpeq_epi16(_mm_load_si128(halves + 1), tags));
    return (unsigned)_mm_movemask_epi8(equal) & ((1U << EMB_BUCKET_SLOTS) - 1);
#else
    unsigned slots = 0;
    for (unsigned slot = 0; slot < EMB_BUCKET_SLOTS; slot++)
        slots |= (unsigned)(bucket->tags[slot] == tag) << slot;
    return slots;
#endif
}

static inline char *emb_row_at(const emb_lens *lens, uint32_t number)
{
    const emb_shape *shape = &lens->shape;
    uint64_t slab = emb_scale_down(shape->slab_reciprocal, number);
    uint64_t offset = (number - slab * shape->slab_rows) * shape->stride_bytes;
    offset += emb_list_entry(lens->region, shape->slabs, slab < shape->slab_count ? slab : 0);
    return emb_region_at(lens->region, EMB_MIN(offset, lens->region.bytes - shape->stride_bytes));
}

static inline int64_t emb_row_id(const char *row)
{
    return *(const emb_packed_i64 *)row;
}

static inline char *emb_row_values(char *row)
{
    return row + sizeof(int64_t);
}

/* How to keep the memory system busy while walking rows whose first `bytes` are wanted. */
typedef struct emb_lookahead {
    size_t rows;
    size_t bytes;
} emb_lookahead;

static inline emb_lookahead emb_lookahead_for(size_t bytes)
{
    /* Past the first lines of a wide row, the hardware's own prefetcher has caught on. */
    enum { LINES_IN_FLIGHT = 192, MOST_ROWS = 96, MOST_BYTES = 1024 };
    bytes = EMB_MIN(bytes, (size_t)MOST_BYTES);
    size_t rows = LINES_IN_FLIGHT / (bytes / EMB_CACHE_LINE_BYTES + 1);
    return (emb_lookahead){EMB_MIN(rows, (size_t)MOST_ROWS), bytes};
}

static inline __attribute__((always_inline)) void emb_prefetch_row(const char *row, size_t bytes)
{
    if (!row)
        return;
    __builtin_prefetch(row);
    for (size_t at = EMB_CACHE_LINE_BYTES; at + sizeof(int64_t) < bytes; at += EMB_CACHE_LINE_BYTES)
        __builtin_prefetch(row + at);
    __builtin_prefetch(row + bytes - 1);
}

/* Call it on coming to hits[i]: asks for the rows that are due next. It must be inlined, because
 * gcc drops calls to a function that only prefetches. */
static inline __attribute__((always_inline)) void
emb_prefetch_rows(emb_lookahead ahead, const emb_hit *hits, size_t i, size_t count)
{
    if (__builtin_expect(i == 0, 0))
        for (size_t first = 0; first < EMB_MIN(ahead.rows, count); first++)
            emb_prefetch_row(hits[first].row, ahead.bytes);
    if (i + ahead.rows < count)
        emb_prefetch_row(hits[i + ahead.rows].row, ahead.bytes);
}

#endif
