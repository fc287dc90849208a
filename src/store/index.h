/* The writer's side of the index from ids to row numbers. Under the table's lock.
 *
 * The index grows without a stall: a larger one is begun while there is still room, and buckets are
 * copied to it in step with the inserts. Readers go over to it a whole segment at a time. */
#ifndef EMB_STORE_INDEX_H
#define EMB_STORE_INDEX_H

#include "store/store.h"
#include "view/probe.h"

/* What only the writer knows of an emb_index_shape. */
typedef struct emb_index_books {
    uint32_t *loads;      /* how many ids each segment holds */
    size_t segments_made; /* a growing index gets its segments as they are needed */
} emb_index_books;

typedef struct emb_index {
    emb_index_books books, next_books;
    /* The buckets copied so far, of the next segment to move. Changes to them are made twice. */
    const emb_bucket *copied;
    size_t copied_count;
    bool jammed; /* the larger index had no room for an id, and will take no more segments */
} emb_index;

/* Gives a new table its first, tiny index. */
emb_status emb_index_init(emb_table *table, emb_error *error);
void emb_index_free(emb_table *table);

/* Finds rows for certain. `hits` stays good until the index or the slabs are next reserved in.
 * Returns how many were missing. */
size_t emb_index_find(const emb_table *table, emb_ids ids, const uint64_t *hashes, emb_hit *hits);

/* Grows as far as is due for `extra` more ids. */
emb_status emb_index_reserve(emb_table *table, size_t extra, emb_error *error);

/* Whether that would take a millisecond or so. */
bool emb_index_has_long_work(const emb_table *table, size_t extra);

/* Then makes sure that the ids which `hits` shows as missing can all be inserted. */
emb_status emb_index_check_room(emb_table *table, const uint64_t *hashes, const emb_hit *hits,
                                size_t count, emb_error *error);

/* Shows a finished row to readers. */
void emb_index_insert(emb_table *table, uint64_t hash, uint32_t row_number);
void emb_index_remove(emb_table *table, uint64_t hash, const emb_hit *hit);

static inline uint32_t emb_hit_number(const emb_hit *hit)
{
    return hit->bucket->rows[hit->slot];
}

/* Any change to a bucket's slots, or to the rows that they name, goes between these two. */
static inline void emb_bucket_open(emb_bucket *bucket)
{
    uint16_t version = atomic_load_explicit(&bucket->version, memory_order_relaxed);
    atomic_store_explicit(&bucket->version, version + 1, memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
}

static inline void emb_bucket_close(emb_descriptor *descriptor, emb_bucket *bucket)
{
    uint16_t version = atomic_load_explicit(&bucket->version, memory_order_relaxed) + 1;
    /* A reader that slept through a whole lap of the version must still notice. */
    if (version == 0)
        atomic_fetch_add(&descriptor->generation, 2);
    atomic_store_explicit(&bucket->version, version, memory_order_release);
}

#endif
